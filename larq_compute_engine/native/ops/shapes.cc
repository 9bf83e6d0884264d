// The ops with which a model works out its own shapes. Validation evaluates them.
#include "ops/definition.h"

namespace lce::shapes {
namespace {

constexpr Types kSizeTypes = {Type::kInt32, Type::kInt64};

void CheckShape(const OpChecker& check) {
  check.Arity(1, 1);
  const Tensor& input = check.Input(0, kAnyType);
  check.Output(kSizeTypes);
  check.SetOutputShape(Shape{static_cast<int32_t>(input.shape.size())});
}

void WriteShape(const Call& call) {
  const Shape& shape = call.inputs[0].shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) call.outputs[0].SetInteger(axis, shape[axis]);
}

void CheckRank(const OpChecker& check) {
  check.Arity(1, 1);
  check.Input(0, kAnyType);
  check.Output(kSizeTypes);
  check.SetOutputShape(Shape());
}

void WriteRank(const Call& call) {
  call.outputs[0].SetInteger(0, static_cast<int64_t>(call.inputs[0].shape().size()));
}

// The options are the broadcast shape.
void CheckBroadcastArgs(const OpChecker& check) {
  check.Arity(2, 2);
  const WideShape a = check.Integers(0);
  const WideShape b = check.Integers(1);
  WideShape shape = a.size() > b.size() ? a : b;
  const WideShape& shorter = a.size() > b.size() ? b : a;
  auto size = shape.end() - static_cast<ptrdiff_t>(shorter.size());
  for (const int64_t other : shorter) {
    Require(*size == other || *size == 1 || other == 1, "shapes ", a, " and ", b,
            " do not broadcast");
    if (*size == 1) *size = other;
    ++size;
  }
  check.Output(kSizeTypes);
  check.SetOutputShape(Shape{static_cast<int32_t>(shape.size())});
  check.op().options = shape;
}

void WriteBroadcastArgs(const Call& call) {
  const auto& shape = call.op->as<WideShape>();
  for (size_t axis = 0; axis < shape.size(); ++axis) call.outputs[0].SetInteger(axis, shape[axis]);
}

// An einsum multiplies the sizes of each group of axes with this, and so only lists are supported.
void CheckSegmentProduct(const OpChecker& check) {
  check.Arity(3, 3);
  const Tensor& sizes = check.Input(0, kSizeTypes);
  const Tensor& segments = check.Input(1, kSizeTypes);
  RequireSupported(sizes.shape.size() == 1 && segments.shape == sizes.shape, "it takes shapes ",
                   sizes.shape, " and ", segments.shape, ", but only two like lists are supported");
  const WideShape count = check.Integers(2);
  Require(count.size() == 1, "it needs one number of segments, but has ", count);
  check.Output({sizes.type});
  check.SetOutputShape(count);
}

void MultiplySegments(const Call& call) {
  const Operand& output = call.outputs[0];
  const int32_t count = output.shape()[0];
  for (int32_t i = 0; i < count; ++i) output.SetInteger(i, 1);
  for (size_t i = 0; i < call.inputs[0].tensor->elements(); ++i) {
    const int64_t segment = call.inputs[1].Integer(i);
    if (segment < 0) continue;
    if (segment >= count) {
      Fail(LCE_INVALID_ARGUMENT, call.op->label, ": tensor '", call.inputs[1].tensor->name,
           "' holds the index ", segment, ", but indices must be under ", count);
    }
    const auto at = static_cast<size_t>(segment);
    const uint64_t product = static_cast<uint64_t>(output.Integer(at)) * call.inputs[0].Integer(i);
    output.SetInteger(at, static_cast<int64_t>(product));
  }
}

constexpr OpDefinition kOps[] = {
    {"SHAPE", nullptr, CheckShape, WriteShape, MakeReferenceStep, kNotInPlace, Cost::kShapesOnly},
    {"RANK", nullptr, CheckRank, WriteRank, MakeReferenceStep, kNotInPlace, Cost::kShapesOnly},
    {"BROADCAST_ARGS", nullptr, CheckBroadcastArgs, WriteBroadcastArgs, MakeReferenceStep},
    {"UNSORTED_SEGMENT_PROD", nullptr, CheckSegmentProduct, MultiplySegments, MakeReferenceStep},
};

}  // namespace

OpFamily Family() { return kOps; }

}  // namespace lce::shapes
