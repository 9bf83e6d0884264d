// Counts differing bits with byte shuffles, for x86 without a vector population count.
// Included by counting-inl.h.
//
// A step covers one nibble of the patch. The nibbles of two pixels select a 16-byte table, and a
// vector with that nibble of each filter indexes it: each byte of the result has a score for one
// pixel in its low half and for the other in its high half. So a shuffle does eight
// multiply-adds in each byte, and needs no xor.
//
// A count of 0 to 4 would overflow a half in four steps. But its parity is that of the pixel's
// nibble plus the filter's, so the table holds (count + pixel's parity - filter's parity) / 2,
// which is at most 2. The parities, summed once per pixel and per filter, restore the count.

constexpr hn::ScalableTag<uint8_t> kU8;
constexpr hn::ScalableTag<uint16_t> kU16;
using ByteVector = hn::Vec<decltype(kU8)>;
using Shorts = hn::Vec<decltype(kU16)>;

constexpr size_t kVectorBytes = kByteLanes;
constexpr size_t kBlockVectors = kSlabChannels / kVectorBytes;
constexpr size_t kTilePairs = 4 / kBlockVectors;
constexpr size_t kStepsPerWord = 8;
constexpr size_t kStepsPerSum = 6;        // Fits a half, and divides a row of three taps.
constexpr size_t kStepsPerTally = 126;    // Fits a byte.
constexpr size_t kTalliesPerTotal = 128;  // Fits int16_t.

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

// How many of each byte's nibbles have an odd number of ones.
HWY_INLINE ByteVector OddNibblesOfBytes(Words bits) {
  alignas(16) static constexpr uint8_t kIsOdd[] = {0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 1, 0};
  const auto is_odd = [](Words nibbles) LCE_LAMBDA {
    const ByteVector low = hn::And(hn::BitCast(kU8, nibbles), hn::Set(kU8, 15));
    return hn::TableLookupBytes(hn::LoadDup128(kU8, kIsOdd), low);
  };
  return hn::Add(is_odd(bits), is_odd(hn::ShiftRight<4>(bits)));
}

HWY_INLINE int32_t OddNibbles(const uint32_t* words, size_t count) {
  Ints odd = hn::Zero(kI32);
  ForEachVector({0, count}, [&](size_t i, auto lanes) LCE_LAMBDA {
    const ByteVector of_bytes = OddNibblesOfBytes(lanes.Load(kU32, words + i));
    odd = hn::Add(odd, hn::BitCast(kI32, hn::SumsOf8(of_bytes)));
  });
  return hn::ReduceSum(kI32, odd);
}

constexpr size_t StepCount(size_t patch_words) {
  return RoundUp(patch_words * kStepsPerWord, kStepsPerSum);
}

// A block has twice each filter's odd nibbles, then [step][channel] with a nibble in each byte.
constexpr size_t kBlockHeaderBytes = kSlabChannels * sizeof(int32_t);
size_t FilterBlockBytes(const BinaryConvArgs& args) {
  return kBlockHeaderBytes + StepCount(args.patch_words) * kSlabChannels;
}

void PackFilterBlock(const BinaryConvArgs& args, const uint32_t* filters, size_t count,
                     uint8_t* block) {
  const size_t patch_words = args.patch_words;
  uint8_t* const end = block + FilterBlockBytes(args);
  for (size_t channel = 0; channel < count; ++channel) {
    reinterpret_cast<int32_t*>(block)[channel] =
        2 * OddNibbles(filters + channel * patch_words, patch_words);
  }
  block += kBlockHeaderBytes;
  for (size_t half_word = 0; half_word < 2 * patch_words; ++half_word) {
    uint16_t column[kSlabChannels] = {};
    for (size_t channel = 0; channel < count; ++channel) {
      // Totals are widened by taking even and odd lanes apart, twice. This order undoes that.
      const size_t byte = (channel & kVectorBytes) + channel % kLanes * 4 +
                          channel / kLanes % 2 * 2 + channel / (2 * kLanes) % 2;
      const uint32_t word = filters[channel * patch_words + half_word / 2];
      column[byte] = static_cast<uint16_t>(word >> half_word % 2 * 16);
    }
    for (size_t nibble = 0; nibble < 4; ++nibble) {
      uint8_t* step = block + (4 * half_word + nibble) * kSlabChannels;
      for (const uint16_t bits : column) *step++ = (bits >> 4 * nibble) & 15;
    }
  }
  block += patch_words * kStepsPerWord * kSlabChannels;
  // An index with its top bit set shuffles to 0, so the steps that round up count nothing.
  std::memset(block, 0x80, end - block);
}

