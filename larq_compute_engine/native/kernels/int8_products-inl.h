// The ways in which CPUs multiply int8. Each has Add(sums, inputs, weights), which adds to every
// lane the products of the values in that lane's two words. Included by all_kernels-inl.h.

// Int8Kernels describes the constants. The plane pairs follow from each way's instruction counts.
template <typename T, int32_t kOffset, size_t kPairs>
struct ProductTraits {
  using Value = T;
  static constexpr int32_t kInputOffset = kOffset;
  static constexpr size_t kRunWords = 1;
  static constexpr size_t kPlanePairs = kPairs;
};
constexpr size_t kNeverQuicker = SIZE_MAX;

#if HWY_ARCH_X86

struct PlainProducts : ProductTraits<int16_t, 0, 12> {
  HWY_INLINE static Ints Add(Ints sums, Ints inputs, Ints weights) {
    constexpr hn::Repartition<int16_t, decltype(kI32)> d;
    return hn::Add(sums,
                   hn::WidenMulPairwiseAdd(kI32, hn::BitCast(d, inputs), hn::BitCast(d, weights)));
  }
};

// In assembly, so that a file that is compiled for AVX2 can hold it. CPUs with AVX-VNNI and with
// AVX-512 encode the same instruction differently.
template <bool kVex>
struct VnniProducts : ProductTraits<int8_t, 128, 6> {
  HWY_INLINE static Ints Add(Ints sums, Ints inputs, Ints weights) {
    if constexpr (kVex) {
      __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(inputs.raw), "x"(weights.raw));
    } else {
      __asm__("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(inputs.raw), "v"(weights.raw));
    }
    return sums;
  }
};

#elif HWY_TARGET_IS_NEON

struct PlainProducts : ProductTraits<int8_t, 0, kNeverQuicker> {
  HWY_INLINE static Ints Add(Ints sums, Ints inputs, Ints weights) {
    // The first halves of the four words, and then their second halves.
    const auto halves = [](Ints words) LCE_LAMBDA {
      const int16x8_t pairs = vreinterpretq_s16_s32(words.raw);
      const int16x4x2_t sorted = vuzp_s16(vget_low_s16(pairs), vget_high_s16(pairs));
      return vreinterpretq_s8_s16(vcombine_s16(sorted.val[0], sorted.val[1]));
    };
    const int8x16_t a = halves(inputs);
    const int8x16_t b = halves(weights);
    sums.raw = vpadalq_s16(sums.raw, vmull_s8(vget_low_s8(a), vget_low_s8(b)));
    sums.raw = vpadalq_s16(sums.raw, vmull_s8(vget_high_s8(a), vget_high_s8(b)));
    return sums;
  }
};

#if HWY_ARCH_ARM_A64
// In assembly, so that a file that is compiled for every AArch64 can hold these. Clang 14 has no
// directive that allows them there, so they are encoded from the numbers of their registers.
#define LCE_ARM_INSTRUCTION(code)                                                                  \
  ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
  ".set .Llce_v\\n, \\n\n.endr\n"                                                                  \
  ".inst " #code " + .Llce_%0 + (.Llce_%1 << 5) + (.Llce_%2 << 16)"

struct ArmDotProducts : ProductTraits<int8_t, 0, 6> {
  HWY_INLINE static Ints Add(Ints sums, Ints inputs, Ints weights) {
    __asm__(
#ifdef __ARM_FEATURE_DOTPROD
        "sdot %0.4s, %1.16b, %2.16b"
#else
        LCE_ARM_INSTRUCTION(0x4e809400)
#endif
        : "+w"(sums.raw)
        : "w"(inputs.raw), "w"(weights.raw));
    return sums;
  }
};

#ifdef __linux__  // Apple's CPUs gain nothing from it.
// `smmla`, of i8mm. Each operand has two runs of eight values, and the sums are of each with each.
struct ArmMatrixProducts : ProductTraits<int8_t, 0, 6> {
  static constexpr size_t kRunWords = 2;

  HWY_INLINE static Ints Add(Ints sums, Ints inputs, Ints weights) {
    __asm__(LCE_ARM_INSTRUCTION(0x4e80a400) : "+w"(sums.raw) : "w"(inputs.raw), "w"(weights.raw));
    return sums;
  }
};
#endif
#endif

#else

struct PlainProducts : ProductTraits<int8_t, 0, kNeverQuicker> {
  HWY_INLINE static Ints Add(Ints sums, Ints inputs, Ints weights) {
    int32_t sum = 0;
    LCE_UNROLL for (int shift = 0; shift < 32; shift += 8) {
      sum += static_cast<int8_t>(hn::GetLane(inputs) >> shift) *
             static_cast<int8_t>(hn::GetLane(weights) >> shift);
    }
    return hn::Add(sums, hn::Set(kI32, sum));
  }
};

#endif

template <class Products>
constexpr size_t kWordValues = sizeof(int32_t) / sizeof(typename Products::Value);

template <class Products>
constexpr hn::ScalableTag<typename Products::Value> kValues;

// A vector of input values, as the products take them.
template <class Products, class Lanes>
HWY_INLINE auto LoadValues(Lanes lanes, const int8_t* from) {
  constexpr auto d = kValues<Products>;
  if constexpr (kWordValues<Products> == 2) {
    return hn::PromoteTo(d, lanes.Load(hn::Rebind<int8_t, decltype(d)>(), from));
  } else {
    return hn::Xor(lanes.Load(d, from), hn::Set(d, static_cast<int8_t>(Products::kInputOffset)));
  }
}

// From a tile of sums to the first `channels` stored values of each of its first `rows` rows.
template <size_t kRows, size_t kVectors>
HWY_INLINE void Requantize(const Ints (&sums)[kRows][kVectors], const int32_t* scales,
                           const Codec<int8_t>& codec, size_t rows, size_t channels, int8_t* output,
                           size_t output_step) {
  constexpr size_t kWidth = kVectors * kLanes;
  alignas(64) int8_t bytes[RoundUp(kRows * kWidth, kByteLanes)];
  LCE_UNROLL for (size_t start = 0; start < sizeof bytes; start += kByteLanes) {
    const Bytes narrowed = SaturateToBytes([&](size_t lane) LCE_LAMBDA {
      const size_t i = std::min((start + lane) / kLanes, kRows * kVectors - 1);
      const Floats scale = hn::BitCast(kF32, hn::Load(kI32, scales + i % kVectors * kLanes));
      return codec.EncodeSteps(
          hn::Mul(hn::ConvertTo(kF32, sums[i / kVectors][i % kVectors]), scale));
    });
    hn::Store(narrowed, kI8, bytes + start);
  }
  if (rows >= kRows && channels >= kWidth) {
    LCE_UNROLL for (size_t row = 0; row < kRows; ++row) {
      std::memcpy(output + row * output_step, bytes + row * kWidth, kWidth);
    }
    return;
  }
  rows = std::min(rows, kRows);
  _Pragma("GCC unroll 1") for (size_t row = 0; row < rows; ++row) {
    CopyRun<kWidth>(bytes + row * kWidth, std::min(channels, kWidth), output + row * output_step);
  }
}
