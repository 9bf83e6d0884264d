// Counts differing bits with a population count: one lane for each output channel, and each word
// of a patch broadcast across them. Included by counting-inl.h.

#include "kernels/popcount_steps-inl.h"

#if HWY_TARGET == HWY_AVX3_DL || HWY_TARGET == HWY_SCALAR
using Tally = Words;
constexpr size_t kStepsPerTally = SIZE_MAX;
HWY_INLINE Tally AddBits(Tally tally, Words bits) {
  return hn::Add(tally, hn::PopulationCount(bits));
}
HWY_INLINE Ints AddFourTimes(Ints sum, Tally tally) {
  return hn::Add(sum, hn::BitCast(kI32, hn::ShiftLeft<2>(tally)));
}
#else
// Only bytes have a cheap count here, and a byte holds the counts of 31 steps.
constexpr hn::Repartition<uint8_t, decltype(kU32)> kU8;
using Tally = hn::Vec<decltype(kU8)>;
constexpr size_t kStepsPerTally = 31;
HWY_INLINE Tally AddBits(Tally tally, Words bits) {
  return hn::Add(tally, hn::PopulationCount(hn::BitCast(kU8, bits)));
}
HWY_INLINE Ints AddFourTimes(Ints sum, Tally tally) {
  return hn::Add(sum, hn::BitCast(kI32, hn::SumsOf2(hn::ShiftLeft<2>(hn::SumsOf2(tally)))));
}
#endif

// Where a pixel has its patch's first step, twice its odd positions, and its output. It is also how
// far those are from one pixel to another.
struct Place {
  size_t step;
  size_t odd;
  size_t pixel;

  Place Plus(size_t times, const Place& other) const {
    return {step + times * other.step, odd + times * other.odd, pixel + times * other.pixel};
  }
};

// The steps that a patch has inside the image are `count` runs, which need not touch.
struct Runs {
  size_t count;
  size_t steps;
  size_t patch_gap;   // In words, from the end of a run to the next.
  size_t filter_gap;  // In steps, like the one below.
  size_t first_step;
};

// Some encoded patches with the same runs, and the block of filters that they meet. With bit
// planes, there is a group of patches and a block for each.
struct Counting {
  Counting(const BinaryConvArgs& args, const FilterBlock& filters, const Results& results)
      : results(results),
        lookahead(args, results),
        finisher(args),
        channels(filters.channels),
        block(reinterpret_cast<const int32_t*>(filters.weights)),
        block_steps(StepCount(args.patch_words)),
        block_words(FilterBlockBytes(args) / sizeof(int32_t)),
        blocks(results.planes != nullptr ? results.planes->filter_planes : 1),
        header(block),
        header_words(block_words),
        offsets(results.planes != nullptr ? results.planes->offsets + results.first_channel
                                          : nullptr) {}

  Results results;
  Lookahead lookahead;
  Finisher finisher;
  size_t channels;
  const int32_t* block;
  size_t block_steps;
  size_t block_words;
  size_t blocks;
  const int32_t* header;
  size_t header_words;  // From one block's to the next.
  const int32_t* offsets;
  size_t passes = 0;
  const uint32_t* steps = nullptr;
  const uint32_t* odds = nullptr;
  size_t group_words = 0;
  Runs runs = {};
};

HWY_INLINE Words Select(Words mask, Words yes, Words no) {
#if HWY_TARGET_IS_NEON && HWY_ARCH_ARM_A64
  // Clang can take the intrinsic apart into three instructions.
  auto raw = mask.raw;
  __asm__("bsl %0.16b, %1.16b, %2.16b" : "+w"(raw) : "w"(yes.raw), "w"(no.raw));
  return Words(raw);
#else
  return hn::BitwiseIfThenElse(mask, yes, no);
#endif
}

// AArch64's loads move each pointer for free. Elsewhere, scalar instructions take the vectors'
// ports, so only one index moves.
constexpr bool kLoadsMovePointers = HWY_TARGET_IS_NEON && HWY_ARCH_ARM_A64;

// Counts a step, and moves on to the next.
template <size_t kPixels, size_t kVectors>
HWY_INLINE void CountStep(const uint32_t* (&steps)[kPixels], [[maybe_unused]] size_t& index,
                          const uint32_t* filters, Tally (&tallies)[kPixels][kVectors]) {
  Words seconds[kVectors];
  Words evens[kVectors];
  LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
    seconds[v] = hn::Load(kU32, filters + v * kLanes);
    evens[v] = hn::Load(kU32, filters + kPassChannels + v * kLanes);
  }
  LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) Pin(seconds[v]), Pin(evens[v]);
  LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) {
#if HWY_TARGET_IS_NEON && HWY_ARCH_ARM_A64
    const uint32x4x2_t both = vld2q_dup_u32(steps[p]);
    const Words first(both.val[0]), parity(both.val[1]);
    steps[p] += 2;
#else
    const Words first = BroadcastWord(steps[p] + index),
                parity = BroadcastWord(steps[p] + index + 1);
#endif
    Words scores[kVectors];
    LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) scores[v] = hn::Xor(first, seconds[v]);
    LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) scores[v] =
        Select(scores[v], evens[v], parity);
    LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      tallies[p][v] = AddBits(tallies[p][v], scores[v]);
      Pin(tallies[p][v]);
    }
  }
  // Any earlier, and GCC splits the last broadcast into a load and a shuffle.
  if constexpr (!kLoadsMovePointers) __asm__ volatile("" : "+r"(index += 2));
}