// Steps are stored as offsets into kPairScores, in units that an x86 address can scale.
constexpr size_t kOffsetUnit = 8;

// Writes the steps of two pixels. It takes words two at a time, and so may read and encode one
// more.
HWY_INLINE void EncodeWords(const uint32_t* first, const uint32_t* second, size_t words,
                            uint16_t* offsets) {
  constexpr hn::FixedTag<uint8_t, 32> u8;
  constexpr hn::FixedTag<int8_t, 32> i8;
  constexpr hn::FixedTag<uint16_t, 16> u16;
  constexpr hn::FixedTag<int16_t, 16> i16;
  constexpr hn::FixedTag<uint64_t, 4> u64;
  // Each 16-bit lane takes one byte of either pixel, and each byte goes to two lanes.
  alignas(32) static constexpr uint8_t kSpread[] = {0,  8,  0,  8,  1,  9,  1,  9,  2,  10, 2,
                                                    10, 3,  11, 3,  11, 4,  12, 4,  12, 5,  13,
                                                    5,  13, 6,  14, 6,  14, 7,  15, 7,  15};
  const auto factors = hn::BitCast(i8, hn::Set(u16, 16 / kOffsetUnit | 256 / kOffsetUnit << 8));
  const auto broadcast = [&](const uint32_t* from) LCE_LAMBDA {
    uint64_t bits;
    std::memcpy(&bits, from, sizeof(bits));
    return hn::Set(u64, bits);
  };
  for (size_t i = 0; i < words; i += 2) {
    const auto both = hn::BitCast(u8, hn::OddEven(broadcast(second + i), broadcast(first + i)));
    const auto bytes = hn::BitCast(u16, hn::TableLookupBytes(both, hn::Load(u8, kSpread)));
    const auto nibbles =
        hn::And(hn::OddEven(hn::ShiftRight<4>(bytes), bytes), hn::Set(u16, 0x0f0f));
    const auto steps = hn::SatWidenMulPairwiseAdd(i16, hn::BitCast(u8, nibbles), factors);
    hn::StoreU(hn::BitCast(u16, steps), u16, offsets + i * kStepsPerWord);
  }
}

// A quad has twice each pixel's odd nibbles, then [pair][step].
constexpr size_t kQuadHeaderBytes = 32;
constexpr size_t PairStride(size_t patch_words) {
  return RoundUp(patch_words + 1, 2) * kStepsPerWord;
}
constexpr size_t EncodedQuadBytes(size_t patch_words) {
  return kQuadHeaderBytes + kQuad / 2 * PairStride(patch_words) * sizeof(uint16_t);
}

// Reads up to two words past each patch, for the steps that round up.
HWY_INLINE void EncodeQuad(const uint32_t* patches, size_t patch_words, void* quad) {
  for (size_t pixel = 0; pixel < kQuad; ++pixel) {
    static_cast<int32_t*>(quad)[pixel] = 2 * OddNibbles(patches + pixel * patch_words, patch_words);
  }
  for (size_t pair = 0; pair < kQuad / 2; ++pair) {
    const uint32_t* first = patches + 2 * pair * patch_words;
    EncodeWords(
        first, first + patch_words, CeilDiv(StepCount(patch_words), kStepsPerWord),
        static_cast<uint16_t*>(quad) + kQuadHeaderBytes / 2 + pair * PairStride(patch_words));
  }
}

// GCC would add into another register, and copy the sum back.
HWY_INLINE void AddInPlace(ByteVector& sum, ByteVector term) {
  auto raw = sum.raw;
  __asm__ volatile("vpaddb %1, %0, %0" : "+v"(raw) : "v"(term.raw));
  sum.raw = raw;
}

// Sums of both halves of each byte, kept without ever masking. With L and H the wanted sums,
// `plain` holds L + 16 H. `shifted` holds H in odd bytes, and in even bytes H + 16 times the odd
// neighbour's L. All wrap at 256, but L and H are below that, so they can be peeled off in turn.
struct Tally {
  ByteVector plain;
  ByteVector shifted;

  HWY_INLINE void Add(ByteVector scores) {
    AddInPlace(plain, scores);
    AddInPlace(shifted, hn::BitCast(kU8, hn::ShiftRight<4>(hn::BitCast(kU16, scores))));
  }

