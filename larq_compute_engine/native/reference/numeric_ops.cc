// Sums are taken in double, so that the reference is the more exact side of a comparison.
#include <cmath>

#include "model/encoding.h"
#include "reference/indexing.h"
#include "reference/reference.h"

namespace lce::reference {
namespace {

float Activate(double value, const Op& op) {
  return std::clamp(static_cast<float>(value), op.activation.low, op.activation.high);
}

double Bias(const Call& call, int32_t channel) {
  return call.op->HasInput(2) ? call.inputs[2].as<float>()[channel] : 0;
}

// The value at an index of the broadcast result.
float Broadcast(const Operand& input, const Index& index, size_t rank) {
  const Shape& shape = input.shape();
  Index own = {};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    own[axis] = shape[axis] == 1 ? 0 : index[rank - shape.size() + axis];
  }
  return input.as<float>()[Offset(shape, own)];
}

float ApplyUnary(const Op& op, float x) {
  switch (op.kind) {
    case OpKind::kAbs:
      return std::abs(x);
    case OpKind::kLeakyRelu:
      return x < 0 ? x * op.coefficient : x;
    case OpKind::kLogistic:
      return static_cast<float>(1 / (1 + std::exp(-double{x})));
    case OpKind::kRound:
      return std::nearbyint(x);
    case OpKind::kSign:
      return static_cast<float>((x > 0) - (x < 0));
    case OpKind::kTanh:
      return static_cast<float>(std::tanh(double{x}));
    default:
      return Activate(x, op);
  }
}

float ApplyArithmetic(OpKind kind, float a, float b) {
  switch (kind) {
    case OpKind::kAdd:
      return a + b;
    case OpKind::kSub:
      return a - b;
    case OpKind::kMul:
      return a * b;
    case OpKind::kDiv:
      return a / b;
    case OpKind::kMaximum:
      return std::max(a, b);
    case OpKind::kMinimum:
      return std::min(a, b);
    default:
      return a < 0 ? a * b : a;
  }
}

}  // namespace

void Convolution(const Call& call) {
  const Op& op = *call.op;
  const Operand& input = call.inputs[0];
  const Operand& filter = call.inputs[1];
  const Operand& output = call.outputs[0];
  const int32_t depth = input.shape()[3] / op.groups;
  ForEachIndex(output.shape(), [&](const Index& index, size_t offset) {
    const int32_t channel = index[3];
    const int32_t group = channel / (output.shape()[3] / op.groups);
    double sum = Bias(call, channel);
    ForEachTap(op, input.shape(), index, [&](int32_t tap_y, int32_t tap_x, size_t pixel) {
      const Index tap = op.kind == OpKind::kConv2d ? Index{channel, tap_y, tap_x, 0}
                                                   : Index{0, tap_y, tap_x, channel};
      const float* weights = filter.as<float>() + Offset(filter.shape(), tap);
      const float* values = input.as<float>() + pixel + group * depth;
      for (int32_t i = 0; i < depth; ++i) sum += double{values[i]} * weights[i];
    });
    output.as<float>()[offset] = Activate(sum, op);
  });
}

void FullyConnected(const Call& call) {
  const size_t units = call.inputs[1].shape()[0];
  const size_t depth = call.inputs[1].shape()[1];
  for (size_t offset = 0, count = call.outputs[0].tensor->elements(); offset < count; ++offset) {
    const float* values = call.inputs[0].as<float>() + offset / units * depth;
    const float* weights = call.inputs[1].as<float>() + offset % units * depth;
    double sum = Bias(call, static_cast<int32_t>(offset % units));
    for (size_t i = 0; i < depth; ++i) sum += double{values[i]} * weights[i];
    call.outputs[0].as<float>()[offset] = Activate(sum, *call.op);
  }
}

void Pool(const Call& call) {
  const Op& op = *call.op;
  const Operand& input = call.inputs[0];
  ForEachIndex(call.outputs[0].shape(), [&](const Index& index, size_t offset) {
    double sum = 0;
    double count = 0;
    float largest = Bounds().low;
    ForEachTap(op, input.shape(), index, [&](int32_t, int32_t, size_t pixel) {
      const float value = input.as<float>()[pixel + index[3]];
      largest = std::max(largest, value);
      sum += value;
      ++count;
    });
    call.outputs[0].as<float>()[offset] =
        Activate(op.kind == OpKind::kMaxPool2d ? largest : sum / count, op);
  });
}

