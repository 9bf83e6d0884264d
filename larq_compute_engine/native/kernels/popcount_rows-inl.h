// A tile of a binary convolution that gathers no patches, for the counter of
// count_by_popcount-inl.h. Included by counting-inl.h.
//
// Each input pixel is encoded once, and a patch is a run in each of the rows that it reads. Padding
// is never counted: pixels whose windows have the same taps inside the image are taken together.

class EncodedRows {
 public:
  // Rows that no window reads would each take a window's width of scratch space.
  static bool Suits(const BinaryConvArgs& args) {
    const Window& window = args.window;
    return BlockLayout(args).skippable_taps > 0 && window.IsDense() &&
           window.stride_y <= window.taps_y &&
           window.output_height * window.output_width >= kQuad * kQuad;
  }

  static constexpr bool kRemovesPadding = true;

  static uint64_t ScratchBytes(const BinaryConvArgs& args) {
    return args.groups * GroupWords(args) * sizeof(uint32_t);
  }

  EncodedRows(const BinaryConvArgs& args, void* scratch)
      : args_(args),
        window_(args.window),
        width_(window_.row_step / window_.pixel_step),
        row_words_(width_ * args.group_words),
        stride_(window_.stride_step / window_.pixel_step),
        positions_(Positions(window_)),
        group_words_(static_cast<size_t>(GroupWords(args))),
        steps_(static_cast<uint32_t*>(scratch)),
        odds_(steps_ + MostRows(window_) * row_words_) {}

  // Takes the first of these pixels, and returns those that it took.
  HWY_NOINLINE Range Load(const uint32_t* input, Range pixels, Range groups) {
    const size_t width = window_.output_width;
    const size_t row = pixels.begin / width;
    const size_t y = row % window_.output_height;
    const size_t rows =
        std::min({kTileRows, window_.output_height - y, CeilDiv(pixels.end, width) - row});
    first_row_ = y;
    image_start_ = (row - y) * width;
    top_ = window_.rows[y].first_input;
    const Span& last = window_.rows[y + rows - 1];
    input += row / window_.output_height * window_.image_step + top_ * window_.row_step;
    for (size_t group = groups.begin; group < groups.end; ++group) {
      const size_t words = args_.group_words == window_.pixel_step ? args_.group_words : 0;
      const auto encode = words == 2   ? &EncodedRows::Encode<2>
                          : words == 4 ? &EncodedRows::Encode<4>
                                       : &EncodedRows::Encode<0>;
      (this->*encode)(input + group * args_.group_step, last.first_input + last.taps - top_, group);
      SumOddPositions(rows, group);
    }
    return {pixels.begin, std::min(pixels.end, (row + rows) * width)};
  }

  // The first of these pixels that make a batch: whole rows, or a part of one.
  HWY_INLINE Range Batch(Range pixels) const {
    const size_t width = window_.output_width;
    const size_t x = pixels.begin % width;
    const size_t most = std::min(pixels.size(), kBatchPixels);
    return {pixels.begin, pixels.begin + (x == 0 && most >= width ? most - most % width
                                                                  : std::min(most, width - x))};
  }

  HWY_NOINLINE void Count(Range batch, const FilterBlock& block, const Results& results) const {
    const size_t width = window_.output_width;
    Counting counting(args_, block, results);
    counting.steps = steps_ + block.group * group_words_;
    counting.odds = odds_ + block.group * group_words_;
    counting.group_words = group_words_;
    if (results.distances == nullptr) FetchTables(counting);
    size_t y = (batch.begin - image_start_) / width;
    size_t x = (batch.begin - image_start_) % width;
    for (size_t left = batch.size(); left > 0; x = 0) {
      Range rows = {y, y + 1};
      ++y;
      const size_t right = std::min(width, x + left);
      left -= right - x;
      for (; x == 0 && left >= width && IsWhole(y - 1) && IsWhole(y); left -= width) rows.end = ++y;
      while (x < right) {
        const bool is_interior = window_.columns[x].taps == window_.taps_x;
        const Range columns = {x, is_interior ? std::min(right, window_.interior_end) : x + 1};
        CountRectangle(rows, columns, counting);
        x = columns.end;
      }
    }
  }

