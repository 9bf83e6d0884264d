// A tile of a binary convolution that gathers no patches, for the counter of
// count_by_popcount-inl.h. Included by counting-inl.h.
//
// Each input pixel is encoded once, and a patch is a run in each of the rows that it reads. Padding
// is never counted: pixels whose windows have the same taps inside the image are taken together.

class EncodedRows {
 public:
  static bool Suits(const BinaryConvArgs& args) {
    const Window& window = args.window;
    return BlockLayout(args).skippable_taps > 0 && window.IsDense() &&
           window.output_height * window.output_width >= kQuad * kQuad;
  }

  static uint64_t ScratchBytes(const BinaryConvArgs& args) {
    return args.groups * GroupWords(args) * sizeof(uint32_t);
  }

  EncodedRows(const BinaryConvArgs& args, void* scratch)
      : args_(args),
        window_(args.window),
        width_(window_.row_step / window_.pixel_step),
        row_words_(width_ * args.group_words),
        group_words_(static_cast<size_t>(GroupWords(args))),
        steps_(static_cast<uint32_t*>(scratch)),
        odd_sums_(steps_ + MostRows(window_) * row_words_) {}

  // Takes the first of these pixels, and returns those that it took.
  HWY_NOINLINE Range Load(const uint32_t* input, Range pixels, Range groups) {
    const size_t width = window_.output_width;
    const size_t row = pixels.begin / width;
    const size_t y = row % window_.output_height;
    const size_t rows =
        std::min({kTileRows, window_.output_height - y, CeilDiv(pixels.end, width) - row});
    image_start_ = (row - y) * width;
    top_ = window_.rows[y].first_input;
    const Span& last = window_.rows[y + rows - 1];
    input += row / window_.output_height * window_.image_step + top_ * window_.row_step;
    for (size_t group = groups.begin; group < groups.end; ++group) {
      const size_t words = args_.group_words;
      const auto encode = words == 2   ? &EncodedRows::Encode<2>
                          : words == 4 ? &EncodedRows::Encode<4>
                                       : &EncodedRows::Encode<0>;
      (this->*encode)(input + group * args_.group_step, last.first_input + last.taps - top_, group);
    }
    return {pixels.begin, std::min(pixels.end, (row + rows) * width)};
  }

  // The first of these pixels that make a batch: whole rows, or a part of one.
  HWY_INLINE Range Batch(Range pixels) const {
    const size_t width = window_.output_width;
    const size_t x = pixels.begin % width;
    const size_t most = std::min(pixels.size(), kBatchPixels);
    return {pixels.begin,
            pixels.begin + (x == 0 && most >= width ? most - most % width : std::min(most, width - x))};
  }

  HWY_NOINLINE void Count(Range batch, const FilterBlock& block, int32_t* distances,
                          Lookahead lookahead) const {
    const size_t width = window_.output_width;
    const size_t top = (batch.begin - image_start_) / width;
    const size_t left = (batch.begin - image_start_) % width;
    const size_t right = left + std::min(batch.size(), width);
    const size_t bottom = top + CeilDiv(batch.size(), width);
    Counting counting = StartCounting(args_, block.weights, distances, lookahead);
    for (Range rows = {top, top}; rows.end < bottom;) {
      rows = {rows.end, rows.end + 1};
      if (window_.rows[rows.begin].taps == window_.taps_y) {
        while (rows.end < bottom && window_.rows[rows.end].taps == window_.taps_y) ++rows.end;
      }
      for (Range columns = {left, left}; columns.end < right;) {
        const bool is_interior = window_.columns[columns.end].taps == window_.taps_x;
        columns = {columns.end,
                   is_interior ? std::min(right, window_.interior_end) : columns.end + 1};
        CountRectangle(rows, columns, (rows.begin - top) * width + columns.begin - left,
                       block.group, counting);
      }
    }
  }

 private:
  // Enough that few rows are encoded twice, for the tiles above and below.
  static constexpr size_t kTileRows = 28;

  static size_t MostRows(const Window& window) {
    return static_cast<size_t>(std::min<uint64_t>(
        window.image_step / window.row_step, uint64_t{kTileRows - 1} * window.stride_y + window.taps_y));
  }
  static uint64_t GroupWords(const BinaryConvArgs& args) {
    const uint64_t width = args.window.row_step / args.window.pixel_step;
    return (MostRows(args.window) + 1) * (width * (args.group_words + 1) + 1);
  }

