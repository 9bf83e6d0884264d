// Counts differing bits with a population count: one lane for each output channel, and each word
// of a patch broadcast across them. Included by counting-inl.h.
//
// A step covers two neighbouring words, and counts only once. At each bit position the two words
// differ from the filter's 0, 1 or 2 times. The parity of that is the pixel's parity plus the
// filter's, so a single bit says the rest:
//
//   score = (count + pixel's parity - filter's parity) / 2
//         = (pixel's first word xor filter's second) ? not the filter's parity : the pixel's parity
//
// So two words take four instructions (xor, select, count, add) where they would take six. The
// parities, summed once per pixel and per filter, restore the count.

// Four pixels' tallies take half of the vector registers, and the filters a quarter.
constexpr size_t kCountVectors = HWY_TARGET == HWY_AVX3_DL || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr size_t kPassChannels = kCountVectors * kLanes;
constexpr size_t kStepWords = 2 * kPassChannels;

// An odd patch ends in a word of zeros.
constexpr size_t StepCount(size_t patch_words) { return CeilDiv(patch_words, 2); }

// A block has twice each filter's odd positions. Then, for each kPassChannels filters, each step
// has their second words and their inverted parities. If no step straddles two taps, each tap
// follows with what it adds to the header when it meets padding, and so is not counted.
struct BlockLayout {
  explicit BlockLayout(const BinaryConvArgs& args)
      : steps(StepCount(args.patch_words)),
        skippable_taps(args.group_words % 2 == 0 && args.patch_words > args.group_words
                           ? args.window.taps_y * args.window.taps_x
                           : 0),
        first_tap((1 + 2 * steps) * kSlabChannels) {}

  size_t steps;
  size_t skippable_taps;
  size_t first_tap;
};

size_t FilterBlockBytes(const BinaryConvArgs& args) {
  const BlockLayout layout(args);
  return (layout.first_tap + layout.skippable_taps * kSlabChannels) * sizeof(uint32_t);
}

HWY_INLINE uint32_t Ones(uint32_t word) { return static_cast<uint32_t>(hwy::PopCount(word)); }

void PackFilterBlock(const BinaryConvArgs& args, const uint32_t* filters, size_t count,
                     uint8_t* block) {
  const BlockLayout layout(args);
  const size_t words = args.patch_words;
  auto* header = reinterpret_cast<uint32_t*>(block);
  for (size_t channel = 0; channel < count; ++channel) {
    const uint32_t* filter = filters + channel * words;
    uint32_t* step = header + kSlabChannels + channel / kPassChannels * layout.steps * kStepWords +
                     channel % kPassChannels;
    uint32_t odd = 0;
    for (size_t i = 0; i < words; i += 2, step += kStepWords) {
      step[0] = i + 1 < words ? filter[i + 1] : 0;
      step[kPassChannels] = ~(filter[i] ^ step[0]);
      odd += Ones(~step[kPassChannels]);
    }
    header[channel] = 2 * odd;
    for (size_t tap = 0; tap < layout.skippable_taps; ++tap) {
      uint32_t both = 0;
      for (size_t i = 0; i < args.group_words; i += 2, filter += 2) {
        both += Ones(filter[0] & filter[1]);
      }
      header[layout.first_tap + tap * kSlabChannels + channel] = 4 * both;
    }
  }
}

// Writes a step's first word and its parity, and returns how many positions are odd.
HWY_INLINE uint32_t EncodeStep(uint32_t first, uint32_t second, uint32_t* step) {
  step[0] = first;
  return Ones(step[1] = first ^ second);
}

#if HWY_TARGET == HWY_AVX3_DL || HWY_TARGET == HWY_SCALAR
using Tally = Words;
constexpr size_t kStepsPerTally = SIZE_MAX;
HWY_INLINE Tally AddBits(Tally tally, Words bits) {
  return hn::Add(tally, hn::PopulationCount(bits));
}
HWY_INLINE Words AddFourTimes(Words sum, Tally tally) {
  return hn::Add(sum, hn::ShiftLeft<2>(tally));
}
#else
// Only bytes have a cheap count here, and a byte holds the counts of 31 steps.
constexpr hn::Repartition<uint8_t, decltype(kU32)> kU8;
using Tally = hn::Vec<decltype(kU8)>;
constexpr size_t kStepsPerTally = 31;
HWY_INLINE Tally AddBits(Tally tally, Words bits) {
  return hn::Add(tally, hn::PopulationCount(hn::BitCast(kU8, bits)));
}
HWY_INLINE Words AddFourTimes(Words sum, Tally tally) {
  return hn::Add(sum, hn::SumsOf2(hn::ShiftLeft<2>(hn::SumsOf2(tally))));
}
#endif

