// The dot products of a depthwise low-bit layer. Its channels share no word that could be counted,
// so it unpacks each input row once, and multiplies 16-bit integers. Included by counting-inl.h.

// One slab of the input rows that the window last read, in scratch space.
class UnpackedRows {
 public:
  static uint64_t ScratchBytes(const Window& window) {
    return Slots(window) * (uint64_t{RowSize(window)} * sizeof(int16_t) + sizeof(size_t));
  }

  UnpackedRows(const LowBitConvArgs& args, size_t slab, void* scratch)
      : args_(args),
        slab_(slab),
        slots_(Slots(args.window)),
        row_size_(RowSize(args.window)),
        values_(static_cast<int16_t*>(scratch)),
        sources_(reinterpret_cast<size_t*>(values_ + slots_ * row_size_)) {
    std::fill_n(sources_, slots_, SIZE_MAX);
  }

  // For some pixels of the cursor's row.
  HWY_NOINLINE void Multiply(WindowCursor cursor, size_t pixels, int32_t* dots) {
    const Window window = args_.window;  // A copy that the stores below cannot alias.
    const Span row = cursor.row();
    const size_t top = cursor.InputOffset() - cursor.column().first_input * window.pixel_step;
    const size_t first_slot = top / window.tap_y_step % slots_;
    for (size_t y = 0; y < row.taps; ++y) {
      Unpack(top + y * window.tap_y_step, (first_slot + y) % slots_);
    }
    const int16_t* filter = reinterpret_cast<const int16_t*>(args_.bits.filters) +
                            (slab_ * window.taps_y + row.first_tap) * window.taps_x * kSlabChannels;
    const int32_t* offsets = args_.bits.offsets + slab_ * kSlabChannels;
    const size_t tap_step = window.tap_x_step / window.pixel_step * kSlabChannels;
    const bool is_3x3 = row.taps == 3 && window.taps_x == 3;
    const int16_t* rows[3];
    for (size_t y = 0; y < 3; ++y) rows[y] = values_ + (first_slot + y) % slots_ * row_size_;
    const Span* column = &cursor.column();
    for (const Span* end = column + pixels; column < end; ++column, dots += kDistanceStride) {
      Sums sums(offsets, dots);
      if (is_3x3 && column->taps == 3) {
        const size_t start = column->first_input * kSlabChannels;
        LCE_UNROLL for (size_t tap = 0; tap < 9; ++tap) {
          sums.Add(rows[tap / 3] + start + tap % 3 * tap_step, filter + tap * kSlabChannels);
        }
        sums.Flush();
        continue;
      }
      for (size_t y = 0, slot = first_slot; y < row.taps;
           ++y, slot = slot + 1 < slots_ ? slot + 1 : 0) {
        const int16_t* values = values_ + slot * row_size_ + column->first_input * kSlabChannels;
        const int16_t* weights = filter + (y * window.taps_x + column->first_tap) * kSlabChannels;
        _Pragma("GCC unroll 1") for (size_t x = 0; x < column->taps; ++x) {
          sums.Add(values + x * tap_step, weights + x * kSlabChannels);
        }
      }
      sums.Flush();
    }
  }

 private:
  using Tag = hn::ScalableTag<int16_t>;
  static constexpr size_t kShortLanes = hn::MaxLanes(Tag());
  static constexpr size_t kVectors = kSlabChannels / kShortLanes;

  // A pixel's sums. They move to `dots` before they can overflow.
  class Sums {
   public:
    HWY_INLINE Sums(const int32_t* offsets, int32_t* dots) : so_far_(offsets), dots_(dots) {
      LCE_UNROLL for (auto& sum : sums_) sum = hn::Zero(Tag());
    }

    HWY_INLINE void Add(const int16_t* values, const int16_t* weights) {
      if (HWY_UNLIKELY(taps_ == kMostTaps)) Flush();
      ++taps_;
      LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        sums_[v] = hn::MulAdd(hn::Load(Tag(), values + v * kShortLanes),
                              hn::Load(Tag(), weights + v * kShortLanes), sums_[v]);
      }
    }

    HWY_INLINE void Flush() {
      constexpr hn::Rebind<int16_t, decltype(kI32)> narrow;
      alignas(64) int16_t shorts[kSlabChannels];
      LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        hn::Store(sums_[v], Tag(), shorts + v * kShortLanes);
        sums_[v] = hn::Zero(Tag());
      }
      LCE_UNROLL for (size_t i = 0; i < kSlabChannels; i += kLanes) {
        const Ints sum = hn::PromoteTo(kI32, hn::Load(narrow, shorts + i));
        hn::Store(hn::Add(hn::Load(kI32, so_far_ + i), sum), kI32, dots_ + i);
      }
      so_far_ = dots_;
      taps_ = 0;
    }

   private:
    static constexpr size_t kMostTaps = INT16_MAX / (2 * (kMaxLevels - 1) * (kMaxLevels - 1));

    hn::Vec<Tag> sums_[kVectors];
    size_t taps_ = 0;
    const int32_t* so_far_;
    int32_t* dots_;
  };

  static size_t Slots(const Window& window) {
    return std::min(window.taps_y, window.image_step / window.row_step);
  }
  static size_t RowSize(const Window& window) {
    return window.row_step / window.pixel_step * kSlabChannels;
  }

  // `source` is where the row starts in the input.
  HWY_INLINE void Unpack(size_t source, size_t slot) {
    if (sources_[slot] == source) return;
    sources_[slot] = source;
    const BitPlaneArgs bits = args_.bits;  // A copy that the stores below cannot alias.
    const size_t first_word = slab_ * kSlabChannels / kBitsPerWord;
    const size_t second_word = first_word + 1 < bits.plane_words ? 1 : 0;
    const uint32_t* words = args_.input + source + first_word;
    int16_t* to = values_ + slot * row_size_;
    for (const int16_t* end = to + row_size_; to < end; to += kSlabChannels) {
      hn::Vec<Tag> values[kVectors];
      LCE_UNROLL for (auto& value : values) value = hn::Set(Tag(), bits.top_value);
      _Pragma("GCC unroll 1") for (size_t p = 0; p < bits.input.count; ++p) {
        const uint64_t plane = words[0] | uint64_t{words[second_word]} << kBitsPerWord;
        const auto fall = hn::Set(Tag(), static_cast<int16_t>(2 * bits.input.weights[p]));
        LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
          const uint64_t part = plane >> v * kShortLanes;
          const auto set = hn::LoadMaskBits(Tag(), reinterpret_cast<const uint8_t*>(&part));
          values[v] = hn::Sub(values[v], hn::IfThenElseZero(set, fall));
        }
        words += bits.plane_words;
      }
      LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        hn::Store(values[v], Tag(), to + v * kShortLanes);
      }
    }
  }

  const LowBitConvArgs& args_;
  const size_t slab_;
  const size_t slots_;
  const size_t row_size_;
  int16_t* const values_;
  size_t* const sources_;
};
