#include "runtime/step.h"

#include "reference/reference.h"
#include "runtime/step_makers.h"

namespace lce {
namespace {

bool HasConstantWeights(const StepContext& context) {
  return context.Input(1).constant != nullptr &&
         (!context.op.HasInput(2) || context.Input(2).constant != nullptr);
}

const Span* MakeSpans(const WindowAxis& axis, int32_t input, int32_t output, MemoryPool& memory) {
  Span* spans = memory.Allocate<Span>(output);
  for (int32_t position = 0; position < output; ++position) {
    const int32_t start = axis.InputIndex(position, 0);
    const int32_t first = CeilDiv(std::max(0, -start), axis.dilation);
    const int32_t end = std::min(axis.taps, CeilDiv(input - start, axis.dilation));
    if (first >= end) continue;
    spans[position] = {static_cast<uint32_t>(axis.InputIndex(position, first)),
                       static_cast<uint32_t>(first), static_cast<uint32_t>(end - first)};
  }
  return spans;
}

}  // namespace

Window MakeWindow(const WindowAxis& rows, const WindowAxis& columns, const Shape& input,
                  const Shape& output, MemoryPool& memory) {
  Window window = {};
  window.output_height = output[1];
  window.output_width = output[2];
  window.taps_y = rows.taps;
  window.taps_x = columns.taps;
  window.image_step = ElementCount(input, 1);
  window.row_step = ElementCount(input, 2);
  window.pixel_step = input[3];
  window.tap_y_step = window.row_step * rows.dilation;
  window.tap_x_step = window.pixel_step * columns.dilation;
  window.rows = MakeSpans(rows, input[1], output[1], memory);
  window.columns = MakeSpans(columns, input[2], output[2], memory);
  window.stride_step = window.pixel_step * columns.stride;
  for (size_t x = 0; x < window.output_width; ++x) {
    if (window.columns[x].taps == window.taps_x) window.interior_end = x + 1;
  }
  return window;
}

Step MakeReferenceStep(const StepContext& context) {
  const auto bind = [&](int index) {
    if (index == kNoTensor) return reference::Operand();
    return reference::Operand{&context.graph.tensors[index], context.storage.Data(index)};
  };
  reference::Call call;
  call.op = &context.op;
  for (const int input : context.op.inputs) call.inputs.push_back(bind(input));
  for (const int output : context.op.outputs) call.outputs.push_back(bind(output));
  return {1, 0, [call](size_t, void*) { reference::Run(call); }};
}

Step MakeStep(const StepContext& context) {
  // A step's records of its operands are on the heap, and an op may have thousands.
  constexpr uint64_t kBytesPerOperand = 256;
  context.memory.Count(kBytesPerOperand * (context.op.inputs.size() + context.op.outputs.size()));
  if (context.kernels == nullptr) return MakeReferenceStep(context);
  if (context.op.normalizes) return MakeNormalizationStep(context);
  switch (context.op.kind) {
    case OpKind::kLceBconv2d:
      return MakeBinaryConvStep(context);
    case OpKind::kLceDequantize:
    case OpKind::kLceQuantize:
      return MakePackingStep(context);
    case OpKind::kDepthwiseConv2d:
      if (context.Input(0).shape[3] == context.Output().shape[3]) {
        return MakeChannelwiseStep(context);
      }
      [[fallthrough]];  // With a depth multiplier, it is a grouped convolution.
    case OpKind::kConv2d:
    case OpKind::kFullyConnected:
      if (!HasConstantWeights(context)) return MakeReferenceStep(context);
      return IsTallStem(context) ? MakeTallStemStep(context) : MakeFloatConvStep(context);
    case OpKind::kAveragePool2d:
    case OpKind::kLceBMaxPool2d:
    case OpKind::kMaxPool2d:
      return MakeChannelwiseStep(context);
    case OpKind::kMean:
    case OpKind::kReduceMax:
      return MakeReductionStep(context);
    case OpKind::kAbs:
    case OpKind::kLeakyRelu:
    case OpKind::kLogistic:
    case OpKind::kRelu:
    case OpKind::kRelu0To1:
    case OpKind::kRelu6:
    case OpKind::kReluN1To1:
    case OpKind::kRound:
    case OpKind::kSign:
    case OpKind::kTanh:
      return MakeUnaryStep(context);
    case OpKind::kAdd:
    case OpKind::kDiv:
    case OpKind::kMaximum:
    case OpKind::kMinimum:
    case OpKind::kMul:
    case OpKind::kPrelu:
    case OpKind::kSub:
      return MakeArithmeticStep(context);
    case OpKind::kSoftmax:
      return MakeSoftmaxStep(context);
    case OpKind::kDequantize:
    case OpKind::kQuantize:
      return MakeAffineStep(context);
    case OpKind::kConcatenation:
    case OpKind::kPad:
    case OpKind::kPadV2:
    case OpKind::kReshape:
    case OpKind::kSlice:
    case OpKind::kSplit:
    case OpKind::kStridedSlice:
    case OpKind::kTranspose:
      break;
  }
  return MakeLayoutStep(context);
}

}  // namespace lce
