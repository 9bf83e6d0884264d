#include "runtime/step_makers.h"

namespace lce {
namespace {

// In whole cache lines, so that no two threads write the same one.
Shares ElementShares(const StepContext& context) {
  return {context.Output().elements(), 1, SharesFor(context.threads), kAlignment};
}

UnaryArgs MakeUnaryArgs(const StepContext& context) {
  return {context.op.kind, context.op.activation, context.op.coefficient,
          context.InputData<float>(0), context.OutputData<float>()};
}

// How far an operand moves for a step along an axis of the output; 0 where it is broadcast.
size_t BroadcastStep(const Shape& operand, size_t output_rank, size_t axis) {
  if (axis + operand.size() < output_rank) return 0;
  const size_t own_axis = axis + operand.size() - output_rank;
  return operand[own_axis] == 1 ? 0 : ElementCount(operand, own_axis + 1);
}

}  // namespace

Step MakeUnaryStep(const StepContext& context) {
  return SharedStep(context.kernels->unary, MakeUnaryArgs(context), ElementShares(context));
}

Step MakeSoftmaxStep(const StepContext& context) {
  const size_t depth = context.Output().shape.back();
  const Shares rows(context.Output().elements() / depth, 8 * uint64_t{depth},
                    SharesFor(context.threads));
  return {rows.count(), 0,
          [kernel = context.kernels->softmax, args = MakeUnaryArgs(context), depth, rows](
              size_t task, void*) { kernel(args, depth, rows[task]); }};
}

Step MakeArithmeticStep(const StepContext& context) {
  const Shape& shape = context.Output().shape;
  ArithmeticArgs args = {};
  args.kind = context.op.kind;
  args.activation = context.op.activation;
  args.a = context.InputData<float>(0);
  args.b = context.InputData<float>(1);
  args.output = context.OutputData<float>();
  args.rank = 1;
  args.sizes[0] = 1;
  // Axes along which both operands move evenly merge, to make the innermost loop long.
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const size_t size = shape[axis];
    if (size == 1) continue;
    const size_t a_step = BroadcastStep(context.Input(0).shape, shape.size(), axis);
    const size_t b_step = BroadcastStep(context.Input(1).shape, shape.size(), axis);
    size_t last = args.rank - 1;
    if (args.sizes[last] > 1 &&
        (args.a_steps[last] != a_step * size || args.b_steps[last] != b_step * size)) {
      last = args.rank++;
      args.sizes[last] = 1;
    }
    args.sizes[last] *= size;
    args.a_steps[last] = a_step;
    args.b_steps[last] = b_step;
  }
  return SharedStep(context.kernels->arithmetic, args, ElementShares(context));
}

Step MakeNormalizationStep(const StepContext& context) {
  const Op& op = context.op;
  NormalizationArgs args = {};
  args.activation = op.activation;
  args.scales = context.InputData<float>(kScales);
  args.shifts = context.InputData<float>(kShifts);
  args.channels = context.Input(kScales).elements();
  if (!op.signs_only) args.output = context.OutputData<float>();
  if (op.WritesSigns()) args.signs = context.OutputData<uint32_t>(op.outputs.size() - 1);
  std::vector<NormalizationArgs> parts;
  for (size_t i = kFirstPart; i < op.inputs.size(); ++i) {
    args.input = context.InputData<float>(i);
    args.part = {args.part.end, args.part.end + context.Input(i).shape.back()};
    parts.push_back(args);
  }
  const Shape& shape = context.Output().shape;
  const Shares rows(ElementCount(shape, 0, shape.size() - 1), args.channels,
                    SharesFor(context.threads));
  return {rows.count(), 0, [kernel = context.kernels->normalize, parts, rows](size_t task, void*) {
            constexpr size_t kTileRows = 16;  // So that the parts fill the output nearly in order.
            const Range share = rows[task];
            for (size_t row = share.begin; row < share.end; row += kTileRows) {
              const Range tile = {row, std::min(share.end, row + kTileRows)};
              for (const NormalizationArgs& part : parts) kernel(part, tile);
            }
          }};
}

Step MakeAffineStep(const StepContext& context) {
  const bool quantizes = context.op.kind == OpKind::kQuantize;
  const Tensor& quantized = quantizes ? context.Output() : context.Input(0);
  if (context.Input(0).type == context.Output().type || quantized.scales.size() > 1) {
    return MakeReferenceStep(context);
  }
  const AffineArgs args = {quantized.scales[0], ZeroPoint(quantized), context.InputData(0),
                           context.OutputData()};
  return SharedStep(quantizes ? context.kernels->quantize : context.kernels->dequantize, args,
                    ElementShares(context));
}

}  // namespace lce