  // Each pointer is a pixel's channels for this vector.
  template <bool kFirst>
  HWY_INLINE void AddTo(uint16_t* first, uint16_t* second) const {
    const Shorts s = hn::BitCast(kU16, shifted);
    const Shorts low_byte = hn::Set(kU16, 0xff);
    const ByteVector sixteen_highs = hn::ShiftLeft<4>(shifted);
    const Shorts low = hn::BitCast(kU16, hn::Sub(plain, sixteen_highs));
    const Shorts low_odd = hn::ShiftRight<8>(low);
    const auto accumulate = [](Shorts v, uint16_t* total) LCE_LAMBDA {
      hn::Store(kFirst ? v : hn::Add(v, hn::Load(kU16, total)), kU16, total);
    };
    accumulate(hn::And(low, low_byte), first);
    accumulate(low_odd, first + kVectorBytes / 2);
    accumulate(hn::And(hn::Sub(s, hn::ShiftLeft<4>(low_odd)), low_byte), second);
    accumulate(hn::ShiftRight<8>(s), second + kVectorBytes / 2);
  }
};

constexpr bool kCounterFinishes = false;

// The encoded patches of two pixels.
struct Pair {
  const uint16_t* offsets;
  int32_t parities[2];  // Twice each pixel's odd nibbles.
};

// The steps of a patch, or of a part of it, are `count` runs that need not touch.
struct Runs {
  size_t count;
  size_t steps;  // A multiple of kStepsPerSum.
  size_t stride;
};

using Totals = uint16_t[kSlabChannels];

constexpr size_t kStepsAhead = 32;

// Counts at most kStepsPerTally steps, from step `first`. Several pairs also fetch the line that
// lies `ahead` bytes beyond each sum's filters.
template <size_t kPairs, size_t kVectors>
HWY_INLINE void CountSteps(const Pair* pairs, size_t first, Runs runs, const uint8_t* filters,
                           size_t ahead, bool starts, Totals* totals) {
  Tally tallies[kPairs][kVectors];
  LCE_UNROLL for (auto& row : tallies) {
    LCE_UNROLL for (Tally& tally : row) tally = {hn::Zero(kU8), hn::Zero(kU8)};
  }
  const uint16_t* offsets[kPairs];
  LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) offsets[pair] = pairs[pair].offsets;
  do {
    size_t step = first;
    const uint8_t* end = filters + runs.steps * kSlabChannels;
    do {
      ByteVector sums[kPairs][kVectors];
      LCE_UNROLL for (size_t i = 0; i < kStepsPerSum; ++i) {
        ByteVector tables[kPairs];
        LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
          tables[pair] =
              hn::LoadDup128(kU8, kPairScores.data() + offsets[pair][step + i] * kOffsetUnit);
        }
        LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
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
        LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) tallies[pair][v].Add(sums[pair][v]);
      }
      filters += kStepsPerSum * kSlabChannels;
      if constexpr (kPairs == 1) {
        // In a dense layer this pair is the only one, so no other has fetched its filters.
        Prefetch(filters + kStepsAhead * kSlabChannels, kStepsPerSum * kSlabChannels);
      } else {
        __builtin_prefetch(filters + ahead);
      }
      // Scalar instructions take the vectors' ports, so all the pairs are made to share this one.
      __asm__("" : "+r"(step += kStepsPerSum));
    } while (filters != end);
    first += runs.stride;
  } while (--runs.count > 0);

  const auto flush = [&](auto is_first) LCE_LAMBDA {
    LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
      LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        tallies[pair][v].template AddTo<decltype(is_first)::value>(
            totals[2 * pair] + v * kVectorBytes, totals[2 * pair + 1] + v * kVectorBytes);
      }
    }
  };
  starts ? flush(std::true_type()) : flush(std::false_type());
}

// All the pairs take the same few steps, so that those filters stay in the first-level cache, and
// each fetches its share of the filters that follow.
template <size_t kVectors>
HWY_NOINLINE void CountPart(const Pair* pairs, size_t count, size_t first, const Runs& runs,
                            const uint8_t* filters, bool starts, Totals* totals,
                            const Lookahead& lookahead) {
  const size_t steps = runs.count * runs.steps;
  size_t ahead = (steps - kStepsPerSum) * kSlabChannels;
  size_t i = 0;
  const auto count_tiles = [&](auto size) LCE_LAMBDA {
    constexpr size_t kPairs = decltype(size)::value;
    for (; i + kPairs <= count; i += kPairs, ahead += 64) {
      if (starts) lookahead.Fetch<2 * kPairs, kSlabChannels>(2 * i, 1, 0);
      CountSteps<kPairs, kVectors>(pairs + i, first, runs, filters, ahead, starts, totals + 2 * i);
    }
  };
  count_tiles(std::integral_constant<size_t, kTilePairs>());
  if constexpr (kTilePairs > 2) count_tiles(std::integral_constant<size_t, 2>());
  count_tiles(std::integral_constant<size_t, 1>());
}