void Reduction(const Call& call) {
  const Operand& input = call.inputs[0];
  const Operand& output = call.outputs[0];
  const bool quantized = input.type() == Type::kInt8;
  const size_t rank = input.shape().size();
  Index kept = {};
  Index reduced = {};
  for (size_t axis = 0; axis < rank; ++axis) {
    kept[axis] = call.op->per_axis[axis] ? 1 : input.shape()[axis];
    reduced[axis] = input.shape()[axis] / kept[axis];
  }
  ForEachIndex(kept, rank, [&](const Index& outer, size_t offset) {
    const size_t base = Offset(input.shape(), outer);
    double sum = 0;
    double count = 0;
    float largest = Bounds().low;
    ForEachIndex(reduced, rank, [&](const Index& inner, size_t) {
      const size_t at = base + Offset(input.shape(), inner);
      const float value = quantized ? input.as<int8_t>()[at] : input.as<float>()[at];
      largest = std::max(largest, value);
      sum += value;
      ++count;
    });
    if (call.op->kind == OpKind::kReduceMax) {
      output.as<float>()[offset] = largest;
    } else if (quantized) {
      const double mean = (sum / count - ZeroPoint(*input.tensor)) * input.tensor->scales[0];
      output.as<int8_t>()[offset] =
          RoundToInt8(mean / output.tensor->scales[0], ZeroPoint(*output.tensor));
    } else {
      output.as<float>()[offset] = static_cast<float>(sum / count);
    }
  });
}

void Unary(const Call& call) {
  for (size_t i = 0, count = call.inputs[0].tensor->elements(); i < count; ++i) {
    call.outputs[0].as<float>()[i] = ApplyUnary(*call.op, call.inputs[0].as<float>()[i]);
  }
}

void Arithmetic(const Call& call) {
  const Shape& shape = call.outputs[0].shape();
  ForEachIndex(shape, [&](const Index& index, size_t offset) {
    const float a = Broadcast(call.inputs[0], index, shape.size());
    const float b = Broadcast(call.inputs[1], index, shape.size());
    call.outputs[0].as<float>()[offset] = Activate(ApplyArithmetic(call.op->kind, a, b), *call.op);
  });
}

void Softmax(const Call& call) {
  const size_t depth = call.inputs[0].shape().back();
  for (size_t row = 0, end = call.inputs[0].tensor->elements(); row < end; row += depth) {
    const float* values = call.inputs[0].as<float>() + row;
    const double largest = *std::max_element(values, values + depth);
    const auto weight = [&](size_t i) {
      return std::exp((values[i] - largest) * call.op->coefficient);
    };
    double total = 0;
    for (size_t i = 0; i < depth; ++i) total += weight(i);
    for (size_t i = 0; i < depth; ++i) {
      call.outputs[0].as<float>()[row + i] = static_cast<float>(weight(i) / total);
    }
  }
}

void Quantize(const Call& call) {
  const Operand& input = call.inputs[0];
  const Tensor& output = *call.outputs[0].tensor;
  for (size_t i = 0, count = output.elements(); i < count; ++i) {
    const float value = input.type() == Type::kFloat32
                            ? input.as<float>()[i]
                            : static_cast<float>(input.as<int8_t>()[i] - ZeroPoint(*input.tensor)) *
                                  input.tensor->scales[0];
    call.outputs[0].as<int8_t>()[i] = RoundToInt8(value / output.scales[0], ZeroPoint(output));
  }
}

void Dequantize(const Call& call) {
  const Tensor& input = *call.inputs[0].tensor;
  ForEachIndex(input.shape, [&](const Index& index, size_t offset) {
    const int32_t channel = input.scales.size() > 1 ? index[call.op->axis] : 0;
    const int32_t steps = call.inputs[0].as<int8_t>()[offset] - input.zero_points[channel];
    call.outputs[0].as<float>()[offset] = static_cast<float>(steps) * input.scales[channel];
  });
}

}  // namespace lce::reference