// The encoded patch of one pixel of a batch.
struct Patch {
  const uint32_t* steps;
  uint32_t odd;  // Twice its odd positions.
  uint32_t pixel;
};

// The steps that some patches have inside the image are `count` runs, which need not touch.
struct Runs {
  size_t count;
  size_t steps;
  size_t patch_gap;   // In words, from the end of a run to the next.
  size_t filter_gap;  // In steps, like the one below.
  size_t first_step;
};

// What some patches are counted against, and where their distances go.
struct Counting {
  const uint32_t* block;
  size_t block_steps;
  const uint32_t* header;
  int32_t* distances;
  Lookahead lookahead;
  const uint8_t* ahead;  // The next filters to fetch.
};

template <size_t kPixels>
HWY_INLINE void CountStep(const uint32_t* (&steps)[kPixels], const uint32_t* filters,
                          Tally (&tallies)[kPixels][kCountVectors]) {
  Words seconds[kCountVectors];
  Words evens[kCountVectors];
  LCE_UNROLL for (size_t v = 0; v < kCountVectors; ++v) {
    seconds[v] = hn::Load(kU32, filters + v * kLanes);
    evens[v] = hn::Load(kU32, filters + kPassChannels + v * kLanes);
  }
  LCE_UNROLL for (size_t v = 0; v < kCountVectors; ++v) Pin(seconds[v]), Pin(evens[v]);
  LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) {
#if HWY_TARGET_IS_NEON && HWY_ARCH_ARM_A64
    const uint32x4x2_t both = vld2q_dup_u32(steps[p]);
    const Words first(both.val[0]), parity(both.val[1]);
#else
    const Words first = hn::Set(kU32, steps[p][0]), parity = hn::Set(kU32, steps[p][1]);
#endif
    steps[p] += 2;
    LCE_UNROLL for (size_t v = 0; v < kCountVectors; ++v) {
      const Words score = hn::BitwiseIfThenElse(hn::Xor(first, seconds[v]), evens[v], parity);
      tallies[p][v] = AddBits(tallies[p][v], score);
      Pin(tallies[p][v]);
    }
  }
}

// Counts kPixels patches against the filters from `lane` on, as many as one pass takes.
template <size_t kPixels>
HWY_INLINE void CountPass(const Patch* patches, const Runs& runs, size_t lane, Counting& counting) {
  const uint32_t* steps[kPixels];
  LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) steps[p] = patches[p].steps;
  const uint32_t* filters = counting.block + kSlabChannels + 2 * lane * counting.block_steps +
                            runs.first_step * kStepWords;
  size_t runs_left = runs.count;
  size_t steps_left = runs.steps;
  for (bool starts = true; runs_left > 0; starts = false) {
    Tally tallies[kPixels][kCountVectors];
    LCE_UNROLL for (auto& row : tallies) {
      LCE_UNROLL for (Tally& tally : row) tally = hn::Zero(hn::DFromV<Tally>());
    }
    size_t room = kStepsPerTally;
    do {
      const size_t count = std::min(room, steps_left);
      const uint32_t* end = filters + count * kStepWords;
      do {
        CountStep(steps, filters, tallies);
        if constexpr (kPassChannels == kSlabChannels) {
          __builtin_prefetch(counting.ahead, 0, 2);
          counting.ahead += 64;
        }
      } while ((filters += kStepWords) != end);
      if constexpr (kStepsPerTally != SIZE_MAX) room -= count;
      if ((steps_left -= count) > 0) break;
      if (--runs_left == 0) break;
      steps_left = runs.steps;
      filters += runs.filter_gap * kStepWords;
      LCE_UNROLL for (const uint32_t*& step : steps) step += runs.patch_gap;
    } while (room > 0);

    LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) {
      auto* to = reinterpret_cast<uint32_t*>(counting.distances) +
                 patches[p].pixel * kDistanceStride + lane;
      const uint32_t* so_far = starts ? counting.header + lane : to;
      const Words excess = hn::Set(kU32, starts ? patches[p].odd : 0);
      Words sums[kCountVectors];
      LCE_UNROLL for (size_t v = 0; v < kCountVectors; ++v) {
        sums[v] = AddFourTimes(hn::Sub(hn::LoadU(kU32, so_far + v * kLanes), excess), tallies[p][v]);
      }
      LCE_UNROLL for (size_t v = 0; v < kCountVectors; ++v) hn::StoreU(sums[v], kU32, to + v * kLanes);
    }
    if constexpr (kStepsPerTally == SIZE_MAX) break;
  }
}

