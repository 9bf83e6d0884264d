// A CONV_2D with few input channels and a tall filter, by the method of winograd.h. For each band:
// transform its input rows, multiply them by each point's weights, and combine those products into
// output rows. Included by all_kernels-inl.h.

// Few enough that the products stay in the first-level cache.
constexpr size_t kStemTilePixels = 2 * kFloatRows;
constexpr size_t kPointProducts = kStemTilePixels * kFloatBlock;

// Scratch space is [point][phase] rows, each with zeros for its padding on both sides. A last row
// of zeros stands for those above and below the image.
constexpr size_t StemMargin(const TallStemArgs& args) { return RoundUp(args.left_padding, kLanes); }
constexpr size_t StemRowStep(const TallStemArgs& args) {
  return StemMargin(args) + RoundUp(args.row_size + args.run, kLanes);
}

uint64_t TallStemScratch(const TallStemArgs& args) {
  return (uint64_t{winograd::kPoints} * args.phases + 1) * StemRowStep(args) * sizeof(float);
}

HWY_INLINE Floats PlusScaled(Floats sum, float scale, Floats term) {
  return scale == 1 ? hn::Add(sum, term) : hn::MulAdd(hn::Set(kF32, scale), term, sum);
}

HWY_NOINLINE void TransformBand(const TallStemArgs& args, size_t image, size_t output_y,
                                float* rows) {
  using namespace winograd;
  const size_t point_step = args.phases * StemRowStep(args);
  const float* zeros = rows + kPoints * point_step;
  for (size_t phase = 0; phase < args.phases; ++phase, rows += StemRowStep(args)) {
    const float* inputs[kPoints];
    for (size_t i = 0; i < kPoints; ++i) {
      // Above the image, this wraps around.
      const size_t y = (output_y + i) * args.phases + phase - args.top_padding;
      inputs[i] = y < args.height ? args.input + (image * args.height + y) * args.row_size : zeros;
    }
    ForEachVector({0, args.row_size}, [&](size_t x, auto lanes) LCE_LAMBDA {
      Floats in[kPoints];
      LCE_UNROLL for (size_t i = 0; i < kPoints; ++i) in[i] = lanes.Load(kF32, inputs[i] + x);
      const auto store = [&](size_t point, Floats value)
                             LCE_LAMBDA { hn::Store(value, kF32, rows + point * point_step + x); };
      LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
        const auto without_others = [&](size_t i) LCE_LAMBDA {
          return PlusScaled(PlusScaled(in[i + 4], Quadratic(pair), in[i + 2]), Constant(pair),
                            in[i]);
        };
        const Floats even = without_others(0);
        const Floats odd = without_others(1);
        store(2 * pair, PlusScaled(odd, kRoots[pair], even));
        store(2 * pair + 1, PlusScaled(odd, -kRoots[pair], even));
        if (pair == 0) store(kInfinity, PlusScaled(without_others(2), -Square(pair), even));
      }
    });
  }
}

// Writes the first `rows` of a band from a tile's products, which are [point][pixel][kFloatBlock].
HWY_NOINLINE void CombineProducts(const TallStemArgs& args, const float* products, size_t pixels,
                                  size_t channels, size_t rows, float* output) {
  using namespace winograd;
  const size_t pixel_step = args.channels;
  const size_t row_step = args.output_width * pixel_step;
  const Clamp activate(args.activation);
  for (size_t pixel = 0; pixel < pixels; ++pixel, products += kFloatBlock, output += pixel_step) {
    ForEachVector({0, channels}, [&](size_t channel, auto lanes) LCE_LAMBDA {
      const auto product = [&](size_t point) LCE_LAMBDA {
        return hn::Load(kF32, products + point * kPointProducts + channel);
      };
      Floats results[kBandRows];
      LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
        const Floats parts[] = {hn::Add(product(2 * pair), product(2 * pair + 1)),
                                hn::Sub(product(2 * pair), product(2 * pair + 1))};
        float power = 1;
        LCE_UNROLL for (size_t row = 0; row < kBandRows; ++row, power *= kRoots[pair]) {
          static_assert(kRoots[0] == 1);
          results[row] =
              pair == 0 ? parts[row % 2] : PlusScaled(results[row], power, parts[row % 2]);
        }
      }
      results[kBandRows - 1] = hn::Add(results[kBandRows - 1], product(kInfinity));
      LCE_UNROLL for (size_t row = 0; row < kBandRows; ++row) {
        if (row < rows)
          lanes.Store(activate(results[row]), kF32, output + row * row_step + channel);
      }
    });
  }
}

// Makes up to kStemTilePixels columns of a band's first `rows`.
HWY_INLINE void MakeStemTile(const TallStemArgs& args, const float* transformed, size_t pixels,
                             size_t rows, float* output) {
  using namespace winograd;
  alignas(64) float products[kPoints * kPointProducts];
  const size_t row_step = StemRowStep(args);
  const float* block = args.blocks;
  for (size_t first = 0; first < args.channels; first += kFloatBlock) {
    const size_t channels = std::min(kFloatBlock, args.channels - first);
    for (size_t point = 0; point < kPoints; ++point) {
      // The output is too large to be in cache. One row for each point spreads out its fetching.
      for (size_t x = 0; point < rows && x < pixels; ++x) {
        Prefetch(output + (point * args.output_width + x) * args.channels + first, kFloatBlock);
      }
      const FloatPatches patches = {transformed + point * args.phases * row_step, args.stride_step,
                                    args.run, args.PhasesAt(point), row_step};
      MultiplyBlock(
          patches, pixels, block,
          {products + point * kPointProducts, kFloatBlock, RoundUp(channels, kFloatBlock / 2), {}});
      block += (1 + patches.runs * patches.run) * kFloatBlock;
    }
    CombineProducts(args, products, pixels, channels, rows, output + first);
  }
}

void TallStem(const TallStemArgs& args, Range bands, void* scratch) {
  std::memset(scratch, 0, static_cast<size_t>(TallStemScratch(args)));
  float* transformed = static_cast<float*>(scratch) + StemMargin(args);
  const size_t image_bands = CeilDiv(args.output_height, winograd::kBandRows);
  for (size_t band = bands.begin; band < bands.end; ++band) {
    const size_t image = band / image_bands;
    const size_t y = band % image_bands * winograd::kBandRows;
    const size_t first_pixel = (image * args.output_height + y) * args.output_width;
    TransformBand(args, image, y, transformed);
    for (size_t x = 0; x < args.output_width; x += kStemTilePixels) {
      MakeStemTile(args, transformed - args.left_padding + x * args.stride_step,
                   std::min(kStemTilePixels, args.output_width - x),
                   std::min(winograd::kBandRows, args.output_height - y),
                   args.output + (first_pixel + x) * args.channels);
    }
  }
}
