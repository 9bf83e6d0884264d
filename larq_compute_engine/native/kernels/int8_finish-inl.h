// Turns a binary convolution's distances into int8, a vector of bytes at a time. Included by
// binary_finish-inl.h.

enum class Residual { kNone, kFixedPoint, kFloat };

template <Residual kResidual>
HWY_NOINLINE void FinishInt8Pixels(const BinaryConvArgs& args, Range pixels, size_t slab,
                                   const int32_t* distances) {
  constexpr bool kAdds = kResidual != Residual::kNone;
  const size_t first = slab * kSlabChannels;
  const size_t channels = args.channels;
  const size_t count = std::min(kSlabChannels, channels - first);
  const float* slopes = args.slopes + first;
  const float* intercepts = args.intercepts + first;
  const float* lows = args.lows + first;
  const float* highs = args.highs + first;
  const auto* residuals = static_cast<const int8_t*>(args.residual);
  auto* output = static_cast<int8_t*>(args.output);
  uint32_t* signs = args.signs;
  const Int8Adder adder(args.residual_sum);
  const Codec<int8_t> residual_codec(args.residual_encoding);
  const Floats scale = hn::Set(kF32, args.output_encoding.scale);
  const int32_t zero_point = args.output_encoding.zero_point;
  const Bytes zero = hn::Set(kI8, static_cast<int8_t>(zero_point));

  for (size_t pixel = pixels.begin; pixel < pixels.end; ++pixel, distances += kDistanceStride) {
    const size_t offset = pixel * channels + first;
    uint64_t bits = 0;
    ForEachVector<kByteLanes>({0, count}, [&](size_t start, auto lanes) LCE_LAMBDA {
      [[maybe_unused]] const int8_t* residual = nullptr;
      [[maybe_unused]] int8_t copy[kByteLanes];
      if constexpr (kAdds) residual = lanes.Padded(kI8, residuals + offset + start, copy);
      Bytes stored = SaturateToBytes([&](size_t lane) LCE_LAMBDA {
        const auto at = [&](const float* from)
                            LCE_LAMBDA { return hn::Load(kF32, from + start + lane); };
        const Floats distance = hn::ConvertTo(kF32, hn::Load(kI32, distances + start + lane));
        // Not fused, so that every path rounds alike.
        const Floats mapped = hn::Add(hn::Mul(distance, at(slopes)), at(intercepts));
        const Floats value = hn::Min(hn::Max(mapped, at(lows)), at(highs));
        if constexpr (kResidual == Residual::kFloat) {
          const Floats sum = hn::Add(value, residual_codec.Load(Whole(), residual + lane));
          return RoundHalfAway(Divide(sum, scale), zero_point);
        } else if constexpr (kResidual == Residual::kFixedPoint) {
          return adder.Add(RoundHalfAway(value), LoadBytes(Whole(), residual + lane));
        } else {
          return RoundHalfAway(value);
        }
      });
      if constexpr (kAdds) stored = adder.Activate(stored);
      if (output != nullptr) lanes.Store(stored, kI8, output + offset + start);
      bits |= hn::BitsFromMask(kI8, hn::Lt(stored, zero)) << start;
    });
    if (signs != nullptr) {
      StoreBits(bits, count, signs + pixel * PackedWords(channels) + first / kBitsPerWord);
    }
  }
}

auto ChooseInt8Finish(const BinaryConvArgs& args) {
  if (args.residual == nullptr) return &FinishInt8Pixels<Residual::kNone>;
  return args.adds_in_float ? &FinishInt8Pixels<Residual::kFloat>
                            : &FinishInt8Pixels<Residual::kFixedPoint>;
}
