// How the format turns real numbers into stored ones. The reference and the kernels share these,
// so that they agree to the last bit.
#ifndef LCE_MODEL_ENCODING_H_
#define LCE_MODEL_ENCODING_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "model/graph.h"

namespace lce {

inline int32_t ZeroPoint(const Tensor& tensor) {
  return tensor.zero_points.empty() ? 0 : tensor.zero_points[0];
}

// Rounds half away from zero, adds the zero point and saturates. NaN counts as 0.
inline int8_t RoundToInt8(double steps, int32_t zero_point) {
  const double rounded = std::isnan(steps) ? 0 : std::round(steps);
  return static_cast<int8_t>(std::clamp<double>(rounded + zero_point, INT8_MIN, INT8_MAX));
}

// The bytes that stand for +1 and -1 in an INT8 or BOOL tensor.
struct SignBytes {
  int8_t plus;
  int8_t minus;
};

inline SignBytes SignBytesOf(const Tensor& tensor) {
  if (tensor.type != Type::kInt8) return {1, 0};
  const float one = 1 / tensor.scales[0];
  return {RoundToInt8(one, ZeroPoint(tensor)), RoundToInt8(-one, ZeroPoint(tensor))};
}

// A binary convolution works in distances: for a filter of K bits and a dot product d, K - d,
// which is twice the number of bits that differ. The output is distance * slope + intercept.
struct DistanceMap {
  float slope;
  float intercept;
};

inline int32_t FilterBits(const Op& bconv) {
  return bconv.rows.taps * bconv.columns.taps * (bconv.channels_in / bconv.groups);
}

inline DistanceMap MapDistances(int32_t filter_bits, double multiplier, double bias,
                                const Tensor& output) {
  const bool quantized = output.type == Type::kInt8;
  const double scale = quantized ? output.scales[0] : 1;
  const double zero_point = quantized ? ZeroPoint(output) : 0;
  return {static_cast<float>(-multiplier / scale),
          static_cast<float>((bias + filter_bits * multiplier) / scale + zero_point)};
}

// The activation of a binary convolution acts on the dot product, so here on the distance.
inline Bounds DistanceBounds(const Op& bconv) {
  const auto bits = static_cast<float>(FilterBits(bconv));
  return {bits - std::min(bconv.activation.high, bits),
          bits - std::max(bconv.activation.low, -bits)};
}

}  // namespace lce

#endif  // LCE_MODEL_ENCODING_H_
