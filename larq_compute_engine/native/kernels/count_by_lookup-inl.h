// Counts differing bits with byte shuffles, for AVX2, which has no vector population count.
// Included by all_kernels-inl.h.
//
// A step covers one nibble of the patch. The nibbles of two pixels select a 16-byte table, and a
// vector with that nibble of 32 filters indexes it: each byte of the result has a score for one
// pixel in its low half and for the other in its high half. So one shuffle does 256
// multiply-adds, and needs no xor.
//
// A count of 0 to 4 would overflow a half in four steps. But its parity is that of the pixel's
// nibble plus the filter's, so the table holds (count + pixel's parity - filter's parity) / 2,
// which is at most 2. The parities, summed once per pixel and per filter, restore the count.

constexpr hn::ScalableTag<uint8_t> kU8;
constexpr hn::ScalableTag<uint16_t> kU16;
using ByteVector = hn::Vec<decltype(kU8)>;
using Shorts = hn::Vec<decltype(kU16)>;

constexpr size_t kVectorBytes = 32;
constexpr size_t kBlockVectors = kSlabChannels / kVectorBytes;
constexpr size_t kStepsPerWord = 8;
constexpr size_t kStepsPerSum = 6;                       // Fits a half, and divides a 3x3 patch.
constexpr size_t kStepsPerTally = 126;                   // Fits a byte.
constexpr size_t kStepsPerTotal = 128 * kStepsPerTally;  // Fits int16_t.

// Indexed by [second pixel's nibble][first pixel's nibble][filter's nibble].
alignas(64) constexpr std::array<uint8_t, 4096> kPairScores = [] {
  constexpr uint8_t kOnes[] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
  std::array<uint8_t, 4096> table = {};
  for (size_t i = 0; i < table.size(); ++i) {
    const size_t filter = i & 15;
    for (const size_t half : {0, 4}) {
      const size_t pixel = i >> (4 + half) & 15;
      const int score = (kOnes[pixel ^ filter] + kOnes[pixel] % 2 - kOnes[filter] % 2) / 2;
      table[i] |= static_cast<uint8_t>(score << half);
    }
  }
  return table;
}();

// How many nibbles have an odd number of ones.
HWY_INLINE int32_t OddNibbles(const uint32_t* words, size_t count) {
  alignas(16) static constexpr uint8_t kIsOdd[] = {0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 1, 0};
  const auto is_odd = [](Words nibbles) LCE_LAMBDA {
    const ByteVector low = hn::And(hn::BitCast(kU8, nibbles), hn::Set(kU8, 15));
    return hn::TableLookupBytes(hn::LoadDup128(kU8, kIsOdd), low);
  };
  Ints odd = hn::Zero(kI32);
  ForEachVector({0, count}, [&](size_t i, auto lanes) LCE_LAMBDA {
    const Words bits = lanes.Load(kU32, words + i);
    const ByteVector both = hn::Add(is_odd(bits), is_odd(hn::ShiftRight<4>(bits)));
    odd = hn::Add(odd, hn::BitCast(kI32, hn::SumsOf8(both)));
  });
  const hn::Half<decltype(kI32)> half;
  const auto pairs = hn::Add(hn::LowerHalf(half, odd), hn::UpperHalf(half, odd));
  return hn::GetLane(pairs) + hn::ExtractLane(pairs, 2);
}

constexpr size_t StepCount(size_t patch_words) {
  return RoundUp(patch_words * kStepsPerWord, kStepsPerSum);
}

// A block has twice each filter's odd nibbles, then [step][channel] with a nibble in each byte.
// Steps take the first nibble of every half word, then the second, and so on.
constexpr size_t kBlockHeaderBytes = kSlabChannels * sizeof(int32_t);
size_t FilterBlockBytes(size_t patch_words) {
  return kBlockHeaderBytes + StepCount(patch_words) * kSlabChannels;
}

