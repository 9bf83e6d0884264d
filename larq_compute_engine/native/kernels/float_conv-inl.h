// CONV_2D and FULLY_CONNECTED, as a product of patches and packed weights. Included by
// all_kernels-inl.h.

constexpr size_t kFloatVectors =
    HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_AVX3_DL || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr size_t kFloatBlock = kFloatVectors * kLanes;
// Twelve sums, two vectors of weights and a broadcast fill sixteen registers. AVX-512 and AArch64
// have room for twice the sums, and need them to hide their loads.
constexpr size_t kFloatRows = 6;
constexpr size_t kLineFloats = 64 / sizeof(float);

// As many pixels as keep a tile's patches within about 16 KiB, but enough to reuse the weights.
size_t FloatTilePixels(const ConvArgs& args) {
  return kFloatRows * std::clamp<size_t>(4096 / kFloatRows / args.patch_size, 4, 16);
}

uint64_t FloatConvScratch(const ConvArgs& args) {
  return args.pointwise ? 0 : uint64_t{FloatTilePixels(args)} * args.patch_size * sizeof(float);
}

// Where the patches of neighbouring pixels lie. Each is `lines` lines of `runs` runs of `run`
// floats.
struct FloatPatches {
  const float* start;
  size_t pixel_step;
  size_t run;
  size_t runs = 1;
  size_t run_step = 0;
  size_t lines = 1;
  size_t line_step = 0;
};

// `last` stores the last vector of each row. With kFetches, each step fetches a line,
// from `ahead` on.
// The activation, which may be null, is read late, so that it takes no registers until then.
template <size_t kRows, size_t kVectors, bool kFetches = false, class Lanes = Whole>
HWY_INLINE void MultiplyRows(const FloatPatches& patches, size_t first_row, const float* block,
                             const Bounds* activation, float* output, size_t output_step,
                             Lanes last = {}, const float* ahead = nullptr) {
  Floats sums[kRows][kVectors];
  LCE_UNROLL for (size_t row = 0; row < kRows; ++row) {
    LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      sums[row][v] = hn::Load(kF32, block + v * kLanes);
    }
  }
  const float* line = patches.start + first_row * patches.pixel_step;
  size_t lines_left = patches.lines;
  do {
    const float* run = line;
    size_t runs_left = patches.runs;
    do {
      size_t i = 0;
      do {
        block += kFloatBlock;
        if constexpr (kFetches) __builtin_prefetch(ahead += kLineFloats, 0, 2);
        Floats weights[kVectors];
        LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) weights[v] =
            hn::Load(kF32, block + v * kLanes);
        LCE_UNROLL for (size_t row = 0; row < kRows; ++row) {
          const Floats value = hn::Set(kF32, run[row * patches.pixel_step + i]);
          LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
            sums[row][v] = hn::MulAdd(value, weights[v], sums[row][v]);
          }
        }
      } while (++i < patches.run);
      run += patches.run_step;
    } while (--runs_left > 0);
    line += patches.line_step;
  } while (--lines_left > 0);

  if (activation != nullptr) {
    const Clamp activate(*activation);
    LCE_UNROLL for (auto& row : sums) { LCE_UNROLL for (Floats& sum : row) sum = activate(sum); }
  }
  LCE_UNROLL for (size_t row = 0; row < kRows; ++row, output += output_step) {
    LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      if (v + 1 < kVectors) hn::StoreU(sums[row][v], kF32, output + v * kLanes);
    }
    last.Store(sums[row][kVectors - 1], kF32, output + (kVectors - 1) * kLanes);
  }
}

// Where the first `channels` of a block go.
struct FloatOutput {
  float* start;
  size_t pixel_step;
  size_t channels;
  Bounds activation;
};

