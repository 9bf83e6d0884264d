// A tile of a binary convolution that gathers no patches, for the counter of count_by_lookup-inl.h.
// Included by counting-inl.h.
//
// Each input pixel is encoded once, as a pair with its neighbour on the right. With a stride of 1,
// the steps of two neighbouring output pixels are then one run in each of the rows that they read.

class EncodedRows {
 public:
  // A pair must not straddle two rows, and shares of pixels start at even ones. Rows of padding
  // take scratch space too, so they must not far outnumber the image's.
  static bool Suits(const BinaryConvArgs& args) {
    const Window& window = args.window;
    return window.taps_x > 1 && window.output_width % 2 == 0 && window.IsDense() &&
           window.stride_step == window.pixel_step && window.stride_y == 1 &&
           ReadsWholeRows(window) && window.taps_y <= window.output_height + kTileRows &&
           window.taps_x * args.group_words * kStepsPerWord % kStepsPerSum == 0;
  }

  static constexpr bool kRemovesPadding = false;

  static uint64_t ScratchBytes(const BinaryConvArgs& args) {
    const uint64_t words = PaddedWords(args);
    return words * sizeof(uint32_t) +
           uint64_t{args.groups} * GroupRows(args) *
               (words * kStepsPerWord * sizeof(uint16_t) + Positions(args) * sizeof(int32_t));
  }

  EncodedRows(const BinaryConvArgs& args, void* scratch)
      : args_(args),
        window_(args.window),
        runs_{window_.taps_y, window_.taps_x * args.group_words * kStepsPerWord,
              PaddedWords(args) * kStepsPerWord},
        padded_(static_cast<uint32_t*>(scratch)),
        offsets_(reinterpret_cast<uint16_t*>(padded_ + PaddedWords(args))),
        parities_(
            reinterpret_cast<int32_t*>(offsets_ + args.groups * GroupRows(args) * runs_.stride)) {}

  // Takes the first of these pixels, and returns those that it took.
  HWY_NOINLINE Range Load(const uint32_t* input, Range pixels, Range groups) {
    const size_t width = window_.output_width;
    first_row_ = pixels.begin / width;
    const size_t y = first_row_ % window_.output_height;
    const size_t rows =
        std::min({kTileRows, window_.output_height - y, CeilDiv(pixels.end, width) - first_row_});
    const uint32_t* image = input + first_row_ / window_.output_height * window_.image_step;
    const size_t top = window_.rows[y].first_input - size_t{window_.rows[y].first_tap};
    for (size_t group = groups.begin; group < groups.end; ++group) {
      const uint32_t* words = image + group * args_.group_step;
      const size_t first = group * GroupRows(args_);
      for (size_t i = 0; i < rows + window_.taps_y - 1; ++i) {
        // Above the image, this wraps around.
        const bool inside = top + i < window_.image_step / window_.row_step;
        EncodeRow(inside ? words + (top + i) * window_.row_step : nullptr, first + i);
      }
      for (size_t row = 0; row < rows; ++row) SumParities(first + row);
    }
    return {pixels.begin, std::min(pixels.end, (first_row_ + rows) * width)};
  }

  HWY_INLINE Range Batch(Range pixels) const { return FirstBatch(pixels); }

  HWY_INLINE void Count(Range batch, const FilterBlock& block, const Results& results) const {
    Pair pairs[kBatchPixels / 2];
    size_t row = block.group * GroupRows(args_) + batch.begin / window_.output_width - first_row_;
    size_t x = batch.begin % window_.output_width;
    for (size_t i = 0; i < batch.size() / 2; ++i) {
      const int32_t* parities = parities_ + row * Positions(args_) + x;
      pairs[i] = {offsets_ + row * runs_.stride + x * args_.group_words * kStepsPerWord,
                  {parities[0], parities[1]}};
      if ((x += 2) == window_.output_width) x = 0, ++row;
    }
    CountPairs(pairs, batch.size() / 2, runs_, block, results.distances, {args_, results});
  }

 private:
  // Enough that few rows are encoded twice, for the tiles above and below.
  static constexpr size_t kTileRows = 14;

  // A phase of a transposed convolution may not.
  static bool ReadsWholeRows(const Window& window) {
    const Span& last = window.columns[window.output_width - 1];
    return window.columns[0].first_input == 0 &&
           (last.first_input + last.taps) * window.pixel_step == window.row_step;
  }
  static size_t GroupRows(const BinaryConvArgs& args) {
    return std::min(kTileRows, args.window.output_height) + args.window.taps_y - 1;
  }
  // Of a padded row, with room for whole vectors.
  static size_t Positions(const BinaryConvArgs& args) {
    return RoundUp(args.window.output_width, kLanes) + args.window.taps_x;
  }
  static size_t PaddedWords(const BinaryConvArgs& args) {
    return RoundUp(Positions(args) * args.group_words + 1, kLanes);
  }

  // A null row is all padding.
  HWY_INLINE void EncodeRow(const uint32_t* input, size_t row) {
    const size_t words = args_.group_words;
    const size_t positions = window_.output_width + window_.taps_x - 1;
    std::fill_n(padded_, PaddedWords(args_), 0);
    uint32_t* inside = padded_ + window_.columns[0].first_tap * words;
    if (input != nullptr && words == window_.pixel_step) {
      std::copy_n(input, window_.row_step, inside);
    } else if (input != nullptr) {
      for (size_t i = 0; i < window_.row_step; i += window_.pixel_step, inside += words) {
        CopyRun<kLongestPiece<uint32_t>>(input + i, words, inside);
      }
    }
    EncodeWords(padded_, padded_ + words, (positions - 1) * words, offsets_ + row * runs_.stride);

    // From here on, each word holds the number of its odd nibbles.
    for (size_t i = 0; i < positions * words; i += kLanes) {
      const ByteVector odd = OddNibblesOfBytes(hn::Load(kU32, padded_ + i));
      hn::Store(hn::SumsOf4(odd), kU32, padded_ + i);
    }
    const uint32_t* odd = padded_;
    int32_t* parities = parities_ + row * Positions(args_);
    for (size_t x = 0; x < positions; ++x) {
      uint64_t sums = words % 2 == 1 ? *odd++ : 0;
      _Pragma("GCC unroll 1") for (size_t left = words / 2; left > 0; --left, odd += 2) {
        uint64_t two;
        std::memcpy(&two, odd, sizeof(two));
        sums += two;
        __asm__ volatile("");  // A pixel has too few words for a vectorized loop to pay.
      }
      parities[x] = static_cast<int32_t>(sums + (sums >> 32));
    }
  }

  // Replaces the odd nibbles of a row's input pixels with twice those of its patches.
  HWY_INLINE void SumParities(size_t row) {
    const size_t stride = Positions(args_);
    int32_t* parities = parities_ + row * stride;
    for (size_t x = 0; x < window_.output_width; x += kLanes) {
      Ints sum = hn::Zero(kI32);
      for (size_t tap_y = 0; tap_y < window_.taps_y; ++tap_y) {
        _Pragma("GCC unroll 1") for (size_t tap_x = 0; tap_x < window_.taps_x; ++tap_x) {
          sum = hn::Add(sum, hn::LoadU(kI32, parities + tap_y * stride + x + tap_x));
        }
      }
      hn::StoreU(hn::Add(sum, sum), kI32, parities + x);
    }
  }

  const BinaryConvArgs& args_;
  const Window& window_;
  const Runs runs_;
  uint32_t* const padded_;
  uint16_t* const offsets_;
  int32_t* const parities_;
  size_t first_row_ = 0;  // Of all the images' output rows.
};