// Turns totals into distances. Only a patch's first totals come with the parities.
template <bool kFirst, size_t kVectors>
HWY_NOINLINE void WidenTotals(const Pair* pairs, size_t count, const Totals* totals,
                              const uint8_t* block, int32_t* distances) {
  constexpr hn::RebindToSigned<decltype(kU16)> i16;
  for (size_t pixel = 0; pixel < 2 * count; ++pixel, distances += kDistanceStride) {
    const int32_t* so_far = kFirst ? reinterpret_cast<const int32_t*>(block) : distances;
    const Ints parities = hn::Set(kI32, kFirst ? pairs[pixel / 2].parities[pixel % 2] : 0);
    LCE_UNROLL for (size_t lane = 0; lane < kVectors * kVectorBytes; lane += kLanes) {
      // Four times the even scores, then the odd ones.
      const auto factors = hn::BitCast(i16, hn::Set(kI32, 4 << lane / kLanes % 2 * 16));
      const auto scores =
          hn::BitCast(i16, hn::Load(kU16, totals[pixel] + lane - lane % (2 * kLanes)));
      const Ints quadrupled = hn::WidenMulPairwiseAdd(kI32, scores, factors);
      const Ints rest = hn::Sub(hn::LoadU(kI32, so_far + lane), parities);
      hn::StoreU(hn::Add(quadrupled, rest), kI32, distances + lane);
    }
  }
}

template <size_t kVectors>
HWY_NOINLINE void CountVectors(const Pair* pairs, size_t count, Runs runs, const uint8_t* block,
                               int32_t* distances, const Lookahead& lookahead) {
  alignas(64) Totals totals[kBatchPixels];
  const uint8_t* filters = block + kBlockHeaderBytes;
  const size_t whole_runs = std::max<size_t>(1, kStepsPerTally / runs.steps);
  auto widen = WidenTotals<true, kVectors>;
  size_t tallies = 0;
  for (size_t run = 0; run < runs.count; run += whole_runs) {
    for (size_t step = 0; step < runs.steps; step += kStepsPerTally, ++tallies) {
      if (tallies == kTalliesPerTotal) {
        widen(pairs, count, totals, block, distances);
        widen = WidenTotals<false, kVectors>;
        tallies = 0;
      }
      const Runs part = {std::min(whole_runs, runs.count - run),
                         std::min(kStepsPerTally, runs.steps - step), runs.stride};
      CountPart<kVectors>(pairs, count, run * runs.stride + step, part, filters, tallies == 0,
                          totals, lookahead);
      filters += part.count * part.steps * kSlabChannels;
    }
  }
  widen(pairs, count, totals, block, distances);
}

// Writes the distances of a batch's pairs to a block's filters, as [pixel][kDistanceStride]. Lanes
// that have no filter may be left as they were.
HWY_INLINE void CountPairs(const Pair* pairs, size_t count, Runs runs, const FilterBlock& block,
                           int32_t* distances, const Lookahead& lookahead) {
  (block.channels <= kVectorBytes
       ? CountVectors<1>
       : CountVectors<kBlockVectors>)(pairs, count, runs, block.weights, distances, lookahead);
}

// The same for the pixels of neighbouring quads, at most kBatchPixels.
HWY_INLINE void CountBatch(const BinaryConvArgs& args, const void* encoded, size_t /*group_bytes*/,
                           size_t pixels, const FilterBlock& block, const Results& results) {
  const size_t patch_words = args.patch_words;
  Pair pairs[kBatchPixels / 2];
  const size_t count = CeilDiv(pixels, 2);
  for (size_t i = 0; i < count; ++i) {
    const char* quad = static_cast<const char*>(encoded) + i / 2 * EncodedQuadBytes(patch_words);
    const int32_t* parities = reinterpret_cast<const int32_t*>(quad) + i % 2 * 2;
    pairs[i] = {reinterpret_cast<const uint16_t*>(quad + kQuadHeaderBytes) +
                    i % 2 * PairStride(patch_words),
                {parities[0], parities[1]}};
  }
  CountPairs(pairs, count, {1, StepCount(patch_words), 0}, block, results.distances,
             {args, results});
}