 private:
  // Enough that few rows are encoded twice, for the tiles above and below.
  static constexpr size_t kTileRows = 28;

  static size_t MostRows(const Window& window) {
    return static_cast<size_t>(
        std::min<uint64_t>(window.image_step / window.row_step,
                           uint64_t{kTileRows - 1} * window.stride_y + window.taps_y));
  }
  // Of a row of odd positions, which has a window's width of zeros on either side.
  static size_t Positions(const Window& window) {
    return RoundUp(window.taps_x + window.row_step / window.pixel_step, kLanes) + window.taps_x;
  }
  // It has the steps, the odd positions of the patches, and then those of the input's pixels.
  static uint64_t GroupWords(const BinaryConvArgs& args) {
    const Window& window = args.window;
    const uint64_t row_words = uint64_t{window.row_step / window.pixel_step} * args.group_words;
    return MostRows(window) * (row_words + Positions(window)) +
           uint64_t{kTileRows} * Positions(window);
  }

  bool IsWhole(size_t y) const { return window_.rows[y].taps == window_.taps_y; }
  uint32_t* PixelOdds(size_t group) const {
    return odds_ + group * group_words_ + kTileRows * positions_;
  }

  // With kWords of 0, a pixel's words are known only at run time, and may be only some of its own.
  template <size_t kWords>
  HWY_NOINLINE void Encode(const uint32_t* HWY_RESTRICT from, size_t rows, size_t group) const {
    const size_t words = kWords > 0 ? kWords : args_.group_words;
    const size_t pixel_step = kWords > 0 ? kWords : window_.pixel_step;
    const size_t width = width_;
    const size_t positions = positions_;
    uint32_t* HWY_RESTRICT step = steps_ + group * group_words_;
    std::fill_n(PixelOdds(group), rows * positions, 0);
    for (uint32_t* HWY_RESTRICT odds = PixelOdds(group) + window_.taps_x; rows > 0;
         --rows, odds += positions) {
      for (size_t x = 0; x < width; ++x, from += pixel_step, step += words) {
        uint32_t odd = 0;
        for (size_t i = 0; i < words; i += 2) {
          odd += EncodeStep(from[i], from[i + 1], step + i);
          if constexpr (kWords == 0) __asm__ volatile("");  // Too few for a vectorized loop to pay.
        }
        odds[x] = odd;
      }
    }
  }

  // For a window at each position of some output rows, whatever the stride.
  HWY_NOINLINE void SumOddPositions(size_t rows, size_t group) const {
    const size_t taps_x = window_.taps_x;
    const size_t positions = positions_;
    for (size_t y = 0; y < rows; ++y) {
      const Span row = window_.rows[first_row_ + y];
      const uint32_t* pixels = PixelOdds(group) + (row.first_input - top_) * positions;
      uint32_t* sums = odds_ + group * group_words_ + y * positions;
      for (size_t x = 0; x + taps_x < positions; x += kLanes) {
        Words sum = hn::Zero(kU32);
        const uint32_t* from = pixels + x;
        _Pragma("GCC unroll 1") for (size_t left = row.taps; left > 0; --left, from += positions) {
          size_t tap = 0;
          const auto add = [&]() LCE_LAMBDA { sum = hn::Add(sum, hn::LoadU(kU32, from + tap++)); };
          if (taps_x >= 3) add(), add(), add();
          _Pragma("GCC unroll 1") while (tap < taps_x) add();
        }
        hn::StoreU(hn::Add(sum, sum), kU32, sums + x);
      }
    }
  }

  // Asks for a slab's small tables all at once, as each border would wait for its own few lines.
  HWY_INLINE void FetchTables(const Counting& counting) const {
    const size_t channel = counting.results.first_channel;
    const BlockLayout layout(args_);
    Prefetch(counting.block + layout.first_tap, layout.skippable_taps * kSlabChannels);
    if (args_.tap_sums != nullptr) PaddingShare::Fetch(args_, channel / kSlabChannels);
    if (args_.slopes == nullptr) return;
    Prefetch(args_.slopes + channel, kSlabChannels);
    Prefetch(args_.intercepts + channel, kSlabChannels);
  }

