// Turns the distances of a binary convolution into its output. Included by counting-inl.h.

constexpr size_t kSlabVectors = kSlabChannels / kLanes;

#include "kernels/int8_finish-inl.h"

// Takes back what the taps outside the image contributed: all taps' sum, less the rectangle inside.
HWY_NOINLINE void RemovePadding(const BinaryConvArgs& args, WindowCursor& shared_cursor,
                                size_t pixels, size_t slab, int32_t* distances) {
  WindowCursor cursor = shared_cursor;
  const size_t row_step = (args.window.taps_x + 1) * kSlabChannels;
  const size_t slab_step = (args.window.taps_y + 1) * row_step;
  const int32_t* sums = args.tap_sums + slab * slab_step;
  const int32_t* all = sums + slab_step - kSlabChannels;
  for (size_t done = 0; pixels > 0;
       pixels -= done, distances += done * kDistanceStride, cursor.Advance(done)) {
    if (cursor.IsInterior()) {
      done = std::min(pixels, cursor.InteriorAhead());
      continue;
    }
    done = 1;
    const int32_t* top =
        sums + cursor.row().first_tap * row_step + cursor.column().first_tap * kSlabChannels;
    const int32_t* bottom = top + cursor.row().taps * row_step;
    const size_t right = cursor.column().taps * kSlabChannels;
    for (size_t i = 0; i < kSlabChannels; i += kLanes) {
      const auto at = [&](const int32_t* from) LCE_LAMBDA { return hn::Load(kI32, from + i); };
      const Ints inside =
          hn::Sub(hn::Sub(at(bottom + right), at(bottom)), hn::Sub(at(top + right), at(top)));
      hn::Store(hn::Add(at(distances), hn::Sub(at(all), inside)), kI32, distances + i);
    }
  }
  shared_cursor = cursor;
}

// Writes a bit for each lane of a slab's masks, as two words.
HWY_INLINE void StoreSlabBits(const Mask (&masks)[kSlabVectors], uint32_t* words) {
#if HWY_TARGET <= HWY_AVX3 && HWY_ARCH_X86
  LCE_UNROLL for (size_t v = 0; v < kSlabVectors; ++v) {
    hn::StoreMaskBits(kI32, masks[v], reinterpret_cast<uint8_t*>(words) + v * kLanes / 8);
  }
#elif HWY_TARGET_IS_NEON && HWY_ARCH_ARM_A64
  const uint8x16_t places = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
  const auto half = [&](size_t v) LCE_LAMBDA {
    const auto shorts = [&](size_t i) LCE_LAMBDA {
      return vreinterpretq_u16_s32(hn::VecFromMask(kI32, masks[i]).raw);
    };
    return vreinterpretq_u8_u16(vuzp1q_u16(shorts(v), shorts(v + 1)));
  };
  const auto bytes = [&](size_t v) LCE_LAMBDA {
    return vandq_u8(vuzp1q_u8(half(v), half(v + 2)), places);
  };
  const uint8x16_t nibbles = vpaddq_u8(vpaddq_u8(bytes(0), bytes(4)), vpaddq_u8(bytes(8), bytes(12)));
  vst1_u32(words, vreinterpret_u32_u8(vget_low_u8(vpaddq_u8(nibbles, nibbles))));
#else
  uint64_t bits = 0;
  LCE_UNROLL for (size_t v = 0; v < kSlabVectors; ++v) {
    bits |= hn::BitsFromMask(kI32, masks[v]) << v * kLanes;
  }
  StoreBits(bits, kSlabChannels, words);
#endif
}

// Calls finish(distances, offset, lane, Whole or Part, masks) for some pixels of one slab, and packs
// the masks that it sets. Each call takes as many vectors as it gets masks.
template <class Finish>
HWY_INLINE void FinishSlab(const BinaryConvArgs& args, Range pixels, size_t slab,
                           const int32_t* distances, uint32_t* signs, const Finish& finish) {
  const size_t first = slab * kSlabChannels;
  const size_t channels = args.channels;
  const size_t count = std::min(kSlabChannels, channels - first);
  uint32_t unwanted[2];
  const size_t sign_step = signs != nullptr ? PackedWords(channels) : 0;
  signs = signs != nullptr ? signs + pixels.begin * sign_step + first / kBitsPerWord : unwanted;
  const size_t end = pixels.end * channels;
  for (size_t offset = pixels.begin * channels + first; offset < end;
       offset += channels, distances += kDistanceStride, signs += sign_step) {
    if (count == kSlabChannels) {
      Mask masks[kSlabVectors];
      finish(distances, offset, first, Whole(), masks);
      StoreSlabBits(masks, signs);
      continue;
    }
    uint64_t bits = 0;
    ForEachVector({0, count}, [&](size_t i, auto lanes) LCE_LAMBDA {
      Mask mask[1];
      finish(distances + i, offset + i, first + i, lanes, mask);
      bits |= hn::BitsFromMask(kI32, mask[0]) << i;
    });
    StoreBits(bits, count, signs);
  }
}