// Multiplies kRows patches at a time by a block, while there are as many. Returns the first row
// that is left.
template <size_t kRows, size_t kVectors>
HWY_NOINLINE size_t MultiplyTile(const FloatPatches& shared_patches, Range rows, const float* block,
                                 const FloatOutput& shared_output) {
  const FloatPatches patches = shared_patches;  // Copies that the stores below cannot alias.
  const FloatOutput output = shared_output;
  constexpr size_t kWidth = kVectors * kLanes;
  const Bounds* activation = output.activation.IsIdentity() ? nullptr : &shared_output.activation;
  size_t row = rows.begin;
  // On x86, the tiles of a wide block take turns to fetch a part of the next, a line in each step.
  constexpr bool kFetches = HWY_ARCH_X86 && kLanes >= 8 && kRows > 2 && 2 * kWidth > kFloatBlock;
  constexpr size_t kParts = CeilDiv(kFloatBlock, kLineFloats);
  const size_t block_size = (patches.run * patches.runs * patches.lines + 1) * kFloatBlock;
  for (size_t part = 0; row + kRows <= rows.end; row += kRows, part = (part + 1) % kParts) {
    float* to = output.start + row * output.pixel_step;
    const float* ahead = block + block_size + part * block_size / kParts;
    if constexpr (HWY_TARGET == HWY_AVX3_DL) {
      MultiplyRows<kRows, kVectors, kFetches>(patches, row, block, activation, to,
                                              output.pixel_step,
                                              Part{output.channels + kLanes - kWidth}, ahead);
    } else {
      // Here a partial store costs branches or a slow mask, so a ragged tile goes through a copy.
      const bool whole = output.channels == kWidth;
      alignas(64) float ragged[kRows * kWidth];
      MultiplyRows<kRows, kVectors, kFetches>(patches, row, block, activation, whole ? to : ragged,
                                              whole ? output.pixel_step : kWidth, Whole(), ahead);
      for (size_t i = 0; !whole && i < kRows; ++i) {
        CopyRun<std::min<size_t>(kWidth, 8)>(ragged + i * kWidth, output.channels,
                                             to + i * output.pixel_step);
      }
    }
  }
  return row;
}

template <size_t kVectors = kFloatVectors>
HWY_INLINE void MultiplyBlock(const FloatPatches& patches, size_t rows, const float* block,
                              const FloatOutput& output) {
  if constexpr (kVectors > 1) {
    if (output.channels <= (kVectors - 1) * kLanes) {
      return MultiplyBlock<kVectors - 1>(patches, rows, block, output);
    }
  }
  size_t row = 0;
  for (const auto multiply :
       {MultiplyTile<kFloatRows, kVectors>, MultiplyTile<2, kVectors>, MultiplyTile<1, kVectors>}) {
    if (row < rows) row = multiply(patches, {row, rows}, block, output);
  }
}

// A lone patch, as in a classifier's last layer, reads each weight once. Taking several blocks at a
// time hides the latency of its sums and of memory. Returns the first block that is left.
HWY_NOINLINE size_t MultiplyPatch(const ConvArgs& args, const float* patch, size_t pixel,
                                  Range blocks) {
  constexpr size_t kBlocks = 4;
  const size_t block_step = (args.patch_size + 1) * kFloatBlock;
  float* output =
      static_cast<float*>(args.output) + (pixel - args.first_pixel) * args.group_channels;
  const Clamp activate(args.activation);
  size_t b = blocks.begin;
  for (; b + kBlocks <= std::min(blocks.end, args.group_channels / kFloatBlock); b += kBlocks) {
    const float* weights = static_cast<const float*>(args.blocks) + b * block_step;
    const auto load = [&](size_t v) LCE_LAMBDA {
      return hn::Load(kF32, weights + v / kFloatVectors * block_step + v % kFloatVectors * kLanes);
    };
    Floats sums[kBlocks * kFloatVectors];
    LCE_UNROLL for (size_t v = 0; v < std::size(sums); ++v) sums[v] = load(v);
    for (size_t i = 0; i < args.patch_size; ++i) {
      weights += kFloatBlock;
      const Floats value = hn::Set(kF32, patch[i]);
      LCE_UNROLL for (size_t v = 0; v < std::size(sums); ++v) {
        sums[v] = hn::MulAdd(value, load(v), sums[v]);
      }
    }
    LCE_UNROLL for (size_t v = 0; v < std::size(sums); ++v) {
      hn::StoreU(activate(sums[v]), kF32, output + b * kFloatBlock + v * kLanes);
    }
  }
  return b;
}

