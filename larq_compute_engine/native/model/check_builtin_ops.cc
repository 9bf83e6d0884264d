// The rules of TFLite's builtin ops.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "base/error.h"
#include "model/op_checker.h"

namespace lce {
namespace {

constexpr Types kFloat = {Type::kFloat32};

int32_t NormalizeAxis(int64_t axis, const Tensor& tensor) {
  const auto rank = static_cast<int64_t>(tensor.shape.size());
  Require(axis >= -rank && axis < rank, "axis ", axis, " is outside the shape ", tensor.shape);
  return static_cast<int32_t>(axis < 0 ? axis + rank : axis);
}

// For the ops that only move values.
void RequireSameEncoding(const Tensor& a, const Tensor& b) {
  RequireType(b, {a.type});
  RequireSupported(
      a.type != Type::kInt8 ||
          (a.scales == b.scales && a.zero_points == b.zero_points && a.scales.size() <= 1),
      "INT8 tensors '", a.name, "' and '", b.name, "' must share one scale and zero point");
}

void CheckUnary(const OpChecker& check) {
  check.Arity(1, 1);
  const Tensor& input = check.Input(0, kFloat);
  Require(check.op().kind != OpKind::kSoftmax || !input.shape.empty(), "its input is a scalar");
  check.Output(kFloat);
  check.SetOutputShape(input.shape);
}

void CheckBroadcast(const OpChecker& check) {
  check.Arity(2, 2);
  const Shape& a = check.Input(0, kFloat).shape;
  const Shape& b = check.Input(1, kFloat).shape;
  Shape shape(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int32_t in_a = back <= a.size() ? a[a.size() - back] : 1;
    const int32_t in_b = back <= b.size() ? b[b.size() - back] : 1;
    Require(in_a == in_b || in_a == 1 || in_b == 1, "shapes ", a, " and ", b, " do not broadcast");
    shape[shape.size() - back] = std::max(in_a, in_b);
  }
  check.Output(kFloat);
  check.SetOutputShape(shape);
}

void CheckConvolution(const OpChecker& check) {
  Op& op = check.op();
  check.Arity(2, 3);
  const Tensor& input = check.Input(0, kFloat, 4);
  const Tensor& filter = check.Input(1, kFloat, 4);
  const bool depthwise = op.kind == OpKind::kDepthwiseConv2d;
  const int32_t channels = filter.shape[depthwise ? 3 : 0];
  const int32_t group_inputs = depthwise ? 1 : filter.shape[3];
  op.groups = input.shape[3] / group_inputs;
  Require(input.shape[3] % group_inputs == 0 && channels % op.groups == 0 &&
              (!depthwise || filter.shape[0] == 1),
          "a filter of shape ", filter.shape, " does not fit an input of shape ", input.shape);
  if (op.HasInput(2)) check.PerChannel(2, Type::kFloat32, channels);
  op.rows.taps = filter.shape[1];
  op.columns.taps = filter.shape[2];
  check.Output(kFloat);
  check.SlideWindow(input, channels);
}

void CheckFullyConnected(const OpChecker& check) {
  check.Arity(2, 3);
  const Tensor& input = check.Input(0, kFloat);
  const Tensor& weights = check.Input(1, kFloat, 2);
  const int32_t units = weights.shape[0];
  const int32_t depth = weights.shape[1];
  const bool keep_dims = check.op().keep_dims;
  Require(keep_dims ? !input.shape.empty() && input.shape.back() == depth
                    : input.elements() % depth == 0,
          "weights of shape ", weights.shape, " do not fit an input of shape ", input.shape);
  if (check.op().HasInput(2)) check.PerChannel(2, Type::kFloat32, units);
  Shape shape = keep_dims ? input.shape : Shape{static_cast<int32_t>(input.elements() / depth), 0};
  shape.back() = units;
  check.Output(kFloat);
  check.SetOutputShape(shape);
}

void CheckPool(const OpChecker& check) {
  check.Arity(1, 1);
  const Tensor& input = check.Input(0, kFloat, 4);
  check.Output(kFloat);
  check.SlideWindow(input, input.shape[3]);
}

void CheckReduction(const OpChecker& check) {
  Op& op = check.op();
  check.Arity(2, 2);
  const Tensor& input = check.Input(0, {Type::kFloat32, Type::kInt8});
  if (op.kind == OpKind::kReduceMax) RequireType(input, kFloat);
  RequireInt8Quantization(input);
  RequireInt8Quantization(check.Output({input.type}));
  op.per_axis.assign(input.shape.size(), 0);
  for (const int64_t axis : check.Integers(1)) op.per_axis[NormalizeAxis(axis, input)] = 1;
  Shape shape;
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    if (!op.per_axis[axis]) {
      shape.push_back(input.shape[axis]);
    } else if (op.keep_dims) {
      shape.push_back(1);
    }
  }
  check.SetOutputShape(shape);
}

void CheckQuantize(const OpChecker& check) {
  check.Arity(1, 1);
  const Tensor& input = check.Input(0, {Type::kFloat32, Type::kInt8});
  RequireInt8Quantization(input);
  RequireInt8Quantization(check.Output({Type::kInt8}));
  check.SetOutputShape(input.shape);
}

void CheckDequantize(const OpChecker& check) {
  check.Arity(1, 1);
  const Tensor& input = check.Input(0, {Type::kInt8});
  if (input.scales.size() > 1) {
    check.op().axis = NormalizeAxis(input.quantized_axis, input);
    Require(input.scales.size() == static_cast<size_t>(input.shape[check.op().axis]), "tensor '",
            input.name, "' of shape ", input.shape, " has ", input.scales.size(), " scales");
  } else {
    RequireInt8Quantization(input);
  }
  check.Output(kFloat);
  check.SetOutputShape(input.shape);
}

void CheckConcatenation(const OpChecker& check) {
  Op& op = check.op();
  check.Arity(1, SIZE_MAX);
  const Tensor& first = check.Input(0, kAnyType);
  RequireSameEncoding(first, check.Output(kAnyType));
  op.axis = NormalizeAxis(op.axis, first);
  WideShape shape(first.shape.begin(), first.shape.end());
  for (size_t position = 1; position < op.inputs.size(); ++position) {
    const Tensor& input = check.Input(position, kAnyType, static_cast<int>(shape.size()));
    RequireSameEncoding(first, input);
    Shape expected = first.shape;
    expected[op.axis] = input.shape[op.axis];
    Require(input.shape == expected, "shapes ", first.shape, " and ", input.shape,
            " cannot be joined on axis ", op.axis);
    shape[op.axis] += input.shape[op.axis];
  }
  check.SetOutputShape(shape);
}

void CheckSplit(const OpChecker& check) {
  Op& op = check.op();
  const size_t parts = std::max<size_t>(op.outputs.size(), 1);
  check.Arity(2, 2, parts);
  const std::vector<int64_t> axis = check.Integers(0);
  Require(axis.size() == 1, "it needs one axis, but has ", axis);
  const Tensor& input = check.Input(1, kAnyType);
  op.axis = NormalizeAxis(axis[0], input);
  Require(input.shape[op.axis] % parts == 0, "axis ", op.axis, " of ", input.shape,
          " does not split into ", parts);
  WideShape shape(input.shape.begin(), input.shape.end());
  shape[op.axis] /= static_cast<int64_t>(parts);
  for (size_t part = 0; part < parts; ++part) {
    RequireSameEncoding(input, check.Output(kAnyType, part));
    check.SetOutputShape(shape, part);
  }
}

void CheckPad(const OpChecker& check) {
  Op& op = check.op();
  check.Arity(2, 3);
  const Tensor& input = check.Input(0, kAnyType);
  RequireSameEncoding(input, check.Output(kAnyType));
  RequireInt8Quantization(input);
  if (op.HasInput(2)) {
    const Tensor& value = check.Input(2, kAnyType);
    RequireSameEncoding(input, value);
    Require(value.elements() == 1, "it needs one value to pad with, but has ", value.shape);
  }
  const std::vector<int64_t> paddings = check.Integers(1);
  const auto in_range = [](int64_t count) { return count >= 0 && count <= kMaxElements; };
  Require(paddings.size() == 2 * input.shape.size() &&
              std::all_of(paddings.begin(), paddings.end(), in_range),
          "the paddings ", paddings, " do not fit the shape ", input.shape);
  WideShape shape;
  op.per_axis.clear();
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    op.per_axis.push_back(static_cast<int32_t>(paddings[2 * axis]));
    shape.push_back(paddings[2 * axis] + input.shape[axis] + paddings[2 * axis + 1]);
  }
  check.SetOutputShape(shape);
}