void PackFilterBlock(const uint32_t* filters, size_t count, size_t patch_words, uint8_t* block) {
  uint8_t* const end = block + FilterBlockBytes(patch_words);
  for (size_t channel = 0; channel < count; ++channel) {
    reinterpret_cast<int32_t*>(block)[channel] =
        2 * OddNibbles(filters + channel * patch_words, patch_words);
  }
  block += kBlockHeaderBytes;
  for (size_t half_word = 0; half_word < 2 * patch_words; ++half_word) {
    uint16_t column[kSlabChannels] = {};
    for (size_t channel = 0; channel < count; ++channel) {
      // Totals are widened by taking even and odd lanes apart, twice. This order undoes that.
      const size_t byte =
          (channel & 32) | (channel & 7) << 2 | (channel & 8) >> 2 | (channel & 16) >> 4;
      const uint32_t word = filters[channel * patch_words + half_word / 2];
      column[byte] = static_cast<uint16_t>(word >> half_word % 2 * 16);
    }
    for (size_t nibble = 0; nibble < 4; ++nibble) {
      uint8_t* step = block + (nibble * 2 * patch_words + half_word) * kSlabChannels;
      for (const uint16_t bits : column) *step++ = (bits >> 4 * nibble) & 15;
    }
  }
  block += patch_words * kStepsPerWord * kSlabChannels;
  // An index with its top bit set shuffles to 0, so the steps that round up count nothing.
  std::memset(block, 0x80, end - block);
}

// A quad has twice each pixel's odd nibbles, then [pair][step] with offsets into kPairScores.
constexpr size_t kQuadHeaderBytes = kVectorBytes;
constexpr size_t PairStride(size_t patch_words) {
  return RoundUp(patch_words * kStepsPerWord, 16) + 16;
}
constexpr size_t EncodedQuadBytes(size_t patch_words) {
  return kQuadHeaderBytes + kQuad / 2 * PairStride(patch_words) * sizeof(uint16_t);
}

// Reads up to 32 bytes past each patch.
HWY_INLINE void EncodeQuad(const uint32_t* patches, size_t patch_words, void* quad) {
  const size_t stride = PairStride(patch_words);
  for (size_t pixel = 0; pixel < kQuad; ++pixel) {
    static_cast<int32_t*>(quad)[pixel] = 2 * OddNibbles(patches + pixel * patch_words, patch_words);
  }
  const size_t half_words = 2 * patch_words;
  const Shorts low_nibbles = hn::Set(kU16, 0x0f0f);
  const Shorts offset_bits = hn::Set(kU16, 0x0ff0);
  for (size_t pair = 0; pair < kQuad / 2; ++pair) {
    const auto* first = reinterpret_cast<const uint8_t*>(patches + 2 * pair * patch_words);
    const uint8_t* second = first + patch_words * sizeof(uint32_t);
    uint16_t* offsets = static_cast<uint16_t*>(quad) + kQuadHeaderBytes / 2 + pair * stride;
    // Backwards, so that what the last, ragged stores spill into the next nibble's run is replaced.
    for (size_t at = RoundUp(half_words, 16); at > 0;) {
      at -= 16;
      const Shorts a = hn::BitCast(kU16, hn::LoadU(kU8, first + 2 * at));
      const Shorts b = hn::BitCast(kU16, hn::LoadU(kU8, second + 2 * at));
      const Shorts even =
          hn::Or(hn::And(low_nibbles, a), hn::AndNot(low_nibbles, hn::ShiftLeft<4>(b)));
      const Shorts odd =
          hn::Or(hn::And(low_nibbles, hn::ShiftRight<4>(a)), hn::AndNot(low_nibbles, b));
      const Shorts tables[] = {hn::ShiftLeft<4>(even), hn::ShiftLeft<4>(odd),
                               hn::ShiftRight<4>(even), hn::ShiftRight<4>(odd)};
      LCE_UNROLL for (size_t nibble = 0; nibble < 4; ++nibble) {
        hn::StoreU(hn::And(tables[nibble], offset_bits), kU16, offsets + nibble * half_words + at);
      }
    }
    std::fill_n(offsets + 4 * half_words, kStepsPerSum, 0);  // For the steps that round up.
  }
}