  // Also sums the odd positions of the pixels above and to the left of each. With kWords of 0, a
  // pixel's words are known only at run time.
  template <size_t kWords>
  HWY_NOINLINE void Encode(const uint32_t* from, size_t rows, size_t group) const {
    const size_t words = kWords > 0 ? kWords : args_.group_words;
    const size_t pixel_step = window_.pixel_step;
    const size_t width = width_;
    uint32_t* step = steps_ + group * group_words_;
    uint32_t* above = odd_sums_ + group * group_words_;
    std::fill_n(above, width + 1, 0);
    for (; rows > 0; --rows, above += width + 1) {
      uint32_t odd = above[width + 1] = 0;
      for (size_t x = 1; x <= width; ++x, from += pixel_step, step += words) {
        for (size_t i = 0; i < words; i += 2) {
          odd += EncodeStep(from[i], from[i + 1], step + i);
          __asm__ volatile("");  // A pixel has too few words for a vectorized loop to pay.
        }
        above[width + 1 + x] = above[x] + 2 * odd;
      }
    }
  }

  // Its pixels all have the same taps. `pixel` is the first one's place in the batch.
  HWY_INLINE void CountRectangle(Range rows, Range columns, size_t pixel, size_t group,
                                 Counting& counting) const {
    const Span row = window_.rows[rows.begin];
    const Span column = window_.columns[columns.begin];
    const size_t words = args_.group_words;
    const size_t stride = columns.size() > 1 ? (&window_.columns[columns.begin])[1].first_input - column.first_input : 0;
    Patch patches[kBatchPixels];
    Patch* patch = patches;
    for (size_t y = rows.begin; y < rows.end; ++y, pixel += window_.output_width) {
      const size_t top = window_.rows[y].first_input - top_;
      const uint32_t* steps =
          steps_ + group * group_words_ + top * row_words_ + column.first_input * words;
      const uint32_t* above =
          odd_sums_ + group * group_words_ + top * (width_ + 1) + column.first_input;
      const uint32_t* below = above + row.taps * (width_ + 1);
      for (size_t x = 0; x < columns.size(); ++x) {
        *patch++ = {steps, below[column.taps] - below[0] - above[column.taps] + above[0],
                    static_cast<uint32_t>(pixel + x)};
        steps += stride * words, above += stride, below += stride;
        __asm__ volatile("");  // As above.
      }
    }

    alignas(64) uint32_t header[kSlabChannels];
    const bool is_whole = row.taps == window_.taps_y && column.taps == window_.taps_x;
    if (!is_whole) AddSkippedTaps(counting.block, row, column, header);
    counting.header = is_whole ? counting.block : header;
    const size_t tap_steps = words / 2;
    const Runs runs = {row.taps, column.taps * tap_steps, row_words_ - column.taps * words,
                       (window_.taps_x - column.taps) * tap_steps,
                       (row.first_tap * window_.taps_x + column.first_tap) * tap_steps};
    CountPatches(patches, patch - patches, runs, counting);
  }

  HWY_INLINE void AddSkippedTaps(const uint32_t* block, Span row, Span column,
                                 uint32_t* header) const {
    Words sums[kSlabVectors];
    LCE_UNROLL for (size_t v = 0; v < kSlabVectors; ++v) sums[v] = hn::Load(kU32, block + v * kLanes);
    const uint32_t* tap = block + BlockLayout(args_).first_tap;
    for (size_t y = 0; y < window_.taps_y; ++y) {
      for (size_t x = 0; x < window_.taps_x; ++x, tap += kSlabChannels) {
        // Before the first tap, these wrap around.
        if (y - row.first_tap < row.taps && x - column.first_tap < column.taps) continue;
        LCE_UNROLL for (size_t v = 0; v < kSlabVectors; ++v) {
          sums[v] = hn::Add(sums[v], hn::Load(kU32, tap + v * kLanes));
        }
      }
    }
    LCE_UNROLL for (size_t v = 0; v < kSlabVectors; ++v) hn::Store(sums[v], kU32, header + v * kLanes);
  }

  const BinaryConvArgs& args_;
  const Window& window_;
  const size_t width_;  // Of the input.
  const size_t row_words_;
  const size_t group_words_;  // In scratch space.
  uint32_t* const steps_;
  uint32_t* const odd_sums_;
  size_t image_start_ = 0;  // Its first output pixel.
  size_t top_ = 0;          // The first input row that is encoded.
};