HWY_NOINLINE void FinishBits(const BinaryConvArgs& args, Range pixels, size_t slab,
                             const int32_t* batch) {
  const int32_t* thresholds = args.thresholds;
  FinishSlab(args, pixels, slab, batch, static_cast<uint32_t*>(args.output),
             [&](const int32_t* distances, size_t, size_t lane, auto, auto& masks) LCE_LAMBDA {
               LCE_UNROLL for (size_t v = 0; v < sizeof masks / sizeof(Mask); ++v) {
                 masks[v] = hn::Gt(hn::Load(kI32, distances + v * kLanes),
                                   hn::Load(kI32, thresholds + lane + v * kLanes));
               }
             });
}

// Each part that a layer lacks costs one branch for a whole slab.
HWY_NOINLINE void FinishFloats(const BinaryConvArgs& args, Range pixels, size_t slab,
                               const int32_t* batch) {
  const float* slopes = args.slopes;
  const float* intercepts = args.intercepts;
  const auto* residual = static_cast<const float*>(args.residual);
  auto* output = static_cast<float*>(args.output);
  const size_t skipped = args.first_pixel * args.channels;
  const bool has_low = args.distance_bounds.low != Bounds().low;
  const bool has_high = args.distance_bounds.high != Bounds().high;
  const bool clamps_sum = !args.residual_activation.IsIdentity();
  const Floats low = hn::Set(kF32, args.distance_bounds.low);
  const Floats high = hn::Set(kF32, args.distance_bounds.high);
  const Clamp activate_sum(args.residual_activation);
  const auto finish = [&](const int32_t* distances, size_t offset, size_t lane, auto lanes,
                          auto& masks) LCE_LAMBDA {
    constexpr size_t kVectors = sizeof masks / sizeof(Mask);
    Floats values[kVectors];
    const auto for_each = [&](const auto& change) LCE_LAMBDA {
      LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) change(values[v], v * kLanes);
    };
    for_each([&](Floats& x, size_t i) LCE_LAMBDA { x = hn::ConvertTo(kF32, hn::Load(kI32, distances + i)); });
    if (has_low) for_each([&](Floats& x, size_t) LCE_LAMBDA { x = hn::Max(x, low), Pin(x); });
    if (has_high) for_each([&](Floats& x, size_t) LCE_LAMBDA { x = hn::Min(x, high), Pin(x); });
    // Not fused, so that every path rounds alike.
    for_each([&](Floats& x, size_t i) LCE_LAMBDA {
      x = hn::Add(hn::Mul(x, hn::Load(kF32, slopes + lane + i)), hn::Load(kF32, intercepts + lane + i));
    });
    if (residual != nullptr) {
      for_each([&](Floats& x, size_t i) LCE_LAMBDA { x = hn::Add(x, lanes.Load(kF32, residual + offset + i)); });
    }
    if (clamps_sum) for_each([&](Floats& x, size_t) LCE_LAMBDA { x = activate_sum(x), Pin(x); });
    if (output != nullptr) {
      for_each([&](Floats& x, size_t i) LCE_LAMBDA { lanes.Store(x, kF32, output + (offset - skipped) + i); });
    }
    for_each([&](Floats& x, size_t i) LCE_LAMBDA { masks[i / kLanes] = IsNegative(x); });
  };
  FinishSlab(args, pixels, slab, batch, args.signs, finish);
}

auto ChooseFinish(const BinaryConvArgs& args) {
  if (args.output_type == Type::kInt8) return ChooseInt8Finish(args);
  return args.output_type == Type::kInt32 ? &FinishBits : &FinishFloats;
}
