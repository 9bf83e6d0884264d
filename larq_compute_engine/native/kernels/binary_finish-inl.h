// Turns the distances of a binary convolution into its output. Included by counting-inl.h.

constexpr size_t kSlabVectors = kSlabChannels / kLanes;

#include "kernels/int8_finish-inl.h"

// What the taps outside the image contributed to a slab: all taps' sum, less the rectangle inside.
class PaddingShare {
 public:
  HWY_INLINE PaddingShare(const BinaryConvArgs& args, size_t slab, Span row, Span column)
      : right_(column.taps * kSlabChannels) {
    const size_t row_step = (args.window.taps_x + 1) * kSlabChannels;
    const int32_t* sums = args.tap_sums + slab * SlabStep(args);
    all_ = sums + SlabStep(args) - kSlabChannels;
    top_ = sums + row.first_tap * row_step + column.first_tap * kSlabChannels;
    bottom_ = top_ + row.taps * row_step;
  }

  HWY_INLINE static void Fetch(const BinaryConvArgs& args, size_t slab) {
    Prefetch(args.tap_sums + slab * SlabStep(args), SlabStep(args));
  }

  HWY_INLINE void AddTo(int32_t* distances) const {
    for (size_t i = 0; i < kSlabChannels; i += kLanes) {
      const auto at = [&](const int32_t* from) LCE_LAMBDA { return hn::Load(kI32, from + i); };
      const Ints inside =
          hn::Sub(hn::Sub(at(bottom_ + right_), at(bottom_)), hn::Sub(at(top_ + right_), at(top_)));
      hn::Store(hn::Add(at(distances), hn::Sub(at(all_), inside)), kI32, distances + i);
    }
  }

 private:
  static size_t SlabStep(const BinaryConvArgs& args) {
    return (args.window.taps_y + 1) * (args.window.taps_x + 1) * kSlabChannels;
  }

  size_t right_;
  const int32_t* all_;
  const int32_t* top_;
  const int32_t* bottom_;
};

HWY_NOINLINE void RemovePadding(const BinaryConvArgs& args, WindowCursor& shared_cursor,
                                size_t pixels, size_t slab, int32_t* distances) {
  WindowCursor cursor = shared_cursor;
  for (size_t done = 0; pixels > 0;
       pixels -= done, distances += done * kDistanceStride, cursor.Advance(done)) {
    done = cursor.IsInterior() ? std::min(pixels, cursor.InteriorAhead()) : 1;
    if (!cursor.IsInterior())
      PaddingShare(args, slab, cursor.row(), cursor.column()).AddTo(distances);
  }
  shared_cursor = cursor;
}

// Writes a bit for each lane of test(pixel, vector). A pixel's lanes are a multiple of 16, and all
// together at most 16 vectors.
template <size_t kPixels, size_t kVectors, class Test>
HWY_INLINE void StoreMasks(const Test& test, uint8_t* bytes, size_t pixel_step) {
#if HWY_TARGET_IS_NEON && HWY_ARCH_ARM_A64
  constexpr size_t kShorts = kPixels * kVectors / 4;
  const uint8x16_t places = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
  const auto narrowed = [&](size_t i) LCE_LAMBDA {
    const auto shorts = [&](size_t v) LCE_LAMBDA {
      return vreinterpretq_u16_s32(hn::VecFromMask(kI32, test(v / kVectors, v % kVectors)).raw);
    };
    const auto half = [&](size_t v) LCE_LAMBDA {
      return vreinterpretq_u8_u16(vuzp1q_u16(shorts(v), shorts(v + 1)));
    };
    return i < kShorts ? vandq_u8(vuzp1q_u8(half(4 * i), half(4 * i + 2)), places) : places;
  };
  const uint8x16_t nibbles =
      vpaddq_u8(vpaddq_u8(narrowed(0), narrowed(1)), vpaddq_u8(narrowed(2), narrowed(3)));
  const uint16x8_t bits = vreinterpretq_u16_u8(vpaddq_u8(nibbles, nibbles));
  LCE_UNROLL for (size_t i = 0; i < kShorts; ++i) {
    const uint16_t part = bits[i];
    std::memcpy(bytes + 4 * i / kVectors * pixel_step + 4 * i % kVectors / 2, &part, sizeof part);
  }
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  LCE_UNROLL for (size_t p = 0; p < kPixels; ++p, bytes += pixel_step) {
    LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      // Compilers would join these stores, with instructions on the vectors' own ports.
      auto* to = reinterpret_cast<std::array<uint8_t, 2>*>(bytes) + v;
      __asm__("kmovw %1, %0" : "=m"(*to) : "k"(test(p, v).raw));
    }
  }