// Counts kPixels patches against the filters from `lane` on, as many as one pass takes.
template <size_t kPixels, size_t kVectors>
HWY_INLINE void CountPass(Counting& counting, const Place& first, const Place& along, size_t block,
                          size_t lane, Ints (&distances)[kPixels][kVectors]) {
  const Runs& runs = counting.runs;
  const uint32_t* steps[kPixels];
  LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) steps[p] =
      counting.steps + first.Plus(p, along).step;
  const uint32_t* filters = reinterpret_cast<const uint32_t*>(counting.block) +
                            block * counting.block_words + kSlabChannels +
                            2 * lane * counting.block_steps + runs.first_step * kStepWords;
  // Each step fetches one of its eight lines in what follows the blocks, most often the next
  // slab's.
  constexpr bool kFetches = kPassChannels == kSlabChannels;
  const size_t ahead =
      kFetches ? counting.blocks * counting.block_words + counting.passes++ % 8 * kLanes : 0;
  Tally tallies[kPixels][kVectors];
  const auto for_each = [&](const auto& visit) LCE_LAMBDA {
    LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) {
      LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) visit(p, v);
    }
  };
  const auto clear = [&](size_t p, size_t v)
                         LCE_LAMBDA { tallies[p][v] = hn::Zero(hn::DFromV<Tally>()); };
  for_each(clear);
  // What the tallies had when they were full.
  alignas(16) int32_t spilled[kPixels][kVectors][kLanes];
  bool has_spilled = false;
  size_t index = 0;
  size_t room = kStepsPerTally;
  for (size_t runs_left = runs.count, steps_left = runs.steps;;) {
    const size_t count = std::min(room, steps_left);
    const uint32_t* end = filters + count * kStepWords;
    do {
      CountStep(steps, index, filters, tallies);
      if constexpr (kFetches) __builtin_prefetch(filters + ahead, 0, 2);
    } while ((filters += kStepWords) != end);
    if ((steps_left -= count) == 0) {
      if (--runs_left == 0) break;
      steps_left = runs.steps;
      filters += runs.filter_gap * kStepWords;
      if constexpr (kLoadsMovePointers) {
        LCE_UNROLL for (const uint32_t*& step : steps) step += runs.patch_gap;
      } else {
        index += runs.patch_gap;
      }
    }
    if constexpr (kStepsPerTally != SIZE_MAX) {
      if (HWY_LIKELY((room -= count) > 0)) continue;
      if (!has_spilled) std::memset(spilled, 0, sizeof spilled);
      for_each([&](size_t p, size_t v) LCE_LAMBDA {
        hn::Store(AddFourTimes(hn::Load(kI32, spilled[p][v]), tallies[p][v]), kI32, spilled[p][v]);
      });
      for_each(clear);
      has_spilled = true;
      room = kStepsPerTally;
    }
  }
  const int32_t* header = counting.header + block * counting.header_words + lane;
  const auto widen = [&](const auto& add_four_times) LCE_LAMBDA {
    for_each([&](size_t p, size_t v) LCE_LAMBDA {
      const Ints odd = hn::BitCast(kI32, BroadcastWord(counting.odds + first.Plus(p, along).odd));
      const Ints rest = hn::Sub(hn::Load(kI32, header + v * kLanes), odd);
      distances[p][v] = add_four_times(rest, tallies[p][v]);
    });
  };
#if HWY_TARGET == HWY_AVX3_DL
  // VNNI takes one instruction for it, if the tallies fit int16_t.
  if (HWY_LIKELY(counting.block_steps <= INT16_MAX / kBitsPerWord)) {
    return widen([](Ints sum, Tally tally) LCE_LAMBDA {
      return Ints{_mm512_dpwssd_epi32(sum.raw, tally.raw, _mm512_set1_epi32(4))};
    });
  }
#endif
  widen([](Ints sum, Tally tally) LCE_LAMBDA { return AddFourTimes(sum, tally); });
  if (!has_spilled) return;
  for_each([&](size_t p, size_t v) LCE_LAMBDA {
    distances[p][v] = hn::Add(distances[p][v], hn::Load(kI32, spilled[p][v]));
  });
}

