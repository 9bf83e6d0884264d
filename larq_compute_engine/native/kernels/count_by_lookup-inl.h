// Counts differing bits with byte shuffles, for AVX2, which has no vector population count.
// Included by all_kernels-inl.h.
//
// A step covers one nibble of the patch. The nibbles of two pixels select a 16-byte table, and a
// vector with that nibble of 32 filters indexes it: each byte of the result has the count for one
// pixel in its low half and for the other in its high half. So one shuffle does 256
// multiply-adds, and needs no xor. Three steps can be summed before a half overflows.

constexpr hn::ScalableTag<uint8_t> kU8;
constexpr hn::ScalableTag<uint16_t> kU16;
using ByteVector = hn::Vec<decltype(kU8)>;
using Shorts = hn::Vec<decltype(kU16)>;

constexpr size_t kVectorBytes = 32;
constexpr size_t kBlockVectors = kSlabChannels / kVectorBytes;
constexpr size_t kStepsPerWord = 8;
constexpr size_t kStepsPerSum = 3;
constexpr size_t kStepsPerTally = 63;                    // 4 * 63 fits a byte.
constexpr size_t kStepsPerTotal = 128 * kStepsPerTally;  // Doubled, it fits 16 bits.

// Indexed by [second pixel's nibble][first pixel's nibble][filter's nibble].
alignas(64) constexpr std::array<uint8_t, 4096> kPairCounts = [] {
  constexpr uint8_t kOnes[] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
  std::array<uint8_t, 4096> table = {};
  for (size_t i = 0; i < table.size(); ++i) {
    table[i] = static_cast<uint8_t>(kOnes[(i ^ i >> 4) & 15] | kOnes[(i ^ i >> 8) & 15] << 4);
  }
  return table;
}();

constexpr size_t StepCount(size_t patch_words) {
  return RoundUp(patch_words * kStepsPerWord, kStepsPerSum);
}

// A block is [step][channel], with one nibble in each byte.
size_t FilterBlockBytes(size_t patch_words) { return StepCount(patch_words) * kSlabChannels; }

void PackFilterBlock(const uint32_t* filters, size_t count, size_t patch_words, uint8_t* block) {
  for (size_t word = 0; word < patch_words; ++word) {
    uint32_t column[kSlabChannels] = {};
    for (size_t channel = 0; channel < count; ++channel) {
      // Even and odd bytes are totalled apart, so each gets 16 consecutive channels.
      const size_t byte = (channel & 32) | (channel & 15) << 1 | (channel & 16) >> 4;
      column[byte] = filters[channel * patch_words + word];
    }
    for (size_t step = 0; step < kStepsPerWord; ++step) {
      for (const uint32_t bits : column) *block++ = (bits >> 4 * step) & 15;
    }
  }
  // An index with its top bit set shuffles to 0, so the steps that round up count nothing.
  std::memset(block, 0x80,
              FilterBlockBytes(patch_words) - patch_words * kStepsPerWord * kSlabChannels);
}

// A quad is encoded as [pair][step], each entry the offset of a table in kPairCounts.
constexpr size_t PairStride(size_t patch_words) { return RoundUp(StepCount(patch_words), 32); }
constexpr size_t EncodedQuadBytes(size_t patch_words) {
  return kQuad / 2 * PairStride(patch_words) * sizeof(uint16_t);
}

// Reads up to 32 bytes past each patch. Whatever is there still makes a valid offset.
HWY_INLINE void EncodeQuad(const uint32_t* patches, size_t patch_words, void* quad) {
  const hn::Half<decltype(kU8)> half;
  const size_t stride = PairStride(patch_words);
  for (size_t pair = 0; pair < kQuad / 2; ++pair) {
    const auto* first = reinterpret_cast<const uint8_t*>(patches + 2 * pair * patch_words);
    const uint8_t* second = first + patch_words * sizeof(uint32_t);
    uint16_t* offsets = static_cast<uint16_t*>(quad) + pair * stride;
    for (size_t byte = 0; 2 * byte < stride; byte += 16) {
      const Shorts a = hn::PromoteTo(kU16, hn::LoadU(half, first + byte));
      const Shorts b = hn::ShiftLeft<4>(hn::PromoteTo(kU16, hn::LoadU(half, second + byte)));
      const Shorts low = hn::ShiftLeft<4>(
          hn::Or(hn::And(a, hn::Set(kU16, 0x0f)), hn::And(b, hn::Set(kU16, 0xf0))));
      const Shorts high = hn::Or(hn::And(a, hn::Set(kU16, 0xf0)), hn::And(b, hn::Set(kU16, 0xf00)));
      hn::StoreInterleaved2(low, high, kU16, offsets + 2 * byte);
    }
  }
}

// Sums of both halves of each byte, kept without ever masking. With L and H the wanted sums,
// `plain` holds L + 16 H. `shifted` holds H in odd bytes, and in even bytes H + 16 times the odd
// neighbour's L. All wrap at 256, but L and H are below that, so they can be peeled off in turn.
struct Tally {
  ByteVector plain;
  ByteVector shifted;

