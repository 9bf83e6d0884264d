// A CONV_2D with few input channels and a large filter, by the method of winograd.h. Each band of
// four output rows is cut into tiles of four columns. Its inputs are transformed down the columns
// and then along the rows, multiplied by each point's weights, and combined along the rows and then
// down the columns. Included by all_kernels-inl.h.

// Tiles are made this many at a time, so that their products stay in the first-level cache.
constexpr size_t kStemTiles = (kFloatBlock > 32 ? 1 : 2) * kFloatRows;
constexpr size_t kStemColumns = kStemTiles * winograd::kOutputs;

// Scratch space has a band as [point][phase] rows, each with zeros for its padding on both sides.
// One more such row has the largest magnitude in each of the band's columns. Then a row of zeros
// stands for those above and below the image. Last are some tiles' patches, as
// [row's point][column's point][tile][phase][value].
class StemLayout {
 public:
  explicit StemLayout(const TallStemArgs& args)
      : stride_step(args.columns.phases * args.depth),
        margin(RoundUp(args.columns.padding * args.depth, kLanes)),
        row_step(margin + RoundUp(RowFloats(args) + kLanes, kLanes)),
        peaks(winograd::kPoints * args.rows.phases * row_step),
        zeros(peaks + row_step),
        patches(zeros + row_step),
        tile_step(args.rows.phases * stride_step),
        point_step(kStemTiles * tile_step + kLanes),
        size(patches + winograd::kPoints * winograd::kPoints * point_step) {}

  const uint64_t stride_step, margin, row_step, peaks, zeros, patches, tile_step, point_step, size;

 private:
  uint64_t RowFloats(const TallStemArgs& args) const {
    return std::max<uint64_t>(uint64_t{args.columns.inputs} * args.depth,
                              (args.columns.outputs + 2 * winograd::kPoints) * stride_step);
  }
};

uint64_t TallStemScratch(const TallStemArgs& args) {
  const StemLayout layout(args);
  return std::max<uint64_t>(layout.size * sizeof(float),
                            layout.patches * sizeof(float) + FloatConvScratch(args.direct));
}

// As integers, magnitudes keep their order, and NaN is the largest.
HWY_INLINE Ints Magnitudes(Floats v) {
  return hn::And(hn::BitCast(kI32, v), hn::Set(kI32, INT32_MAX));
}

template <class V>
HWY_INLINE V PlusScaled(V sum, float scale, V term) {
  return scale == 1 ? hn::Add(sum, term) : hn::MulAdd(hn::Set(hn::DFromV<V>(), scale), term, sum);
}

// From seven neighbouring inputs to their values at each point.
template <class Load, class Store>
HWY_INLINE void ToPoints(const Load& load, const Store& store) {
  using namespace winograd;
  decltype(load(0)) in[kPoints];
  LCE_UNROLL for (size_t i = 0; i < kPoints; ++i) in[i] = load(i);
  LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
    const auto without_others = [&](size_t i) LCE_LAMBDA {
      return PlusScaled(PlusScaled(in[i + 4], Quadratic(pair), in[i + 2]), Constant(pair), in[i]);
    };
    const auto even = without_others(0);
    const auto odd = without_others(1);
    store(2 * pair, PlusScaled(odd, kRoots[pair], even));
    store(2 * pair + 1, PlusScaled(odd, -kRoots[pair], even));
    if (pair == 0) store(kInfinity, PlusScaled(without_others(2), -Square(pair), even));
  }
}

// From the products at each point to four neighbouring outputs.
template <class Store>
HWY_INLINE void FromPoints(const float* products, size_t point_step, const Store& store) {
  using namespace winograd;
  const auto product = [&](size_t point)
                           LCE_LAMBDA { return hn::Load(kF32, products + point * point_step); };
  Floats results[kOutputs];
  LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
    const Floats parts[] = {hn::Add(product(2 * pair), product(2 * pair + 1)),
                            hn::Sub(product(2 * pair), product(2 * pair + 1))};
    float power = 1;
    LCE_UNROLL for (size_t i = 0; i < kOutputs; ++i, power *= kRoots[pair]) {
      static_assert(kRoots[0] == 1);
      results[i] = pair == 0 ? parts[i % 2] : PlusScaled(results[i], power, parts[i % 2]);
    }
  }
  results[kOutputs - 1] = hn::Add(results[kOutputs - 1], product(kInfinity));
  LCE_UNROLL for (size_t i = 0; i < kOutputs; ++i) store(i, results[i]);
}

