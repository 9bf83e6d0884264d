// The makers of each kind of step, and the helpers that they share.
#ifndef LCE_RUNTIME_STEP_MAKERS_H_
#define LCE_RUNTIME_STEP_MAKERS_H_

#include <algorithm>

#include "runtime/step.h"

namespace lce {

Step MakeReferenceStep(const StepContext& context);
Step MakeBinaryConvStep(const StepContext& context);
Step MakeFloatConvStep(const StepContext& context);
bool IsTallStem(const StepContext& context);
Step MakeTallStemStep(const StepContext& context);
Step MakeChannelwiseStep(const StepContext& context);
Step MakeReductionStep(const StepContext& context);
Step MakeUnaryStep(const StepContext& context);
Step MakeArithmeticStep(const StepContext& context);
Step MakeNormalizationStep(const StepContext& context);
Step MakeSoftmaxStep(const StepContext& context);
Step MakePackingStep(const StepContext& context);
Step MakeAffineStep(const StepContext& context);
Step MakeLayoutStep(const StepContext& context);

// Both shapes are NHWC.
Window MakeWindow(const WindowAxis& rows, const WindowAxis& columns, const Shape& input,
                  const Shape& output, MemoryPool& memory);

// With several shares for each thread, a faster core can take more of them.
constexpr size_t SharesFor(size_t threads) { return threads == 1 ? 1 : 4 * threads; }

// Divides items into at most `most` even shares, each big enough to be worth handing over.
class Shares {
 public:
  // An item's cost is roughly the float operations in it. Shares are multiples of `granule`.
  Shares(size_t items, uint64_t item_cost, size_t most, size_t granule = 1)
      : items_(items), granule_(granule), granules_(CeilDiv(items, granule)) {
    constexpr uint64_t kMinShareCost = 1 << 14;
    const uint64_t worthwhile = std::clamp<uint64_t>(items * item_cost / kMinShareCost, 1, most);
    count_ = std::min(static_cast<size_t>(worthwhile), granules_);
  }

  size_t count() const { return count_; }
  Range operator[](size_t i) const {
    const Range granules = EvenPart(granules_, i, count_);
    return {granules.begin * granule_, std::min(items_, granules.end * granule_)};
  }

 private:
  size_t items_;
  size_t granule_;
  size_t granules_;
  size_t count_;
};

// A step that calls kernel(args, range) on each share.
template <typename Args>
Step SharedStep(void (*kernel)(const Args&, Range), const Args& args, Shares shares) {
  return {shares.count(), 0, [=](size_t task, void*) { kernel(args, shares[task]); }};
}

// A convolution's step: threads share the pixels or, in a small image, the blocks of filters.
template <typename Args>
Step ConvolutionStep(void (*kernel)(const Args&, Range, Range, void*), const Args& args,
                     size_t pixels, size_t blocks, uint64_t cost_of_each, size_t threads,
                     uint64_t scratch_bytes) {
  constexpr size_t kMinSharePixels = 48;
  constexpr size_t kPixelGranule = 12;  // A multiple of every kernel's tile.
  const size_t pixel_threads =
      std::clamp<size_t>(pixels / kMinSharePixels, CeilDiv(threads, blocks), threads);
  const size_t pixel_shares =
      std::clamp(pixels / kMinSharePixels / threads * threads, pixel_threads, SharesFor(threads));
  const Shares by_pixel(pixels, cost_of_each * blocks, pixel_shares, kPixelGranule);
  const Shares by_block(blocks, cost_of_each * pixels / by_pixel.count(), threads / pixel_threads);
  return {by_pixel.count() * by_block.count(), scratch_bytes, [=](size_t task, void* scratch) {
            kernel(args, by_pixel[task / by_block.count()], by_block[task % by_block.count()],
                   scratch);
          }};
}

}  // namespace lce

#endif  // LCE_RUNTIME_STEP_MAKERS_H_