void CheckReshape(const OpChecker& check) {
  const Op& op = check.op();
  check.Arity(1, 2);
  const Tensor& input = check.Input(0, kAnyType);
  const Tensor& output = check.Output(kAnyType);
  RequireSameEncoding(input, output);
  const WideShape asked =
      op.HasInput(1) ? check.Integers(1) : WideShape(op.per_axis.begin(), op.per_axis.end());
  WideShape shape = asked;
  const auto inferred = std::find(shape.begin(), shape.end(), -1);
  if (inferred != shape.end()) *inferred = 1;
  RequireShapeInLimits(output.name, shape);
  const int64_t known = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  const auto elements = static_cast<int64_t>(input.elements());
  Require(inferred != shape.end() ? known > 0 && elements % known == 0 : known == elements,
          "shape ", input.shape, " cannot become ", asked);
  if (inferred != shape.end()) *inferred = elements / known;
  check.SetOutputShape(shape);
}

void CheckTranspose(const OpChecker& check) {
  Op& op = check.op();
  check.Arity(2, 2);
  const Tensor& input = check.Input(0, kAnyType);
  RequireSameEncoding(input, check.Output(kAnyType));
  op.per_axis.clear();
  for (const int64_t axis : check.Integers(1)) op.per_axis.push_back(NormalizeAxis(axis, input));
  std::vector<int32_t> axes(input.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  Require(std::is_permutation(axes.begin(), axes.end(), op.per_axis.begin(), op.per_axis.end()),
          op.per_axis, " is not a permutation of ", axes);
  Shape shape;
  for (const int32_t axis : op.per_axis) shape.push_back(input.shape[axis]);
  check.SetOutputShape(shape);
}

void CheckSlice(const OpChecker& check) {
  Op& op = check.op();
  check.Arity(3, 3);
  const Tensor& input = check.Input(0, kAnyType);
  RequireSameEncoding(input, check.Output(kAnyType));
  const std::vector<int64_t> starts = check.Integers(1);
  const std::vector<int64_t> counts = check.Integers(2);
  bool fits = starts.size() == input.shape.size() && counts.size() == starts.size();
  Shape shape;
  op.slice.clear();
  for (size_t axis = 0; fits && axis < starts.size(); ++axis) {
    const int64_t size = input.shape[axis];
    fits = starts[axis] >= 0 && starts[axis] <= size && counts[axis] >= -1 &&
           counts[axis] <= size - starts[axis];
    if (!fits) break;
    shape.push_back(static_cast<int32_t>(counts[axis] == -1 ? size - starts[axis] : counts[axis]));
    op.slice.push_back({static_cast<int32_t>(starts[axis]), 1, shape.back()});
  }
  Require(fits, "a slice of ", counts, " from ", starts, " does not fit the shape ", input.shape);
  check.SetOutputShape(shape);
}

// Python's rules: a negative position counts from the end, and one outside the axis is clipped.
SliceAxis ClipSlice(int64_t begin, int64_t end, int64_t step, int64_t size) {
  const auto clip = [&](int64_t position) {
    const int64_t first = step > 0 ? 0 : -1;
    return std::clamp(position < 0 ? position + size : position, first, first + size);
  };
  const int64_t length =
      std::max<int64_t>(0, step > 0 ? clip(end) - clip(begin) : clip(begin) - clip(end));
  // No longer than the axis, so that offsets stay small.
  const int64_t stride = std::abs(std::clamp(step, -size, size));
  return {static_cast<int32_t>(clip(begin)), static_cast<int32_t>(step > 0 ? stride : -stride),
          static_cast<int32_t>((length + stride - 1) / stride)};
}

void CheckStridedSlice(const OpChecker& check) {
  Op& op = check.op();
  check.Arity(4, 4);
  const Tensor& input = check.Input(0, kAnyType);
  RequireSameEncoding(input, check.Output(kAnyType));
  const std::vector<int64_t> begins = check.Integers(1);
  const std::vector<int64_t> ends = check.Integers(2);
  const std::vector<int64_t> steps = check.Integers(3);
  Require(begins.size() <= input.shape.size() && ends.size() == begins.size() &&
              steps.size() == begins.size() && std::count(steps.begin(), steps.end(), 0) == 0,
          "a slice from ", begins, " to ", ends, " by ", steps, " does not fit the shape ",
          input.shape);
  Shape shape;
  op.slice.clear();
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    const int32_t size = input.shape[axis];
    const auto has = [&](int32_t mask) { return (static_cast<uint32_t>(mask) >> axis & 1) != 0; };
    if (axis >= begins.size()) {
      op.slice.push_back({0, 1, size});
    } else if (has(op.masks.shrink)) {
      const int64_t index = has(op.masks.open_begin) ? 0 : begins[axis];
      Require(index >= -size && index < size, "index ", index, " is outside axis ", axis, " of ",
              input.shape);
      op.slice.push_back({static_cast<int32_t>(index < 0 ? index + size : index), 1, 1});
      continue;
    } else {
      const int64_t far_end = steps[axis] > 0 ? INT32_MAX : -INT32_MAX;
      op.slice.push_back(ClipSlice(has(op.masks.open_begin) ? -far_end : begins[axis],
                                   has(op.masks.open_end) ? far_end : ends[axis], steps[axis],
                                   size));
    }
    shape.push_back(op.slice.back().count);
  }
  check.SetOutputShape(shape);
}

}  // namespace