  // Its pixels all have the same taps inside the image.
  HWY_INLINE void CountRectangle(Range rows, Range columns, Counting& counting) const {
    const Span row = window_.rows[rows.begin];
    const Span column = window_.columns[columns.begin];
    const size_t words = args_.group_words;
    alignas(64) int32_t headers[2 * kMaxPlanes][kSlabChannels];
    alignas(64) int32_t offsets[kSlabChannels];
    const Results& results = counting.results;
    const bool skips = row.taps < window_.taps_y || column.taps < window_.taps_x;
    counting.header = skips ? headers[0] : counting.block;
    counting.header_words = skips ? kSlabChannels : counting.block_words;
    for (size_t b = 0; skips && b < counting.blocks; ++b) {
      AddSkippedTaps(counting.block + b * counting.block_words, row, column, headers[b]);
    }
    if (results.planes != nullptr) {
      std::copy_n(results.planes->offsets + results.first_channel, kSlabChannels, offsets);
      counting.offsets = offsets;
    }
    if (skips && results.distances == nullptr && args_.tap_sums != nullptr) {
      PaddingShare(args_, results.first_channel / kSlabChannels, row, column)
          .AddTo(results.planes != nullptr ? offsets : headers[0]);
    }
    counting.runs = {row.taps, column.taps * words / 2, row_words_ - column.taps * words,
                     (window_.taps_x - column.taps) * words / 2,
                     (row.first_tap * window_.taps_x + column.first_tap) * words / 2};

    const Place first = {(row.first_input - top_) * row_words_ + column.first_input * words,
                         (rows.begin - first_row_) * positions_ + window_.taps_x +
                             column.first_input - column.first_tap,
                         image_start_ + rows.begin * window_.output_width + columns.begin};
    const Place right = {stride_ * words, stride_, 1};
    const Place down = {window_.stride_y * row_words_, positions_, window_.output_width};
    // The columns that fill no quad are taken downwards, if they are long enough to fill one.
    const size_t across =
        columns.size() - (rows.size() > columns.size() % kQuad ? columns.size() % kQuad : 0);
    for (size_t y = 0; across > 0 && y < rows.size(); ++y)
      CountLine(counting, first.Plus(y, down), right, across);
    for (size_t x = across; x < columns.size(); ++x)
      CountLine(counting, first.Plus(x, right), down, rows.size());
  }

  HWY_INLINE void AddSkippedTaps(const int32_t* block, Span row, Span column,
                                 int32_t* header) const {
    Ints sums[kSlabVectors];
    LCE_UNROLL for (size_t v = 0; v < kSlabVectors; ++v) sums[v] =
        hn::Load(kI32, block + v * kLanes);
    const int32_t* tap = block + BlockLayout(args_).first_tap;
    for (size_t y = 0; y < window_.taps_y; ++y) {
      for (size_t x = 0; x < window_.taps_x; ++x, tap += kSlabChannels) {
        // Before the first tap, these wrap around.
        if (y - row.first_tap < row.taps && x - column.first_tap < column.taps) continue;
        LCE_UNROLL for (size_t v = 0; v < kSlabVectors; ++v) {
          sums[v] = hn::Add(sums[v], hn::Load(kI32, tap + v * kLanes));
        }
      }
    }
    LCE_UNROLL for (size_t v = 0; v < kSlabVectors; ++v)
        hn::Store(sums[v], kI32, header + v * kLanes);
  }

  const BinaryConvArgs& args_;
  const Window& window_;
  const size_t width_;  // Of the input.
  const size_t row_words_;
  const size_t stride_;
  const size_t positions_;
  const size_t group_words_;  // In scratch space.
  uint32_t* const steps_;
  uint32_t* const odds_;
  size_t image_start_ = 0;  // Its first output pixel.
  size_t first_row_ = 0;    // Of the output, in the image.
  size_t top_ = 0;          // The first input row that is encoded.
};
