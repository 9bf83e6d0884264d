// CONV_2D and FULLY_CONNECTED, as a product of patches and packed weights. Included by
// all_kernels-inl.h.

constexpr size_t kFloatVectors = HWY_TARGET == HWY_SCALAR || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr size_t kFloatBlock = kFloatVectors * kLanes;
// Twelve sums, two vectors of weights and a broadcast fill sixteen registers. AArch64 has room for
// twice the sums, and needs them to hide its loads.
constexpr size_t kFloatRows = 6;

// As many pixels as keep a tile's patches within about 16 KiB, but enough to reuse the weights.
size_t FloatTilePixels(const FloatConvArgs& args) {
  return kFloatRows * std::clamp<size_t>(4096 / kFloatRows / args.patch_size, 4, 16);
}

uint64_t FloatConvScratch(const FloatConvArgs& args) {
  return args.pointwise ? 0 : uint64_t{FloatTilePixels(args)} * args.patch_size * sizeof(float);
}

template <size_t kRows>
HWY_NOINLINE void MultiplyRows(const FloatConvArgs& args, const float* patches, const float* block,
                               size_t channels, float* output) {
  const size_t size = args.patch_size;
  Floats sums[kRows][kFloatVectors];
  LCE_UNROLL for (size_t row = 0; row < kRows; ++row) {
    LCE_UNROLL for (size_t v = 0; v < kFloatVectors; ++v) {
      sums[row][v] = hn::Load(kF32, block + v * kLanes);
    }
  }
  size_t i = 0;
  do {
    block += kFloatBlock;
    LCE_UNROLL for (size_t row = 0; row < kRows; ++row) {
      const Floats value = hn::Set(kF32, patches[row * size + i]);
      LCE_UNROLL for (size_t v = 0; v < kFloatVectors; ++v) {
        sums[row][v] = hn::MulAdd(value, hn::Load(kF32, block + v * kLanes), sums[row][v]);
      }
    }
  } while (++i < size);

  const Clamp activate(args.activation);
  const size_t output_step = args.groups * args.group_channels;
  alignas(64) float ragged[kRows * kFloatBlock];
  const bool whole = channels == kFloatBlock;
  float* to = whole ? output : ragged;
  const size_t step = whole ? output_step : kFloatBlock;
  LCE_UNROLL for (size_t row = 0; row < kRows; ++row) {
    LCE_UNROLL for (size_t v = 0; v < kFloatVectors; ++v) {
      hn::StoreU(activate(sums[row][v]), kF32, to + row * step + v * kLanes);
    }
  }
  if (whole) return;
  for (size_t row = 0; row < kRows; ++row) {
    CopyRun<8>(ragged + row * kFloatBlock, channels, output + row * output_step);
  }
}

void FloatConv(const FloatConvArgs& args, Range pixels, Range blocks, void* scratch) {
  const size_t group_blocks = CeilDiv(args.group_channels, kFloatBlock);
  const size_t output_step = args.groups * args.group_channels;
  const size_t tile_pixels = FloatTilePixels(args);
  for (size_t begin = pixels.begin; begin < pixels.end; begin += tile_pixels) {
    const Range tile = {begin, std::min(pixels.end, begin + tile_pixels)};
    const float* patches =
        args.pointwise ? args.input + begin * args.patch_size : static_cast<float*>(scratch);
    for (size_t b = blocks.begin; b < blocks.end; ++b) {
      const size_t group = b / group_blocks;
      const size_t first = b % group_blocks * kFloatBlock;
      if (!args.pointwise && (b == blocks.begin || first == 0)) {
        GatherPatches(args.window, args.input + group * args.group_depth, args.group_depth, tile,
                      static_cast<float*>(scratch));
      }
      const float* block = args.blocks + b * (args.patch_size + 1) * kFloatBlock;
      const size_t channels = std::min(kFloatBlock, args.group_channels - first);
      float* output = args.output + begin * output_step + group * args.group_channels + first;
      for (size_t row = 0, rows = 0; row < tile.size(); row += rows) {
        const size_t left = tile.size() - row;
        rows = left >= kFloatRows ? kFloatRows : left >= 2 ? 2 : 1;
        const auto multiply = rows == kFloatRows ? MultiplyRows<kFloatRows>
                              : rows == 2        ? MultiplyRows<2>
                                                 : MultiplyRows<1>;
        multiply(args, patches + row * args.patch_size, block, channels,
                 output + row * output_step);
      }
    }
  }
}
