// How filters and patches are encoded for count_by_popcount-inl.h, which includes this.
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

// Each pixel of a quad has twice its odd positions, a spare word and then its steps.
constexpr size_t EncodedQuadBytes(size_t patch_words) {
  return kQuad * (2 + 2 * StepCount(patch_words)) * sizeof(uint32_t);
}

HWY_INLINE void EncodeQuad(const uint32_t* HWY_RESTRICT patches, size_t patch_words, void* quad) {
  uint32_t* HWY_RESTRICT step = static_cast<uint32_t*>(quad) + 2;
  for (size_t p = 0; p < kQuad;
       ++p, patches += patch_words, step += 2 + 2 * StepCount(patch_words)) {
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
    step[-2] = 2 * odd;
  }
}