// All of a band that TransformBand does not write.
HWY_INLINE void ZeroPadding(const TallStemArgs& args, float* scratch) {
  const StemLayout layout(args);
  size_t zeroed = 0;
  for (size_t row = layout.margin; row < layout.zeros; row += layout.row_step) {
    std::fill(scratch + zeroed, scratch + row, 0.0f);
    zeroed = row + args.columns.inputs * args.depth;
  }
  std::fill(scratch + zeroed, scratch + layout.patches, 0.0f);
}

HWY_NOINLINE void TransformBand(const TallStemArgs& args, size_t image, size_t output_y,
                                float* scratch) {
  const StemLayout layout(args);
  const size_t height = args.rows.inputs;
  const size_t row_size = args.columns.inputs * args.depth;
  const size_t point_step = args.rows.phases * layout.row_step;
  float* peaks = scratch + layout.peaks + layout.margin;
  for (size_t phase = 0; phase < args.rows.phases; ++phase) {
    const float* inputs[winograd::kPoints];
    for (size_t i = 0; i < winograd::kPoints; ++i) {
      // Above the image, this wraps around.
      const size_t y = (output_y + i) * args.rows.phases + phase - args.rows.padding;
      inputs[i] =
          y < height ? args.input + (image * height + y) * row_size : scratch + layout.zeros;
    }
    float* rows = scratch + phase * layout.row_step + layout.margin;
    ForEachVector({0, row_size}, [&](size_t x, auto lanes) LCE_LAMBDA {
      Ints peak = phase == 0 ? hn::Zero(kI32) : hn::BitCast(kI32, hn::Load(kF32, peaks + x));
      ToPoints(
          [&](size_t i) LCE_LAMBDA {
            const Floats value = lanes.Load(kF32, inputs[i] + x);
            peak = hn::Max(peak, Magnitudes(value));
            return value;
          },
          [&](size_t point, Floats value)
              LCE_LAMBDA { hn::Store(value, kF32, rows + point * point_step + x); });
      hn::Store(hn::BitCast(kF32, peak), kF32, peaks + x);
    });
  }
}

// Moves whole vectors, whose spare lanes the next store overwrites. Runs are short and unaligned,
// so wider ones would only straddle more cache lines.
HWY_NOINLINE void TransformTiles(const TallStemArgs& args, size_t output_x, size_t tiles,
                                 float* scratch) {
  using namespace winograd;
  const StemLayout layout(args);
  const size_t stride_step = layout.stride_step;
  const size_t point_step = layout.point_step;
  constexpr hn::CappedTag<float, 8> d;
  const size_t short_run = args.columns.long_phases * args.depth;
  const float* band =
      scratch + layout.margin - args.columns.padding * args.depth + output_x * stride_step;
  for (size_t row = 0; row < kPoints; ++row, band += args.rows.phases * layout.row_step) {
    const size_t phases = args.rows.PhasesAt(row);
    for (size_t tile = 0; tile < tiles; ++tile) {
      const float* from = band + tile * kOutputs * stride_step;
      float* to = scratch + layout.patches + row * kPoints * point_step + tile * layout.tile_step;
      for (size_t phase = 0; phase < phases; ++phase, from += layout.row_step) {
        _Pragma("GCC unroll 1") for (size_t x = 0; x < stride_step; x += hn::MaxLanes(d)) {
          ToPoints([&](size_t i) LCE_LAMBDA { return hn::LoadU(d, from + i * stride_step + x); },
                   [&](size_t point, auto value) LCE_LAMBDA {
                     const size_t run = point == kInfinity ? short_run : stride_step;
                     hn::StoreU(value, d, to + point * point_step + phase * run + x);
                   });
        }
      }
    }
  }
}

