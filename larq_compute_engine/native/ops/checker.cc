#include "ops/checker.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"

namespace lce {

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
  if (tensor.type != Type::kInt8 && tensor.type != Type::kUint8) return;
  const std::string type = TypeName(tensor.type);
  const int32_t lowest = tensor.type == Type::kInt8 ? INT8_MIN : 0;
  Require(tensor.scales.size() == 1 && std::isnormal(tensor.scales[0]) && tensor.scales[0] > 0,
          type, " tensor '", tensor.name, "' needs exactly one positive scale");
  Require(tensor.zero_points[0] >= lowest && tensor.zero_points[0] <= lowest + UINT8_MAX, type,
          " tensor '", tensor.name, "' has the zero point ", tensor.zero_points[0], ", outside ",
          lowest == 0 ? "uint8" : "int8");
}

void RequireSameEncoding(const Tensor& a, const Tensor& b) {
  RequireType(b, {a.type});
  RequireSupported(
      (a.type != Type::kInt8 && a.type != Type::kUint8) ||
          (a.scales == b.scales && a.zero_points == b.zero_points && a.scales.size() <= 1),
      TypeName(a.type), " tensors '", a.name, "' and '", b.name,
      "' must share one scale and zero point");
}

int32_t NormalizeAxis(int64_t axis, const Tensor& tensor) {
  const auto rank = static_cast<int64_t>(tensor.shape.size());
  Require(axis >= -rank && axis < rank, "axis ", axis, " is outside the shape ", tensor.shape);
  return static_cast<int32_t>(axis < 0 ? axis + rank : axis);
}

int32_t NormalizeNewAxis(int64_t axis, const Tensor& tensor) {
  const auto rank = static_cast<int64_t>(tensor.shape.size()) + 1;
  Require(axis >= -rank && axis < rank, "axis ", axis, " cannot be added to ", tensor.shape);
  return static_cast<int32_t>(axis < 0 ? axis + rank : axis);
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

const Tensor& OpChecker::RealInput(size_t position, int rank) const {
  const Tensor& tensor = Input(position, kReal, rank);
  RequireInt8Quantization(tensor);
  return tensor;
}

const Tensor& OpChecker::RealOutput() const {
  const Tensor& tensor = Output({Present(0).type});
  RequireInt8Quantization(tensor);
  return tensor;
}

const Tensor& OpChecker::PerChannel(size_t position, Type type, int32_t channels) const {
  const Tensor& tensor = Input(position, {type});
  Require(tensor.elements() == static_cast<size_t>(channels), "tensor '", tensor.name,
          "' has shape ", tensor.shape, ", but there are ", channels, " output channels");
  return tensor;
}

std::vector<int64_t> OpChecker::Integers(size_t position, size_t most) const {
  const Tensor& tensor = Present(position);
  RequireType(tensor, {Type::kInt32, Type::kInt64});
  if (tensor.elements() == 0) return {};
  if (tensor.constant == nullptr) {
    const bool suppresses = std::any_of(graph_.ops.begin(), graph_.ops.end(), [](const Op& op) {
      return op.label.rfind("NON_MAX_SUPPRESSION", 0) == 0;
    });
    Fail(
        LCE_UNSUPPORTED, "tensor '", tensor.name,
        "' must be constant; convert the model with fixed shapes",
        suppresses ? ", and call non_max_suppression_padded with pad_to_max_output_size=True" : "");
  }
  Require(tensor.elements() <= most, "tensor '", tensor.name, "' lists too many values");
  if (tensor.type == Type::kInt32) {
    return {tensor.values<int32_t>(), tensor.values<int32_t>() + tensor.elements()};
  }
  std::vector<int64_t> values(tensor.elements());
  std::memcpy(values.data(), tensor.constant, tensor.constant_bytes);
  return values;
}

int64_t OpChecker::Integer(size_t position) const {
  const std::vector<int64_t> values = Integers(position);
  Require(values.size() == 1, "input ", position, " must be one number, but is ", values);
  return values[0];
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

void OpChecker::IgnoreDeclaredShape(size_t position) const {
  graph_.tensors[op_.outputs[position]].has_rank = false;
}

void OpChecker::IgnoreDeclaredSizes() const {
  Shape& signature = graph_.tensors[op_.outputs[0]].signature;
  std::fill(signature.begin(), signature.end(), -1);
}

}  // namespace lce
