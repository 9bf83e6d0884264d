#include "model/op_checker.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/integers.h"

namespace lce {
namespace {

constexpr int64_t kMaxWindowReach = 1 << 24;

// Returns the output size.
int64_t Slide(WindowAxis& axis, int64_t input, bool same_padding) {
  Require(axis.taps > 0 && axis.stride > 0 && axis.dilation > 0,
          "window size, stride and dilation must be positive, but are ", axis.taps, ", ",
          axis.stride, " and ", axis.dilation);
  const int64_t span = int64_t{axis.taps - 1} * axis.dilation + 1;
  RequireSupported(std::max<int64_t>({span, axis.stride, axis.dilation}) <= kMaxWindowReach,
                   "windows, strides and dilations above ", kMaxWindowReach, " are not supported");
  if (!same_padding) {
    Require(span <= input, "its window spans ", span, ", but the input only ", input);
    axis.pad_before = 0;
    return CeilDiv(input - span + 1, axis.stride);
  }
  const int64_t output = CeilDiv(input, axis.stride);
  const int64_t padding = std::max<int64_t>(0, (output - 1) * axis.stride + span - input);
  axis.pad_before = static_cast<int32_t>(padding / 2);
  return output;
}

}  // namespace

void RequireShapeInLimits(const std::string& name, const WideShape& shape) {
  RequireSupported(shape.size() <= kMaxRank, "tensor '", name, "' has ", shape.size(),
                   " axes; the limit is ", kMaxRank);
  int64_t elements = 1;
  for (const int64_t size : shape) {
    Require(size >= 0, "tensor '", name, "' has a negative size in its shape ", shape);
    RequireSupported(size <= kMaxElements / elements, "tensor '", name, "' of shape ", shape,
                     " is over the limit of ", kMaxElements, " elements");
    elements *= std::max<int64_t>(size, 1);
  }
}

void RequireNotEmpty(const Tensor& tensor) {
  RequireSupported(tensor.elements() > 0, "tensor '", tensor.name, "' of shape ", tensor.shape,
                   " is empty, which is not supported");
}

void RequireType(const Tensor& tensor, Types types) {
  if (std::count(types.begin(), types.end(), tensor.type) > 0) return;
  std::string names;
  for (const Type type : types) names += (names.empty() ? "" : " or ") + TypeName(type);
  Fail(LCE_UNSUPPORTED, "tensor '", tensor.name, "' is ", TypeName(tensor.type), ", but only ",
       names, " is supported there",
       tensor.type == Type::kInt8 ? "; convert that layer without int8 quantization" : "");
}

void RequireInt8Quantization(const Tensor& tensor) {
  if (tensor.type != Type::kInt8) return;
  Require(tensor.scales.size() == 1 && std::isnormal(tensor.scales[0]) && tensor.scales[0] > 0,
          "INT8 tensor '", tensor.name, "' needs exactly one positive scale");
  Require(tensor.zero_points[0] >= INT8_MIN && tensor.zero_points[0] <= INT8_MAX, "INT8 tensor '",
          tensor.name, "' has the zero point ", tensor.zero_points[0], ", outside int8");
}

void OpChecker::Arity(size_t min_inputs, size_t max_inputs, size_t outputs) const {
  const size_t inputs = op_.inputs.size();
  Require(inputs >= min_inputs, "it has ", inputs, " inputs, but needs ", min_inputs);
  Require(inputs <= max_inputs, "it has ", inputs, " inputs, but takes ", max_inputs);
  Require(op_.outputs.size() == outputs, "it has ", op_.outputs.size(), " outputs, not ", outputs);
}

const Tensor& OpChecker::Present(size_t position) const {
  Require(op_.HasInput(position), "input ", position, " is missing");
  return graph_.tensors[op_.inputs[position]];
}

const Tensor& OpChecker::Input(size_t position, Types types, int rank) const {
  const Tensor& tensor = Present(position);
  RequireType(tensor, types);
  Require(rank == kAnyRank || tensor.shape.size() == static_cast<size_t>(rank), "tensor '",
          tensor.name, "' has shape ", tensor.shape, ", but needs ", rank, " axes");
  RequireNotEmpty(tensor);
  return tensor;
}

const Tensor& OpChecker::PerChannel(size_t position, Type type, int32_t channels) const {
  const Tensor& tensor = Input(position, {type});
  Require(tensor.elements() == static_cast<size_t>(channels), "tensor '", tensor.name,
          "' has shape ", tensor.shape, ", but there are ", channels, " output channels");
  return tensor;
}

std::vector<int64_t> OpChecker::Integers(size_t position) const {
  const Tensor& tensor = Present(position);
  RequireType(tensor, {Type::kInt32, Type::kInt64});
  if (tensor.elements() == 0) return {};
  RequireSupported(tensor.constant != nullptr, "tensor '", tensor.name,
                   "' must be constant; convert the model with fixed shapes");
  Require(tensor.elements() <= 2 * kMaxRank, "tensor '", tensor.name, "' lists too many axes");
  if (tensor.type == Type::kInt32) {
    return {tensor.values<int32_t>(), tensor.values<int32_t>() + tensor.elements()};
  }
  std::vector<int64_t> values(tensor.elements());
  std::memcpy(values.data(), tensor.constant, tensor.constant_bytes);
  return values;
}

const Tensor& OpChecker::Output(Types types, size_t position) const {
  const Tensor& tensor = graph_.tensors[op_.outputs[position]];
  RequireType(tensor, types);
  return tensor;
}

void OpChecker::SetOutputShape(const WideShape& shape, size_t position) const {
  Tensor& tensor = graph_.tensors[op_.outputs[position]];
  RequireShapeInLimits(tensor.name, shape);
  const auto agrees = [](int64_t declared, int64_t size) {
    return declared == size || declared == -1;
  };
  Require(!tensor.has_rank || std::equal(tensor.signature.begin(), tensor.signature.end(),
                                         shape.begin(), shape.end(), agrees),
          "tensor '", tensor.name, "' is declared with shape ", tensor.shape,
          ", but the inputs give ", shape);
  tensor.shape.assign(shape.begin(), shape.end());
  RequireNotEmpty(tensor);
}

void OpChecker::SetOutputShape(const Shape& shape) const {
  SetOutputShape(WideShape(shape.begin(), shape.end()));
}

void OpChecker::IgnoreDeclaredSizes() const {
  Shape& signature = graph_.tensors[op_.outputs[0]].signature;
  std::fill(signature.begin(), signature.end(), -1);
}

void OpChecker::SlideWindow(const Tensor& input, int32_t output_channels) const {
  SetOutputShape(WideShape{input.shape[0], Slide(op_.rows, input.shape[1], op_.same_padding),
                           Slide(op_.columns, input.shape[2], op_.same_padding), output_channels});
}

}  // namespace lce
