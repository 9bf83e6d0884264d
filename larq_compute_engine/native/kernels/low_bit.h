// What the low-bit kernels are handed.
#ifndef LCE_KERNELS_LOW_BIT_H_
#define LCE_KERNELS_LOW_BIT_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace lce {

constexpr int32_t kMaxLevels = 16;
constexpr size_t kMaxPlanes = 4;

// A value with L levels is one of L-1, L-3, ..., 1-L. It is a weighted sum of signs, one from each
// of its bit planes. The weights are 1, 2, 4 and so on, and the last makes their sum L-1.
struct Planes {
  size_t count = 0;
  std::array<int32_t, kMaxPlanes> weights = {};

  constexpr Planes() : Planes(2) {}
  constexpr explicit Planes(int32_t levels) {
    for (int32_t left = levels - 1; left > 0; left -= weights[count++]) {
      weights[count] = left < 1 << count ? left : 1 << count;
    }
  }

  // For the value that is `steps` levels below the highest: bit p is set if plane p has -1.
  constexpr uint32_t Code(int32_t steps) const {
    const int32_t last = 1 << (count - 1);
    return steps < last ? steps : last | (steps - weights[count - 1]);
  }
  // The planes whose bits change from there to the next level down.
  constexpr uint32_t Toggles(size_t steps) const {
    return Code(static_cast<int32_t>(steps)) ^ Code(static_cast<int32_t>(steps) + 1);
  }
};

// LceQuantizeLevels. A value goes down a level at each threshold that it passes.
struct LevelsArgs {
  const float* input;
  size_t channels;
  bool above;  // A value passes a threshold by being greater, or else by being less.
  size_t steps;
  std::array<float, kMaxLevels - 1> thresholds;  // In the order that they are passed.
  size_t planes;
  std::array<uint32_t, kMaxLevels - 1> toggles;  // The planes whose bits change at each.
  uint32_t* output;
};

// Where a phase of a transposed convolution has its pixels in the output. Steps are in pixels.
struct Placement {
  size_t first;
  size_t image_step;
  size_t row_step;
  size_t column_step;  // 0 if the pixels are simply the output's.
};

// What a convolution of bit planes needs, besides all that a binary one does. Its dot product is
//
//   offset - the sum over input planes i and filter planes f of
//            input.weights[i] * filter_factors[f] * (the number of bits that differ).
struct BitPlaneArgs {
  Planes input;
  size_t plane_words;  // In one pixel.
  size_t filter_planes;
  std::array<int32_t, 2 * kMaxPlanes> filter_factors;
  // Each channel meets only its own input. The filters are then [slab][tap][lane] int16_t, and the
  // dot product is the offset plus their products with the inputs inside the image. Those count
  // from the padding's level, so an input with no bit set is `top_value`.
  bool depthwise;
  int16_t top_value;
  // With this, the filters are blocks of int8 weights, each -2 times its value. The dot product is
  // the offset plus their products with how many levels each input is below the highest.
  bool by_bytes;
  // Otherwise they are [slab][plane] blocks, and each slab reads a stretch of each input plane.
  const uint8_t* filters;
  const size_t* first_words;
  const int32_t* offsets;
  Placement placement;
};

}  // namespace lce

#endif  // LCE_KERNELS_LOW_BIT_H_