#else
  LCE_UNROLL for (size_t p = 0; p < kPixels; ++p, bytes += pixel_step) {
    uint64_t bits = 0;
    LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      bits |= hn::BitsFromMask(kI32, test(p, v)) << v * kLanes;
    }
    std::memcpy(bytes, &bits, kVectors * kLanes / 8);
  }
#endif
}

// Fetches a slab of a batch's residual. Float tensors rarely fit in cache, and counting takes long
// enough to hide the fetch.
class Lookahead {
 public:
  HWY_INLINE Lookahead(const BinaryConvArgs& args, const Results& results)
      : channels_(args.channels) {
    if (!results.has_residual) return;
    start_ = static_cast<const float*>(args.residual) + results.first_pixel * channels_ +
             results.first_channel;
  }

  // `pixel` counts from the batch's first, and `lane` from the slab's.
  template <size_t kPixels, size_t kChannels>
  HWY_INLINE void Fetch(size_t pixel, size_t pixel_step, size_t lane) const {
    if (start_ == nullptr) return;
    const float* from = start_ + pixel * channels_ + lane;
    LCE_UNROLL for (size_t p = 0; p < kPixels; ++p)
        Prefetch(from + p * pixel_step * channels_, kChannels);
  }

 private:
  const float* start_ = nullptr;
  size_t channels_;
};

// Makes floats, their signs or bits from a tile of distances in registers. Each part that a layer
// lacks costs one branch for the whole tile.
class Finisher {
 public:
  HWY_INLINE explicit Finisher(const BinaryConvArgs& args)
      : args_(args),
        has_low_(args.distance_bounds.low != Bounds().low),
        has_high_(args.distance_bounds.high != Bounds().high),
        clamps_sum_(!args.residual_activation.IsIdentity()),
        signs_(args.output_type == Type::kInt32 ? static_cast<uint32_t*>(args.output) : args.signs),
        words_(PackedWords(args.channels)) {}

  template <size_t kPixels, size_t kVectors>
  HWY_INLINE void Finish(const Ints (&distances)[kPixels][kVectors], size_t pixel,
                         size_t pixel_step, size_t channel) const {
    Compute(distances, pixel, pixel_step, channel, Whole(), [&](const auto& test) LCE_LAMBDA {
      StoreMasks<kPixels, kVectors>(
          test, reinterpret_cast<uint8_t*>(signs_ + pixel * words_) + channel / 8,
          pixel_step * words_ * sizeof(uint32_t));
    });
  }

  // For the last channels of a pixel, which do not fill a word.
  HWY_INLINE void FinishRagged(const int32_t* distances, size_t pixel, size_t first) const {
    const size_t count = args_.channels - first;
    uint64_t bits = 0;
    ForEachVector({0, count}, [&](size_t i, auto lanes) LCE_LAMBDA {
      const Ints one[1][1] = {{hn::Load(kI32, distances + i)}};
      Compute(one, pixel, 0, first + i, lanes, [&](const auto& test) LCE_LAMBDA {
        bits |= hn::BitsFromMask(kI32, test(0, 0)) << i;
      });
    });
    if (signs_ != nullptr) StoreBits(bits, count, signs_ + pixel * words_ + first / kBitsPerWord);
  }

