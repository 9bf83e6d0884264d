// Winograd's F(4, 4), which gets four outputs of a four-tap filter from seven products, not
// sixteen.
//
// A filter of stride s is s interleaved filters of stride 1, its phases. So a stem with seven
// taps and stride 2 is filters of four and three taps, and four outputs take 13 products where they
// would take 28. Along both axes, a tile of sixteen outputs takes 169 where it would take 784.
#ifndef LCE_KERNELS_WINOGRAD_H_
#define LCE_KERNELS_WINOGRAD_H_

#include <cstddef>

namespace lce::winograd {

constexpr size_t kOutputs = 4;
constexpr size_t kPhaseTaps = 4;

// The filter is evaluated at each root, then at its negative, and last at infinity. These points
// round least: about five times as much as a direct sum on noise, and no more on smooth images. The
// error of each output follows the largest values that its whole tile reads.
constexpr size_t kPairs = 3;
constexpr float kRoots[kPairs] = {1, 2, 0.5f};
constexpr size_t kInfinity = 2 * kPairs;
constexpr size_t kPoints = kInfinity + 1;

// So a tile is computed directly if its largest value is this many times what one of its outputs
// depends on, or is so large that a sum may overflow.
constexpr float kMaxContrast = 64;
constexpr float kMaxValue = 1e18f;

constexpr float Square(size_t pair) { return kRoots[pair % kPairs] * kRoots[pair % kPairs]; }

// The polynomial that is zero at the other pairs is x^4 + Quadratic x^2 + Constant.
constexpr float Quadratic(size_t pair) { return -Square(pair + 1) - Square(pair + 2); }
constexpr float Constant(size_t pair) { return Square(pair + 1) * Square(pair + 2); }

}  // namespace lce::winograd

#endif  // LCE_KERNELS_WINOGRAD_H_