void CheckBuiltinOp(const OpChecker& check) {
  switch (check.op().kind) {
    case OpKind::kAdd:
    case OpKind::kSub:
    case OpKind::kMul:
    case OpKind::kDiv:
    case OpKind::kMaximum:
    case OpKind::kMinimum:
    case OpKind::kPrelu:
      return CheckBroadcast(check);
    case OpKind::kConv2d:
    case OpKind::kDepthwiseConv2d:
      return CheckConvolution(check);
    case OpKind::kFullyConnected:
      return CheckFullyConnected(check);
    case OpKind::kAveragePool2d:
    case OpKind::kMaxPool2d:
      return CheckPool(check);
    case OpKind::kMean:
    case OpKind::kReduceMax:
      return CheckReduction(check);
    case OpKind::kQuantize:
      return CheckQuantize(check);
    case OpKind::kDequantize:
      return CheckDequantize(check);
    case OpKind::kConcatenation:
      return CheckConcatenation(check);
    case OpKind::kSplit:
      return CheckSplit(check);
    case OpKind::kPad:
    case OpKind::kPadV2:
      return CheckPad(check);
    case OpKind::kReshape:
      return CheckReshape(check);
    case OpKind::kTranspose:
      return CheckTranspose(check);
    case OpKind::kSlice:
      return CheckSlice(check);
    case OpKind::kStridedSlice:
      return CheckStridedSlice(check);
    default:
      return CheckUnary(check);
  }
}

}  // namespace lce