// The dot products of bit planes, as BitPlaneArgs defines them.
template <size_t kPixels>
HWY_INLINE void CountPlanePairs(Counting& counting, Place first, const Place& along, size_t lane,
                                Ints (&dots)[kPixels][kCountVectors]) {
  const BitPlaneArgs& bits = *counting.results.planes;
  alignas(64) int32_t so_far[kPixels][kPassChannels];
  const int32_t* from = counting.offsets + lane;
  size_t from_step = 0;
  for (size_t plane = 0, block = 0;; from = so_far[0], from_step = kPassChannels) {
    CountPass(counting, first, along, block, lane, dots);
    const int32_t factor = bits.filter_factors[block] * bits.input.weights[plane];
    if (factor != 2) {
      LCE_UNROLL for (auto& row : dots) {
        LCE_UNROLL for (Ints& x : row) x = hn::Mul(hn::ShiftRight<1>(x), hn::Set(kI32, factor));
      }
    }
    LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) {
      LCE_UNROLL for (size_t v = 0; v < kCountVectors; ++v) {
        dots[p][v] = hn::Sub(hn::Load(kI32, from + p * from_step + v * kLanes), dots[p][v]);
      }
    }
    if (++block == bits.filter_planes) {
      if (++plane == bits.input.count) return;
      block = 0;
      first = first.Plus(counting.group_words, {1, 1, 0});
    }
    LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) {
      LCE_UNROLL for (size_t v = 0; v < kCountVectors; ++v)
          hn::Store(dots[p][v], kI32, so_far[p] + v * kLanes);
    }
  }
}

// With fewer channels in a pass, their signs would not fill 16 bits.
constexpr bool kCounterFinishes = kPassChannels >= 16;

// Counts a line of tiles, each of kPixels pixels that lie `along` apart.
template <size_t kPixels, size_t kVectors, bool kPlanes>
HWY_NOINLINE void CountTiles(Counting& counting, const Place& start, const Place& shared_along,
                             size_t tiles) {
  const Results& results = counting.results;
  const Place along = shared_along;
  _Pragma("GCC unroll 1") for (size_t lane = 0; lane < counting.channels; lane += kPassChannels) {
    const size_t channel = results.first_channel + lane;
    Place first = start;
    for (size_t left = tiles; left > 0; --left, first = first.Plus(kPixels, along)) {
      counting.lookahead.Fetch<kPixels, kVectors * kLanes>(first.pixel - results.first_pixel,
                                                           along.pixel, lane);
      Ints distances[kPixels][kVectors];
      if constexpr (kPlanes) {
        CountPlanePairs(counting, first, along, lane, distances);
      } else {
        CountPass(counting, first, along, 0, lane, distances);
      }
      if constexpr (kCounterFinishes) {
        if (kPlanes || results.distances == nullptr) {
          counting.finisher.Finish(distances, first.pixel, along.pixel, channel);
          continue;
        }
      }
      LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) {
        int32_t* to = results.distances +
                      (first.Plus(p, along).pixel - results.first_pixel) * kDistanceStride + lane;
        LCE_UNROLL for (size_t v = 0; v < kVectors; ++v)
            hn::StoreU(distances[p][v], kI32, to + v * kLanes);
      }
    }
  }
}

template <size_t kVectors = kCountVectors, bool kPlanes = false>
HWY_INLINE void CountLine(Counting& counting, const Place& first, const Place& along,
                          size_t pixels) {
  if constexpr (kCounterFinishes && kVectors == kCountVectors && !kPlanes) {
    if (counting.results.planes != nullptr)
      return CountLine<kVectors, true>(counting, first, along, pixels);
  }
  if constexpr (kVectors * kLanes > kBitsPerWord && !kPlanes) {
    if (counting.channels <= kBitsPerWord)
      return CountLine<kVectors / 2>(counting, first, along, pixels);
  }
  // One pixel alone would load as much as it counts, so five go as three and two.
  const size_t left = pixels % kQuad == 1 && pixels > 1 ? kQuad + 1 : pixels % kQuad;
  if (pixels > left)
    CountTiles<kQuad, kVectors, kPlanes>(counting, first, along, (pixels - left) / kQuad);
  if (left >= 3)
    CountTiles<3, kVectors, kPlanes>(counting, first.Plus(pixels - left, along), along, 1);
  if (left % 3 == 2)
    CountTiles<2, kVectors, kPlanes>(counting, first.Plus(pixels - 2, along), along, 1);
  if (left == 1) CountTiles<1, kVectors, kPlanes>(counting, first, along, 1);
}

// Counts the pixels of neighbouring quads.
HWY_INLINE void CountBatch(const BinaryConvArgs& args, const void* encoded, size_t group_bytes,
                           size_t pixels, const FilterBlock& block, const Results& results) {
  Counting counting(args, block, results);
  counting.steps = counting.odds = static_cast<const uint32_t*>(encoded);
  counting.group_words = group_bytes / sizeof(uint32_t);
  counting.runs = {1, counting.block_steps, 0, 0, 0};
  const size_t words = 2 + 2 * counting.block_steps;
  CountLine(counting, {2, 0, results.first_pixel}, {words, words, 1}, pixels);
}