// Multiplies kTiles tiles by the weights of one row's points, and combines them into `columns`, as
// [column][kFloatBlock]. Returns the weights that follow.
template <size_t kTiles, size_t kVectors>
HWY_NOINLINE const float* MultiplyPoints(const StemLayout& layout, const float* patches,
                                         size_t long_patch, size_t short_patch, const float* block,
                                         float* columns) {
  using namespace winograd;
  constexpr size_t kPointProducts = kTiles * kFloatBlock;
  alignas(64) float products[kPoints * kPointProducts];
  const size_t tile_step = layout.tile_step;
  const size_t point_step = layout.point_step;
  _Pragma("GCC unroll 1") for (size_t point = 0; point < kPoints; ++point) {
    const size_t patch_size = point == kInfinity ? short_patch : long_patch;
    MultiplyRows<kTiles, kVectors>({patches + point * point_step, tile_step, patch_size}, 0, block,
                                   nullptr, products + point * kPointProducts, kFloatBlock);
    block += (1 + patch_size) * kFloatBlock;
  }
  _Pragma("GCC unroll 1") for (size_t tile = 0; tile < kTiles; ++tile) {
    LCE_UNROLL for (size_t lane = 0; lane < kVectors * kLanes; lane += kLanes) {
      FromPoints(products + tile * kFloatBlock + lane, kPointProducts,
                 [&](size_t x, Floats value) LCE_LAMBDA {
                   hn::Store(value, kF32, columns + (tile * kOutputs + x) * kFloatBlock + lane);
                 });
    }
  }
  return block;
}

template <size_t kVectors = kFloatVectors>
HWY_INLINE auto ChooseMultiplyPoints(size_t tiles, size_t channels) {
  if constexpr (kVectors * kLanes > 32) {
    if (channels <= 32) return ChooseMultiplyPoints<kVectors / 2>(tiles, channels);
  }
  return tiles == 2   ? &MultiplyPoints<2, kVectors>
         : tiles == 4 ? &MultiplyPoints<4, kVectors>
                      : &MultiplyPoints<kFloatRows, kVectors>;
}

// Writes the first `rows` of a band from `products`, which are [point][column][kFloatBlock].
HWY_NOINLINE void CombineRows(const TallStemArgs& args, const float* products, size_t columns,
                              size_t channels, size_t rows, float* output) {
  const size_t pixel_step = args.channels;
  const size_t row_step = args.columns.outputs * pixel_step;
  const Clamp activate(args.activation);
  for (size_t x = 0; x < columns; ++x, products += kFloatBlock, output += pixel_step) {
    ForEachVector({0, channels}, [&](size_t channel, auto lanes) LCE_LAMBDA {
      FromPoints(products + channel, kStemColumns * kFloatBlock,
                 [&](size_t y, Floats value) LCE_LAMBDA {
                   if (y < rows)
                     lanes.Store(activate(value), kF32, output + y * row_step + channel);
                 });
    });
  }
}

// Makes up to kStemColumns columns of a band's first `rows`.
HWY_INLINE void MakeStemTiles(const TallStemArgs& args, const float* scratch, size_t columns,
                              size_t tiles, size_t rows, float* output) {
  using namespace winograd;
  alignas(64) float products[kPoints][kStemColumns * kFloatBlock];
  const StemLayout layout(args);
  const float* block = args.blocks;
  for (size_t first = 0; first < args.channels; first += kFloatBlock) {
    for (size_t row = 0; row < kPoints; ++row) {
      const float* patches = scratch + layout.patches + row * kPoints * layout.point_step;
      const float* weights = block;
      for (size_t tile = 0; tile < tiles; tile += kFloatRows) {
        const auto multiply = ChooseMultiplyPoints(tiles - tile, args.channels - first);
        block = multiply(layout, patches + tile * layout.tile_step, args.PatchSize(row, 0),
                         args.PatchSize(row, kInfinity), weights,
                         products[row] + tile * kOutputs * kFloatBlock);
      }
    }
    CombineRows(args, products[0], columns, std::min(kFloatBlock, args.channels - first), rows,
                output + first);
  }
}

