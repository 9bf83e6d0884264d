// Steps that slide a window: float convolutions, pools, and what reduces to them.
#include "runtime/step_makers.h"

namespace lce {
namespace {

const float* PackWeights(const StepContext& context, const FloatConvArgs& args, size_t blocks) {
  const size_t width = context.kernels->float_block;
  const size_t channels = args.groups * args.group_channels;
  const bool depthwise = context.op.kind == OpKind::kDepthwiseConv2d;
  const size_t channel_step = depthwise ? 1 : args.patch_size;
  const size_t patch_step = depthwise ? channels : 1;
  const float* weights = context.Input(1).values<float>();
  const float* biases = context.op.HasInput(2) ? context.Input(2).values<float>() : nullptr;

  float* packed = context.memory.Allocate<float>(uint64_t{blocks} * (args.patch_size + 1) * width);
  float* to = packed;
  for (size_t group_start = 0; group_start < channels; group_start += args.group_channels) {
    for (size_t first = 0; first < args.group_channels; first += width) {
      const size_t channel = group_start + first;
      const size_t count = std::min(width, args.group_channels - first);
      if (biases != nullptr) std::copy_n(biases + channel, count, to);
      to += width;
      for (size_t i = 0; i < args.patch_size; ++i, to += width) {
        for (size_t lane = 0; lane < count; ++lane) {
          to[lane] = weights[(channel + lane) * channel_step + i * patch_step];
        }
      }
    }
  }
  return packed;
}

Step ChannelwiseStep(const StepContext& context, ChannelwiseArgs args, const Shape& output) {
  args.input = context.InputData(0);
  args.activation = context.op.activation;
  args.output = context.OutputData();
  const uint64_t taps = uint64_t{args.window.taps_y} * args.window.taps_x;
  const uint64_t cost = std::min<uint64_t>(taps, kMaxElements / output[3]) * output[3];
  return SharedStep(context.kernels->channelwise, args,
                    Shares(ElementCount(output, 0, 3), cost, SharesFor(context.threads)));
}

}  // namespace

Step MakeFloatConvStep(const StepContext& context) {
  const Op& op = context.op;
  const Tensor& output = context.Output();
  const size_t channels = output.shape.back();
  FloatConvArgs args = {};
  args.input = context.InputData<float>(0);
  args.groups = op.groups;
  args.group_channels = channels / args.groups;
  args.patch_size = context.Input(1).elements() / channels;
  args.pointwise = op.groups == 1 && op.rows.taps == 1 && op.columns.taps == 1 &&
                   op.rows.stride == 1 && op.columns.stride == 1;
  if (!args.pointwise) {
    const Shape& input = context.Input(0).shape;
    args.window = MakeWindow(op.rows, op.columns, input, output.shape, context.memory);
    args.group_depth = input[3] / args.groups;
  }
  const size_t blocks = args.groups * CeilDiv(args.group_channels, context.kernels->float_block);
  args.blocks = PackWeights(context, args, blocks);
  args.activation = op.activation;
  args.output = context.OutputData<float>();
  return ConvolutionStep(context.kernels->float_conv, args, output.elements() / channels, blocks,
                         uint64_t{args.patch_size} * context.kernels->float_block, context.threads,
                         context.kernels->float_conv_scratch(args));
}

Step MakeChannelwiseStep(const StepContext& context) {
  const Op& op = context.op;
  const Shape& output = context.Output().shape;
  ChannelwiseArgs args = {};
  args.kind = op.kind;
  args.window = MakeWindow(op.rows, op.columns, context.Input(0).shape, output, context.memory);
  if (op.kind == OpKind::kDepthwiseConv2d) {
    args.weights = context.InputData<float>(1);
    args.biases =
        op.HasInput(2) ? context.InputData<float>(2) : context.memory.Allocate<float>(output[3]);
  }
  return ChannelwiseStep(context, args, output);
}

// A float reduction over neighbouring axes is a pool over one tall column.
Step MakeReductionStep(const StepContext& context) {
  const Tensor& input = context.Input(0);
  const std::vector<int32_t>& reduced = context.op.per_axis;
  const auto first = std::find(reduced.begin(), reduced.end(), 1);
  const auto last = std::find(first, reduced.end(), 0);
  if (input.type != Type::kFloat32 || std::find(last, reduced.end(), 1) != reduced.end()) {
    return MakeReferenceStep(context);
  }
  const size_t begin = first - reduced.begin();
  const size_t end = last - reduced.begin();
  const auto images = static_cast<int32_t>(ElementCount(input.shape, 0, begin));
  const auto height = static_cast<int32_t>(ElementCount(input.shape, begin, end));
  const auto channels = static_cast<int32_t>(ElementCount(input.shape, end));
  const Shape output = {images, 1, 1, channels};
  WindowAxis column;
  column.taps = height;
  ChannelwiseArgs args = {};
  args.kind = context.op.kind == OpKind::kMean ? OpKind::kAveragePool2d : OpKind::kMaxPool2d;
  args.window = MakeWindow(column, {}, {images, height, 1, channels}, output, context.memory);
  return ChannelwiseStep(context, args, output);
}

}  // namespace lce