// Sums of both halves of each byte, kept without ever masking. With L and H the wanted sums,
// `plain` holds L + 16 H. `shifted` holds H in odd bytes, and in even bytes H + 16 times the odd
// neighbour's L. All wrap at 256, but L and H are below that, so they can be peeled off in turn.
struct Tally {
  ByteVector plain;
  ByteVector shifted;

  HWY_INLINE void Add(ByteVector scores) {
    plain = hn::Add(plain, scores);
    shifted = hn::Add(shifted, hn::BitCast(kU8, hn::ShiftRight<4>(hn::BitCast(kU16, scores))));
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
  const uint8_t* filters = block + kBlockHeaderBytes + steps.begin * kSlabChannels;
  for (size_t step = steps.begin; step < steps.end; step += kStepsPerSum) {
    ByteVector sums[kPairs][kBlockVectors];
    LCE_UNROLL for (size_t i = 0; i < kStepsPerSum; ++i) {
      ByteVector tables[kPairs];
      LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
        tables[pair] =
            hn::LoadDup128(kU8, kPairScores.data() + offsets[pair * pair_stride + step + i]);
      }
      LCE_UNROLL for (size_t v = 0; v < kBlockVectors; ++v) {
        ByteVector nibbles = hn::Load(kU8, filters + i * kSlabChannels + v * kVectorBytes);
        Pin(nibbles);
        LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
          const ByteVector scores = hn::TableLookupBytesOr0(tables[pair], nibbles);
          sums[pair][v] = i == 0 ? scores : hn::Add(sums[pair][v], scores);
          Pin(sums[pair][v]);
        }
      }
    }
    LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
      LCE_UNROLL for (size_t v = 0; v < kBlockVectors; ++v) tallies[pair][v].Add(sums[pair][v]);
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
HWY_NOINLINE void CountPairs(const void* quad, size_t patch_words, const uint8_t* block,
                             int32_t* distances) {
  const hn::RebindToSigned<decltype(kU16)> i16;
  const uint16_t* offsets = static_cast<const uint16_t*>(quad) + kQuadHeaderBytes / 2;
  const auto* filter_parities = reinterpret_cast<const int32_t*>(block);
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
      int32_t* to = distances + pixel * kDistanceStride;
      const int32_t* so_far = begin == 0 ? filter_parities : to;
      const Ints parities =
          hn::Set(kI32, begin == 0 ? static_cast<const int32_t*>(quad)[pixel] : 0);
      LCE_UNROLL for (size_t lane = 0; lane < kSlabChannels; lane += kLanes) {
        // Four times the even scores, then the odd ones.
        const auto factors = hn::BitCast(i16, hn::Set(kI32, 4 << lane % 16 * 2));
        const auto scores = hn::BitCast(i16, hn::Load(kU16, totals[pixel] + lane / 16 * 16));
        const Ints quadrupled = hn::WidenMulPairwiseAdd(kI32, scores, factors);
        const Ints rest = hn::Sub(hn::LoadU(kI32, so_far + lane), parities);
        hn::StoreU(hn::Add(quadrupled, rest), kI32, to + lane);
      }
    }
  }
}

// Writes the distances of a quad's pixels to a block's filters, as [kQuad][kDistanceStride].
HWY_INLINE void CountQuad(const uint32_t* /*patches*/, const void* encoded, size_t pixels,
                          size_t patch_words, const uint8_t* block, int32_t* distances) {
  (pixels > 2 ? CountPairs<2> : CountPairs<1>)(encoded, patch_words, block, distances);
}