// The largest magnitude that the band's tiles in these columns read, or NaN.
HWY_INLINE float PeakOf(const TallStemArgs& args, const float* scratch, Range columns) {
  using namespace winograd;
  const StemLayout layout(args);
  const float* peaks = scratch + layout.peaks + layout.margin - args.columns.padding * args.depth;
  const size_t step = layout.stride_step;
  const size_t end = RoundUp(columns.end, kOutputs) + kPoints - kOutputs;
  Ints peak = hn::Zero(kI32);
  ForEachVector({columns.begin * step, end * step}, [&](size_t x, auto lanes) LCE_LAMBDA {
    peak = hn::Max(peak, hn::BitCast(kI32, lanes.Load(kF32, peaks + x)));
  });
  return hn::GetLane(hn::BitCast(kF32, hn::MaxOfLanes(kI32, peak)));
}

// Whether some output's window has no value of this magnitude. Most tiles have one where all of
// their windows meet.
HWY_INLINE bool HasFaintWindow(const TallStemArgs& args, size_t image, Range rows, Range columns,
                               float level) {
  const Window& window = args.direct.window;
  const auto reaches = [&](const Span& row, const Span& column) LCE_LAMBDA {
    const size_t start = image * window.image_step + column.first_input * args.depth;
    for (size_t y = row.first_input; y < row.first_input + row.taps; ++y) {
      for (size_t i = 0; i < column.taps * args.depth; ++i) {
        if (std::abs(args.input[start + y * window.row_step + i]) >= level) return true;
      }
    }
    return false;
  };
  const auto shared = [](const Span* spans, Range outputs) LCE_LAMBDA {
    const uint32_t first = spans[outputs.end - 1].first_input;
    const uint32_t end = spans[outputs.begin].first_input + spans[outputs.begin].taps;
    return Span{first, 0, std::max(first, end) - first};
  };
  if (reaches(shared(window.rows, rows), shared(window.columns, columns))) return false;
  for (size_t y = rows.begin; y < rows.end; ++y) {
    for (size_t x = columns.begin; x < columns.end; ++x) {
      if (!reaches(window.rows[y], window.columns[x])) return true;
    }
  }
  return false;
}

// Makes a band's tiles again as direct sums, where a value would spoil windows that lack it.
HWY_NOINLINE void MendTiles(const TallStemArgs& args, size_t image, Range rows, float* scratch) {
  using namespace winograd;
  const size_t width = args.columns.outputs;
  if (PeakOf(args, scratch, {0, width}) <= args.harmless) return;
  ConvArgs direct = args.direct;
  direct.first_pixel = args.first_row * width;
  direct.output = args.output;
  for (size_t x = 0; x < width; x += kOutputs) {
    const Range columns = {x, std::min(x + kOutputs, width)};
    const float peak = PeakOf(args, scratch, columns);
    if (peak <= args.harmless) continue;
    if (peak <= kMaxValue && !HasFaintWindow(args, image, rows, columns, peak / kMaxContrast))
      continue;
    for (size_t y = rows.begin; y < rows.end; ++y) {
      const size_t row = (image * args.rows.outputs + y) * width;
      FloatConv(direct, {row + columns.begin, row + columns.end},
                {0, CeilDiv(args.channels, kFloatBlock)}, scratch + StemLayout(args).patches);
    }
  }
}

void TallStem(const TallStemArgs& args, Range bands, void* bytes) {
  using namespace winograd;
  float* scratch = static_cast<float*>(bytes);
  ZeroPadding(args, scratch);
  const size_t height = args.rows.outputs;
  const size_t width = args.columns.outputs;
  for (size_t band = bands.begin; band < bands.end; ++band) {
    const size_t image = band / CeilDiv(height, kOutputs);
    const size_t y = band % CeilDiv(height, kOutputs) * kOutputs;
    TransformBand(args, image, y, scratch);
    for (size_t x = 0; x < width; x += kStemColumns) {
      const size_t columns = std::min(kStemColumns, width - x);
      const size_t tiles = RoundUp(CeilDiv(columns, kOutputs), 2);
      TransformTiles(args, x, tiles, scratch);
      MakeStemTiles(
          args, scratch, columns, tiles, std::min(kOutputs, height - y),
          args.output + ((image * height + y - args.first_row) * width + x) * args.channels);
    }
    MendTiles(args, image, {y, std::min(y + kOutputs, height)}, scratch);
  }
}
