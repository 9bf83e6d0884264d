#include <bitset>
#include <cstring>

#include "base/integers.h"
#include "model/encoding.h"
#include "reference/indexing.h"
#include "reference/reference.h"

namespace lce::reference {
namespace {

// Addresses the bits of a packed tensor by their offset in the unpacked one. A set bit is -1.
class Bits {
 public:
  Bits(const Operand& packed, size_t channels) : packed_(packed), channels_(channels) {}

  void Clear() const { std::memset(packed_.data, 0, packed_.tensor->bytes()); }
  void Set(size_t offset) const { Word(offset) |= Mask(offset); }
  bool IsSet(size_t offset) const { return (Word(offset) & Mask(offset)) != 0; }

 private:
  uint32_t& Word(size_t offset) const {
    const size_t row = offset / channels_;
    return packed_.as<uint32_t>()[row * PackedWords(channels_) + offset % channels_ / kBitsPerWord];
  }
  uint32_t Mask(size_t offset) const { return uint32_t{1} << offset % channels_ % kBitsPerWord; }

  const Operand& packed_;
  size_t channels_;
};

bool IsNegative(const Operand& input, size_t offset) {
  if (input.type() == Type::kFloat32) return input.as<float>()[offset] < 0;
  const int8_t value = input.as<int8_t>()[offset];
  return input.type() == Type::kBool ? value == 0 : value < ZeroPoint(*input.tensor);
}

int32_t DotProduct(const Call& call, const Index& output) {
  const Op& op = *call.op;
  const Operand& input = call.inputs[kActivations];
  const Operand& filter = call.inputs[kFilter];
  const int32_t words = filter.shape()[3];
  const int32_t group = output[3] / (filter.shape()[0] / op.groups);
  int32_t dot = 0;
  for (int32_t tap_y = 0; tap_y < op.rows.taps; ++tap_y) {
    for (int32_t tap_x = 0; tap_x < op.columns.taps; ++tap_x) {
      const int32_t y = op.rows.InputIndex(output[1], tap_y);
      const int32_t x = op.columns.InputIndex(output[2], tap_x);
      const bool inside = y >= 0 && y < input.shape()[1] && x >= 0 && x < input.shape()[2];
      if (!inside && !op.pad_with_ones) continue;
      const uint32_t* weights =
          filter.as<uint32_t>() + Offset(filter.shape(), {output[3], tap_y, tap_x, 0});
      const uint32_t* values =
          inside ? input.as<uint32_t>() + Offset(input.shape(), {output[0], y, x, group * words})
                 : nullptr;
      dot += op.channels_in / op.groups;
      for (int32_t word = 0; word < words; ++word) {
        const std::bitset<kBitsPerWord> differing(weights[word] ^ (inside ? values[word] : 0));
        dot -= 2 * static_cast<int32_t>(differing.count());
      }
    }
  }
  return dot;
}

}  // namespace

void LceQuantize(const Call& call) {
  const Operand& input = call.inputs[0];
  const Bits bits(call.outputs[0], input.shape().back());
  bits.Clear();
  for (size_t i = 0, count = input.tensor->elements(); i < count; ++i) {
    if (IsNegative(input, i)) bits.Set(i);
  }
}

void LceDequantize(const Call& call) {
  const Operand& output = call.outputs[0];
  const Bits bits(call.inputs[0], output.shape().back());
  const SignBytes bytes = SignBytesOf(*output.tensor);
  for (size_t i = 0, count = output.tensor->elements(); i < count; ++i) {
    if (output.type() == Type::kFloat32) {
      output.as<float>()[i] = bits.IsSet(i) ? -1.0f : 1.0f;
    } else {
      output.as<int8_t>()[i] = bits.IsSet(i) ? bytes.minus : bytes.plus;
    }
  }
}

void LceBMaxPool2d(const Call& call) {
  const Operand& input = call.inputs[0];
  ForEachIndex(call.outputs[0].shape(), [&](const Index& index, size_t offset) {
    uint32_t all_negative = ~uint32_t{0};
    ForEachTap(*call.op, input.shape(), index, [&](int32_t, int32_t, size_t pixel) {
      all_negative &= input.as<uint32_t>()[pixel + index[3]];
    });
    call.outputs[0].as<uint32_t>()[offset] = all_negative;
  });
}

void LceBconv2d(const Call& call) {
  const Operand& output = call.outputs[0];
  const Index sizes = {output.shape()[0], output.shape()[1], output.shape()[2],
                       call.inputs[kFilter].shape()[0]};
  const int32_t filter_bits = FilterBits(*call.op);
  const Bounds bounds = DistanceBounds(*call.op);
  const Bits bits(output, sizes[3]);
  if (output.type() == Type::kInt32) bits.Clear();

  ForEachIndex(sizes, 4, [&](const Index& index, size_t offset) {
    const int32_t channel = index[3];
    const int32_t distance = filter_bits - DotProduct(call, index);
    if (output.type() == Type::kInt32) {
      if (distance > 2 * int64_t{call.inputs[kThreshold].as<int32_t>()[channel]}) bits.Set(offset);
      return;
    }
    const DistanceMap map = MapDistances(filter_bits, call.inputs[kMultiplier].as<float>()[channel],
                                         call.inputs[kBias].as<float>()[channel], *output.tensor);
    const float value =
        std::clamp(static_cast<float>(distance), bounds.low, bounds.high) * map.slope +
        map.intercept;
    if (output.type() == Type::kFloat32) {
      output.as<float>()[offset] = value;
    } else {
      output.as<int8_t>()[offset] = RoundToInt8(value, 0);
    }
  });
}

}  // namespace lce::reference