  HWY_INLINE void Add(ByteVector counts) {
    plain = hn::Add(plain, counts);
    shifted = hn::Add(shifted, hn::BitCast(kU8, hn::ShiftRight<4>(hn::BitCast(kU16, counts))));
  }

  // Each pointer is a pixel's 32 channels.
  HWY_INLINE void AddTo(uint16_t* first, uint16_t* second) const {
    const Shorts p = hn::BitCast(kU16, plain);
    const Shorts s = hn::BitCast(kU16, shifted);
    const Shorts high_odd = hn::ShiftRight<8>(s);
    const Shorts low_odd = Peel(hn::ShiftRight<8>(p), high_odd);
    const Shorts high_even = Peel(s, low_odd);
    const Shorts low_even = Peel(p, high_even);
    Accumulate(low_even, first);
    Accumulate(low_odd, first + 16);
    Accumulate(high_even, second);
    Accumulate(high_odd, second + 16);
  }

  static HWY_INLINE Shorts Peel(Shorts mixed, Shorts known) {
    return hn::And(hn::Sub(mixed, hn::ShiftLeft<4>(known)), hn::Set(kU16, 0xff));
  }
  static HWY_INLINE void Accumulate(Shorts v, uint16_t* total) {
    hn::Store(hn::Add(v, hn::Load(kU16, total)), kU16, total);
  }
};

template <size_t kPairs>
HWY_INLINE void CountSteps(const uint16_t* offsets, size_t pair_stride, const uint8_t* block,
                           Range steps, uint16_t (*totals)[kSlabChannels]) {
  Tally tallies[kPairs][kBlockVectors];
  LCE_UNROLL for (auto& row : tallies) {
    LCE_UNROLL for (Tally& tally : row) tally = {hn::Zero(kU8), hn::Zero(kU8)};
  }
  const uint8_t* filters = block + steps.begin * kSlabChannels;
  for (size_t step = steps.begin; step < steps.end; step += kStepsPerSum) {
    LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
      // Sixteen registers cannot also hold the filters, so have each pair load them anew.
      __asm__("" : "+r"(filters));
      ByteVector sums[kBlockVectors];
      LCE_UNROLL for (size_t i = 0; i < kStepsPerSum; ++i) {
        const ByteVector table =
            hn::LoadDup128(kU8, kPairCounts.data() + offsets[pair * pair_stride + step + i]);
        LCE_UNROLL for (size_t v = 0; v < kBlockVectors; ++v) {
          const ByteVector nibbles = hn::Load(kU8, filters + i * kSlabChannels + v * kVectorBytes);
          const ByteVector counts = hn::TableLookupBytesOr0(table, nibbles);
          sums[v] = i == 0 ? counts : hn::Add(sums[v], counts);
        }
      }
      LCE_UNROLL for (size_t v = 0; v < kBlockVectors; ++v) tallies[pair][v].Add(sums[v]);
    }
    filters += kStepsPerSum * kSlabChannels;
  }
  LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
    LCE_UNROLL for (size_t v = 0; v < kBlockVectors; ++v) {
      tallies[pair][v].AddTo(totals[2 * pair] + v * kVectorBytes,
                             totals[2 * pair + 1] + v * kVectorBytes);
    }
  }
}

template <size_t kPairs>
HWY_NOINLINE void CountPairs(const uint16_t* offsets, size_t patch_words, const uint8_t* block,
                             int32_t* distances) {
  const hn::Half<decltype(kU16)> half;
  const size_t steps = StepCount(patch_words);
  for (size_t begin = 0; begin < steps; begin += kStepsPerTotal) {
    const size_t end = std::min(steps, begin + kStepsPerTotal);
    alignas(64) uint16_t totals[2 * kPairs][kSlabChannels];
    LCE_UNROLL for (size_t i = 0; i < 2 * kPairs * kSlabChannels; i += 16) {
      hn::Store(hn::Zero(kU16), kU16, totals[i / kSlabChannels] + i % kSlabChannels);
    }
    for (size_t step = begin; step < end; step += kStepsPerTally) {
      CountSteps<kPairs>(offsets, PairStride(patch_words), block,
                         {step, std::min(end, step + kStepsPerTally)}, totals);
    }
    for (size_t pixel = 0; pixel < 2 * kPairs; ++pixel) {
      LCE_UNROLL for (size_t lane = 0; lane < kSlabChannels; lane += kLanes) {
        int32_t* to = distances + pixel * kDistanceStride + lane;
        const Ints count = hn::PromoteTo(kI32, hn::Load(half, totals[pixel] + lane));
        const Ints distance = hn::Add(count, count);
        hn::StoreU(begin == 0 ? distance : hn::Add(distance, hn::LoadU(kI32, to)), kI32, to);
      }
    }
  }
}

// Writes the distances of a quad's pixels to a block's filters, as [kQuad][kDistanceStride].
HWY_INLINE void CountQuad(const uint32_t* /*patches*/, const void* encoded, size_t pixels,
                          size_t patch_words, const uint8_t* block, int32_t* distances) {
  const auto* offsets = static_cast<const uint16_t*>(encoded);
  (pixels > 2 ? CountPairs<2> : CountPairs<1>)(offsets, patch_words, block, distances);
}
