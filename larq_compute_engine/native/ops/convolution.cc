// The layers with weights: CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED.
#include "ops/convolution.h"

#include "ops/tall_stem.h"
#include "ops/weights.h"

namespace lce::convolution {
namespace {

// The depthwise options have one more field ahead of the activation.
template <int kType, int kActivationField>
void ReadConvolution(const OptionsReader& file, Op& op) {
  const TableReader stored = file.Builtin(kType);
  Sliding& sliding = op.options.emplace<Options>().sliding = ReadSliding(stored);
  op.activation = ReadActivation(stored, kActivationField);
  sliding.columns.dilation = stored.Scalar<int32_t>(kActivationField + 1, 1);
  sliding.rows.dilation = stored.Scalar<int32_t>(kActivationField + 2, 1);
}

void ReadFullyConnected(const OptionsReader& file, Op& op) {
  const TableReader stored = file.Builtin(8);
  op.activation = ReadActivation(stored, 0);
  RequireSupported(stored.Scalar<uint8_t>(1) == 0, "shuffled weights are not supported");
  op.options.emplace<Options>().keep_dims = stored.Scalar<uint8_t>(2) != 0;
}

void CheckConvolution(const OpChecker& check) {
  Options& options = check.op().as<Options>();
  check.Arity(2, 3);
  const Tensor& input = check.RealInput(0, 4);
  const Tensor& filter = check.Input(1, kReal, 4);
  const bool depthwise = options.channels_last = check.op().Is(OpKind::kDepthwiseConv);
  const int32_t channels = filter.shape[depthwise ? 3 : 0];
  const int32_t group_inputs = depthwise ? 1 : filter.shape[3];
  options.groups = input.shape[3] / group_inputs;
  Require(input.shape[3] % group_inputs == 0 && channels % options.groups == 0 &&
              (!depthwise || filter.shape[0] == 1),
          "a filter of shape ", filter.shape, " does not fit an input of shape ", input.shape);
  CheckWeights(check, input, filter, depthwise ? 3 : 0, 2);
  options.sliding.rows.taps = filter.shape[1];
  options.sliding.columns.taps = filter.shape[2];
  check.SetOutputShape(Slide(options.sliding, input.shape, channels));
}

void CheckFullyConnected(const OpChecker& check) {
  check.Arity(2, 3);
  const Tensor& input = check.RealInput(0);
  const Tensor& weights = check.Input(1, kReal, 2);
  const int32_t units = weights.shape[0];
  const int32_t depth = weights.shape[1];
  const bool keep_dims = check.op().as<Options>().keep_dims;
  Require(keep_dims ? !input.shape.empty() && input.shape.back() == depth
                    : input.elements() % depth == 0,
          "weights of shape ", weights.shape, " do not fit an input of shape ", input.shape);
  CheckWeights(check, input, weights, 0, 2);
  Shape shape = keep_dims ? input.shape : Shape{static_cast<int32_t>(input.elements() / depth), 0};
  shape.back() = units;
  check.SetOutputShape(shape);
}

void Convolution(const Call& call) {
  const Op& op = *call.op;
  const Options& options = op.as<Options>();
  const Operand& input = call.inputs[0];
  const Operand& filter = call.inputs[1];
  const Operand& output = call.outputs[0];
  const int32_t depth = input.shape()[3] / options.groups;
  ForEachIndex(output.shape(), [&](const Index& index, size_t offset) {
    const int32_t channel = index[3];
    const int32_t group = channel / (output.shape()[3] / options.groups);
    WeightedSum sum(call, input, filter, 2, channel);
    ForEachTap(options.sliding, input.shape(), index,
               [&](int32_t tap_y, int32_t tap_x, size_t pixel) {
                 const Index tap = !options.channels_last ? Index{channel, tap_y, tap_x, 0}
                                                          : Index{0, tap_y, tap_x, channel};
                 sum.Add(pixel + group * depth, Offset(filter.shape(), tap), depth);
               });
    sum.Store(offset);
  });
}

void FullyConnected(const Call& call) {
  const size_t units = call.inputs[1].shape()[0];
  const size_t depth = call.inputs[1].shape()[1];
  for (size_t offset = 0, count = call.outputs[0].tensor->elements(); offset < count; ++offset) {
    WeightedSum sum(call, call.inputs[0], call.inputs[1], 2, offset % units);
    sum.Add(offset / units * depth, offset % units * depth, depth);
    sum.Store(offset);
  }
}

const float* DepthwiseWeights(const StepContext& context, const Layer& layer) {
  if (layer.filter.type == Type::kFloat32) return context.InputData<float>(1);
  float* weights = context.memory.Allocate<float>(layer.filter.elements());
  for (size_t i = 0, count = layer.filter.elements(); i < count; ++i)
    weights[i] = layer.Weight(i % layer.channels, i);
  return weights;
}

Step MakeFloatDepthwiseStep(const StepContext& context, const Layer& layer) {
  const Shape& output = context.Output().shape;
  ChannelwiseArgs args = {};
  args.reducer = Reducer::kWeightedSum;
  args.window =
      MakeWindow(context.op.as<Options>().sliding, layer.input.shape, output, context.memory);
  args.weights = DepthwiseWeights(context, layer);
  args.biases = layer.bias != nullptr ? context.InputData<float>(2)
                                      : context.memory.Allocate<float>(output[3]);
  return ChannelwiseStep(context, args, output);
}

Step MakeFastStep(const StepContext& context) {
  const Options& options = context.op.as<Options>();
  const Sliding& sliding = options.sliding;
  const Shape& output = context.Output().shape;
  const Layer layer = {context.Input(0),          context.Input(1),
                       OptionalInput(context, 2), static_cast<size_t>(output.back()),
                       options.channels_last,     static_cast<size_t>(options.groups)};
  // With a depth multiplier, a depthwise convolution is a grouped one.
  const bool depthwise = options.channels_last && layer.groups == layer.channels;
  if (depthwise && layer.filter.type == Type::kFloat32)
    return MakeFloatDepthwiseStep(context, layer);
  if (!HasConstantWeights(layer)) return MakeReferenceStep(context);
  if (depthwise) {
    return layer.input.type == Type::kInt8 ? MakeInt8DepthwiseStep(context, layer, sliding)
                                           : MakeFloatDepthwiseStep(context, layer);
  }
  if (IsTallStem(context)) return MakeTallStemStep(context, layer);
  if (layer.groups == 1 && sliding.rows.taps == 1 && sliding.columns.taps == 1 &&
      sliding.rows.stride == 1 && sliding.columns.stride == 1) {
    return MakeLayerStep(context, layer, nullptr);
  }
  const Window window = MakeWindow(sliding, layer.input.shape, output, context.memory);
  return MakeLayerStep(context, layer, &window);
}

constexpr OpDefinition kOps[] = {
    {"CONV_2D", ReadConvolution<1, 3>, CheckConvolution, Convolution, MakeFastStep, kNotInPlace,
     Cost::kCostly},
    {"DEPTHWISE_CONV_2D", ReadConvolution<2, 4>, CheckConvolution, Convolution, MakeFastStep,
     kNotInPlace, Cost::kCostly},
    {"FULLY_CONNECTED", ReadFullyConnected, CheckFullyConnected, FullyConnected, MakeFastStep,
     kNotInPlace, Cost::kCostly},
};

}  // namespace

OpFamily Family() { return kOps; }

}  // namespace lce::convolution