 private:
  // If bits are wanted, it ends with pack(test), where test(pixel, vector) gives them as a mask.
  template <size_t kPixels, size_t kVectors, class Lanes, class Pack>
  HWY_INLINE void Compute(const Ints (&distances)[kPixels][kVectors], size_t pixel,
                          size_t pixel_step, size_t channel, Lanes lanes, const Pack& pack) const {
    if (const int32_t* thresholds = args_.thresholds) {
      return pack([&](size_t p, size_t v) LCE_LAMBDA {
        return hn::Gt(distances[p][v], hn::Load(kI32, thresholds + channel + v * kLanes));
      });
    }
    Floats values[kPixels][kVectors];
    const auto change = [&](const auto& function) LCE_LAMBDA {
      LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) {
        LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) values[p][v] = function(p, v);
      }
    };
    change([&](size_t p, size_t v) LCE_LAMBDA { return hn::ConvertTo(kF32, distances[p][v]); });
    if (has_low_) {
      const Floats low = hn::Set(kF32, args_.distance_bounds.low);
      change([&](size_t p, size_t v) LCE_LAMBDA { return hn::Max(values[p][v], low); });
    }
    if (has_high_) {
      const Floats high = hn::Set(kF32, args_.distance_bounds.high);
      change([&](size_t p, size_t v) LCE_LAMBDA { return hn::Min(values[p][v], high); });
    }
    // Not fused, so that every path rounds alike.
    change([&](size_t p, size_t v) LCE_LAMBDA {
      return hn::Add(hn::Mul(values[p][v], hn::Load(kF32, args_.slopes + channel + v * kLanes)),
                     hn::Load(kF32, args_.intercepts + channel + v * kLanes));
    });
    const size_t step = pixel_step * args_.channels;
    if (args_.residual != nullptr) {
      const float* from =
          static_cast<const float*>(args_.residual) + pixel * args_.channels + channel;
      change([&](size_t p, size_t v) LCE_LAMBDA {
        return hn::Add(values[p][v], lanes.Load(kF32, from + p * step + v * kLanes));
      });
    }
    if (clamps_sum_) {
      const Clamp activate(args_.residual_activation);
      change([&](size_t p, size_t v) LCE_LAMBDA { return activate(values[p][v]); });
    }
    if (args_.output != nullptr) {
      float* to = static_cast<float*>(args_.output) + (pixel - args_.first_pixel) * args_.channels +
                  channel;
      LCE_UNROLL for (size_t p = 0; p < kPixels; ++p) {
        LCE_UNROLL for (size_t v = 0; v < kVectors; ++v)
            lanes.Store(values[p][v], kF32, to + p * step + v * kLanes);
      }
    }
    if (signs_ != nullptr)
      pack([&](size_t p, size_t v) LCE_LAMBDA { return IsNegative(values[p][v]); });
  }

  const BinaryConvArgs& args_;
  bool has_low_;
  bool has_high_;
  bool clamps_sum_;
  uint32_t* signs_;
  size_t words_;  // Of a pixel's signs.
};

template <size_t kChannels>
HWY_INLINE void FinishChannels(const Finisher& finisher, const int32_t* distances, size_t pixel,
                               size_t first) {
  constexpr size_t kVectors = std::min<size_t>(kChannels / kLanes, 16);
  for (size_t lane = 0; lane < kChannels; lane += kVectors * kLanes) {
    Ints tile[1][kVectors];
    LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      tile[0][v] = hn::Load(kI32, distances + lane + v * kLanes);
    }
    finisher.Finish(tile, pixel, 0, first + lane);
  }
}

// Turns the distances of `count` pixels that lie `step` apart, in one slab, into floats or bits.
HWY_NOINLINE void FinishPixels(const BinaryConvArgs& shared_args, size_t pixel, size_t step,
                               size_t count, size_t slab, const int32_t* distances) {
  const BinaryConvArgs args = shared_args;  // A copy that the stores below cannot alias.
  const Finisher finisher(args);
  const size_t first = slab * kSlabChannels;
  const size_t channels = args.channels - first;
  const auto for_each_pixel = [&](const auto& finish) LCE_LAMBDA {
    for (size_t i = 0; i < count; ++i) finish(distances + i * kDistanceStride, pixel + i * step);
  };
  if (channels >= kSlabChannels) {
    return for_each_pixel([&](const int32_t* from, size_t to) LCE_LAMBDA {
      FinishChannels<kSlabChannels>(finisher, from, to, first);
    });
  }
  const size_t whole = channels - channels % kBitsPerWord;
  if (whole > 0) {
    for_each_pixel([&](const int32_t* from, size_t to)
                       LCE_LAMBDA { FinishChannels<kBitsPerWord>(finisher, from, to, first); });
  }
  if (whole < channels) {
    for_each_pixel([&](const int32_t* from, size_t to)
                       LCE_LAMBDA { finisher.FinishRagged(from + whole, to, first + whole); });
  }
}
