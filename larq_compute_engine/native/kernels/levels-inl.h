// LceQuantizeLevels. Included by all_kernels-inl.h.

// A bit for each lane where a < b.
HWY_INLINE uint64_t LesserLanes(Floats a, Floats b) {
#if HWY_ARCH_ARM_V7
  // 32-bit NEON takes subnormals for zero, so compare integers that have the same order.
  const auto rank = [](Floats v) LCE_LAMBDA {
    const Ints bits = hn::BitCast(kI32, v);
    const Ints magnitude = hn::And(bits, hn::Set(kI32, INT32_MAX));
    return hn::IfThenElse(hn::Lt(bits, hn::Zero(kI32)), hn::Neg(magnitude), magnitude);
  };
  const Ints low = rank(a);
  const Ints high = rank(b);
  const auto are_numbers = hn::Le(hn::Max(hn::Abs(low), hn::Abs(high)), hn::Set(kI32, 0x7f800000));
  return hn::BitsFromMask(kI32, hn::And(hn::Lt(low, high), are_numbers));
#else
  return hn::BitsFromMask(kF32, hn::Lt(a, b));
#endif
}

// With kSteps of 0, their number is known only at run time.
template <size_t kSteps, bool kAbove>
HWY_NOINLINE void QuantizeRows(const LevelsArgs& shared_args, Range rows) {
  const LevelsArgs args = shared_args;  // A copy that the stores below cannot alias.
  const size_t steps = kSteps > 0 ? kSteps : args.steps;
  constexpr Planes kLevels(kSteps + 1);
  const size_t planes = kSteps > 0 ? kLevels.count : args.planes;
  const size_t words = PackedWords(args.channels);
  for (size_t row = rows.begin; row < rows.end; ++row) {
    uint32_t* output = args.output + row * planes * words;
    const auto quantize = [&](size_t word, size_t count) LCE_LAMBDA {
      const float* input = args.input + row * args.channels + word * kBitsPerWord;
      uint32_t bits[kMaxPlanes] = {};
      _Pragma("GCC unroll 3") for (size_t step = 0; step < steps; ++step) {
        const Floats threshold = hn::Set(kF32, args.thresholds[step]);
        uint32_t passed = 0;
        PackRow({0, count}, &passed, [&](size_t i, auto lanes) LCE_LAMBDA {
          const Floats x = lanes.Load(kF32, input + i);
          return kAbove ? LesserLanes(threshold, x) : LesserLanes(x, threshold);
        });
        const uint32_t toggles = kSteps > 0 ? kLevels.Toggles(step) : args.toggles[step];
        LCE_UNROLL for (size_t p = 0; p < kMaxPlanes; ++p) bits[p] ^= passed & -(toggles >> p & 1);
      }
      for (size_t p = 0; p < planes; ++p) output[p * words + word] = bits[p];
    };
    const size_t whole = args.channels / kBitsPerWord;
    for (size_t word = 0; word < whole; ++word) quantize(word, kBitsPerWord);
    if (whole < words) quantize(whole, args.channels % kBitsPerWord);
  }
}

void QuantizeLevels(const LevelsArgs& args, Range rows) {
  if (!args.above) return QuantizeRows<0, false>(args, rows);
  (args.steps == 2   ? QuantizeRows<2, true>
   : args.steps == 3 ? QuantizeRows<3, true>
                     : QuantizeRows<0, true>)(args, rows);
}