// A network's stem, or a narrow group, has so few weights that gathering would take as long as
// multiplying. So the interior of each row is read where it lies, and only the borders are
// gathered.
HWY_INLINE bool ReadsInPlace(const ConvArgs& args) {
  return !args.pointwise &&
         (args.group_depth <= kMaxStemDepth || args.group_channels <= kFloatBlock);
}

HWY_INLINE FloatPatches PatchesInPlace(const Window& window, const float* start, size_t depth) {
  if (window.tap_x_step == depth) {
    return {start, window.stride_step, window.taps_x * depth, window.taps_y, window.tap_y_step};
  }
  return {start,         window.stride_step, depth, window.taps_x, window.tap_x_step,
          window.taps_y, window.tap_y_step};
}

void FloatConv(const ConvArgs& args, Range pixels, Range blocks, void* scratch) {
  const Window& window = args.window;
  const auto* input = static_cast<const float*>(args.input);
  const size_t group_blocks = CeilDiv(args.group_channels, kFloatBlock);
  const size_t output_step = args.groups * args.group_channels;
  if (args.groups == 1 && pixels.size() == 1) {
    auto* gathered = static_cast<float*>(scratch);
    if (!args.pointwise) GatherPatches(window, input, args.group_depth, pixels, gathered);
    const float* patch = args.pointwise ? input + pixels.begin * args.patch_size : gathered;
    blocks.begin = MultiplyPatch(args, patch, pixels.begin, blocks);
  }
  for (Range tile = {pixels.begin, 0}; tile.begin < pixels.end; tile.begin = tile.end) {
    size_t tile_pixels = FloatTilePixels(args);
    // In a small image, each further tile would fetch all of the weights for a few pixels.
    if (args.pointwise && pixels.end - tile.begin < 3 * tile_pixels) tile_pixels *= 3;
    bool gathers = !args.pointwise;
    FloatPatches patches = {
        gathers ? static_cast<float*>(scratch) : input + tile.begin * args.patch_size,
        args.patch_size, args.patch_size};
    const float* in_place = nullptr;
    if (ReadsInPlace(args)) {
      const WindowCursor cursor(window, tile.begin);
      gathers = !cursor.IsInterior() || cursor.InteriorAhead() < kFloatRows;
      tile_pixels = gathers ? kFloatRows : cursor.InteriorAhead() / kFloatRows * kFloatRows;
      if (!gathers) in_place = input + cursor.InputOffset();
    }
    tile.end = std::min(pixels.end, tile.begin + tile_pixels);

    for (size_t b = blocks.begin; b < blocks.end; ++b) {
      const size_t group = b / group_blocks;
      const size_t first = b % group_blocks * kFloatBlock;
      if (in_place != nullptr) {
        patches = PatchesInPlace(window, in_place + group * args.group_depth, args.group_depth);
      } else if (gathers && (b == blocks.begin || first == 0)) {
        GatherPatches(window, input + group * args.group_depth, args.group_depth, tile,
                      static_cast<float*>(scratch));
      }
      const float* block =
          static_cast<const float*>(args.blocks) + b * (args.patch_size + 1) * kFloatBlock;
      const size_t channels = std::min(kFloatBlock, args.group_channels - first);
      float* output = static_cast<float*>(args.output) +
                      (tile.begin - args.first_pixel) * output_step + group * args.group_channels +
                      first;
      MultiplyBlock(patches, tile.size(), block, {output, output_step, channels, args.activation});
    }
  }
}
