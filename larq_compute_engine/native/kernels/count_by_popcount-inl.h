// Counts differing bits with xor and a population count: one lane for each output channel, and
// each word of a patch broadcast across them. Included by all_kernels-inl.h.

// A block is [word][channel].
size_t FilterBlockBytes(size_t patch_words) {
  return patch_words * kSlabChannels * sizeof(uint32_t);
}

void PackFilterBlock(const uint32_t* filters, size_t count, size_t patch_words, uint8_t* block) {
  auto* words = reinterpret_cast<uint32_t*>(block);
  for (size_t word = 0; word < patch_words; ++word) {
    for (size_t channel = 0; channel < count; ++channel) {
      words[word * kSlabChannels + channel] = filters[channel * patch_words + word];
    }
  }
}

// This counter reads the patches as they were gathered.
constexpr size_t EncodedQuadBytes(size_t /*patch_words*/) { return 0; }
HWY_INLINE void EncodeQuad(const uint32_t* /*patches*/, size_t /*patch_words*/, void* /*quad*/) {}

#if HWY_TARGET == HWY_AVX3_DL || HWY_TARGET == HWY_SCALAR
using Tally = Words;
constexpr size_t kWordsPerTally = SIZE_MAX;
HWY_INLINE Tally AddBits(Tally tally, Words bits) {
  return hn::Add(tally, hn::PopulationCount(bits));
}
HWY_INLINE Words Total(Tally tally) { return tally; }
#else
// Only bytes have a cheap count here, and a byte holds the counts of 31 words.
constexpr hn::Repartition<uint8_t, decltype(kU32)> kU8;
using Tally = hn::Vec<decltype(kU8)>;
constexpr size_t kWordsPerTally = 31;
HWY_INLINE Tally AddBits(Tally tally, Words bits) {
  tally = hn::Add(tally, hn::PopulationCount(hn::BitCast(kU8, bits)));
#if HWY_TARGET_IS_NEON
  // Otherwise Clang starts every xor before any add, and runs out of registers.
  __asm__ volatile("" : "+w"(tally.raw));
#endif
  return tally;
}
HWY_INLINE Words Total(Tally tally) { return hn::SumsOf4(tally); }
#endif

// Four pixels' tallies take half of the vector registers.
constexpr size_t kCountVectors = HWY_TARGET == HWY_AVX3_DL || HWY_ARCH_ARM_A64 ? 4 : 2;

// Writes the distances of a quad's pixels to a block's filters, as [kQuad][kDistanceStride].
HWY_NOINLINE void CountQuad(const uint32_t* patches, const void* /*encoded*/, size_t /*pixels*/,
                            size_t patch_words, const uint8_t* block, int32_t* distances) {
  const auto* filters = reinterpret_cast<const uint32_t*>(block);
  for (size_t lane = 0; lane < kSlabChannels; lane += kCountVectors * kLanes) {
    for (size_t begin = 0, end = 0; begin < patch_words; begin = end) {
      end = begin + std::min(patch_words - begin, kWordsPerTally);
      Tally tallies[kQuad][kCountVectors];
      LCE_UNROLL for (auto& row : tallies) {
        LCE_UNROLL for (Tally& tally : row) tally = hn::Zero(hn::DFromV<Tally>());
      }
      for (size_t word = begin; word < end; ++word) {
        Words weights[kCountVectors];
        LCE_UNROLL for (size_t v = 0; v < kCountVectors; ++v) {
          weights[v] = hn::Load(kU32, filters + word * kSlabChannels + lane + v * kLanes);
        }
        LCE_UNROLL for (size_t p = 0; p < kQuad; ++p) {
          const Words values = hn::Set(kU32, patches[p * patch_words + word]);
          LCE_UNROLL for (size_t v = 0; v < kCountVectors; ++v) {
            tallies[p][v] = AddBits(tallies[p][v], hn::Xor(values, weights[v]));
          }
        }
      }
      LCE_UNROLL for (size_t p = 0; p < kQuad; ++p) {
        LCE_UNROLL for (size_t v = 0; v < kCountVectors; ++v) {
          int32_t* to = distances + p * kDistanceStride + lane + v * kLanes;
          const Ints distance = hn::ShiftLeft<1>(hn::BitCast(kI32, Total(tallies[p][v])));
          hn::StoreU(begin == 0 ? distance : hn::Add(distance, hn::LoadU(kI32, to)), kI32, to);
        }
      }
    }
  }
}