template <size_t kPixels>
HWY_NOINLINE void CountTiles(const Patch* patches, size_t tiles, const Runs& shared_runs,
                             Counting& shared_counting) {
  const Runs runs = shared_runs;  // Copies that the stores below cannot alias.
  Counting counting = shared_counting;
  for (; tiles > 0; --tiles, patches += kPixels) {
    LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) counting.lookahead.Fetch(patches[p].pixel);
    _Pragma("GCC unroll 1") for (size_t lane = 0; lane < kSlabChannels; lane += kPassChannels) {
      CountPass<kPixels>(patches, runs, lane, counting);
    }
  }
  shared_counting.ahead = counting.ahead;
}

// Writes the distances of some patches to a block's filters, as [pixel][kDistanceStride].
HWY_INLINE void CountPatches(const Patch* patches, size_t count, const Runs& runs,
                             Counting& counting) {
  if (count >= kQuad) CountTiles<kQuad>(patches, count / kQuad, runs, counting);
  static constexpr decltype(&CountTiles<1>) kFewer[] = {CountTiles<1>, CountTiles<2>, CountTiles<3>};
  if (const size_t left = count % kQuad) kFewer[left - 1](patches + count - left, 1, runs, counting);
}

HWY_INLINE Counting StartCounting(const BinaryConvArgs& args, const uint8_t* block,
                                  int32_t* distances, Lookahead lookahead) {
  const auto* words = reinterpret_cast<const uint32_t*>(block);
  return {words,     StepCount(args.patch_words),   words, distances,
          lookahead, block + FilterBlockBytes(args)};
}

// A quad has twice each pixel's odd positions, then [pixel][step].
constexpr size_t EncodedQuadBytes(size_t patch_words) {
  return kQuad * (1 + 2 * StepCount(patch_words)) * sizeof(uint32_t);
}

HWY_INLINE void EncodeQuad(const uint32_t* HWY_RESTRICT patches, size_t patch_words, void* quad) {
  auto* header = static_cast<uint32_t*>(quad);
  uint32_t* HWY_RESTRICT step = header + kQuad;
  for (size_t p = 0; p < kQuad; ++p, patches += patch_words, step += 2 * StepCount(patch_words)) {
    uint32_t odd = 0;
    size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
    if (patch_words >= kLanes) {
      Words odds = hn::Zero(kU32);
      for (; i + kLanes <= patch_words; i += kLanes) {
        const Words words = hn::LoadU(kU32, patches + i);
        const Words parities = hn::OddEven(hn::Xor(words, hn::DupEven(words)), hn::Zero(kU32));
        hn::StoreU(hn::OddEven(parities, words), kU32, step + i);
        odds = hn::Add(odds, hn::PopulationCount(parities));
      }
      odd = hn::ReduceSum(kU32, odds);
    }
#endif
    for (; i < patch_words; i += 2) {
      odd += EncodeStep(patches[i], i + 1 < patch_words ? patches[i + 1] : 0, step + i);
      __asm__ volatile("");  // Too few are left for a vectorized loop to pay.
    }
    header[p] = 2 * odd;
  }
}

// Writes the distances of neighbouring quads' pixels, at most kBatchPixels.
HWY_INLINE void CountBatch(const BinaryConvArgs& args, const void* encoded, size_t pixels,
                           const uint8_t* block, int32_t* distances, Lookahead lookahead) {
  const size_t steps = StepCount(args.patch_words);
  Patch patches[kBatchPixels];
  for (uint32_t p = 0; p < pixels; ++p) {
    const auto* quad = static_cast<const uint32_t*>(encoded) + p / kQuad * kQuad * (1 + 2 * steps);
    patches[p] = {quad + kQuad + p % kQuad * 2 * steps, quad[p % kQuad], p};
  }
  Counting counting = StartCounting(args, block, distances, lookahead);
  CountPatches(patches, pixels, {1, steps, 0, 0, 0}, counting);
}
