// Convolutions of int8, in the register tiles of the float ones. Included by all_kernels-inl.h.

// As many pixels as keep a tile's patches within about 16 KiB, but enough to reuse the weights.
template <class Products>
size_t Int8TilePixels(const ConvArgs& args) {
  return kFloatRows *
         std::clamp<size_t>(4096 * kWordValues<Products> / kFloatRows / args.patch_size, 4, 32);
}

// It holds a tile's values, and then its gathered patches. Patches are not padded to whole words:
// the last word of one runs into the next, and meets weights of 0 there.
template <class Products>
uint64_t Int8ValueBytes(const ConvArgs& args) {
  const uint64_t values = uint64_t{Int8TilePixels<Products>(args)} * args.patch_size;
  return RoundUp(values * sizeof(typename Products::Value), 64) + 64;
}

template <class Products>
uint64_t Int8ConvScratch(const ConvArgs& args) {
  return 2 * Int8ValueBytes<Products>(args);
}

// A tile of patches, and where the first `channels` of a block go.
struct Int8Tile {
  const char* patches;
  size_t patch_bytes;
  size_t words;
  const int32_t* block;
  int8_t* output;
  size_t output_step;
  size_t channels;
};

#if HWY_TARGET_IS_NEON
// The same as below, where an instruction takes two patches and two channels.
template <class Products, size_t kRows, size_t kVectors>
HWY_INLINE void SumInt8RowPairs(const Int8Tile& tile, size_t first, const int32_t* biases,
                                const int32_t* weights, Ints (&sums)[kRows][kVectors]) {
  constexpr auto d = kI32;
  constexpr hn::Half<decltype(d)> half;
  constexpr hn::Repartition<int8_t, decltype(half)> run;
  constexpr size_t kPairs = CeilDiv(kRows, 2);
  Ints squares[kPairs][2 * kVectors];
  LCE_UNROLL for (auto& row : squares) { LCE_UNROLL for (Ints& square : row) square = hn::Zero(d); }
  const auto* values = reinterpret_cast<const int8_t*>(tile.patches) + first * tile.patch_bytes;
  const auto load = [&](size_t row) LCE_LAMBDA {
    return hn::BitCast(half, hn::LoadU(run, values + std::min(row, kRows - 1) * tile.patch_bytes));
  };
  size_t left = tile.words;
  do {
    Ints inputs[kPairs];
    LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
      inputs[pair] = hn::Combine(d, load(2 * pair + 1), load(2 * pair));
    }
    LCE_UNROLL for (size_t v = 0; v < 2 * kVectors; ++v) {
      const Ints channels = hn::Load(d, weights + v * kLanes);
      LCE_UNROLL for (size_t pair = 0; pair < kPairs; ++pair) {
        squares[pair][v] = Products::Add(squares[pair][v], inputs[pair], channels);
        Pin(squares[pair][v]);
      }
    }
    values += 2 * sizeof(int32_t);
    weights += 2 * kFloatBlock;
  } while ((left -= 2) > 0);
  LCE_UNROLL for (size_t row = 0; row < kRows; ++row) {
    LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const Ints low = squares[row / 2][2 * v], high = squares[row / 2][2 * v + 1];
      sums[row][v] = hn::Add(
          hn::Load(d, biases + v * kLanes),
          row % 2 == 0 ? hn::ConcatLowerLower(d, high, low) : hn::ConcatUpperUpper(d, high, low));
    }
  }
}

#endif

// The biases plus the products of some patches, from `first` on, and a block's weights.
template <class Products, size_t kRows, size_t kVectors>
HWY_INLINE void SumInt8Rows(const Int8Tile& tile, size_t first, const int32_t* biases,
                            const int32_t* weights, Ints (&sums)[kRows][kVectors]) {
#if HWY_TARGET_IS_NEON
  if constexpr (Products::kRunWords == 2)
    return SumInt8RowPairs<Products>(tile, first, biases, weights, sums);
#endif
  LCE_UNROLL for (auto& row : sums) {
    LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) row[v] = hn::Load(kI32, biases + v * kLanes);
  }
  const char* words = tile.patches + first * tile.patch_bytes;
  size_t left = tile.words;
  do {
    Ints channels[kVectors];
    LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) channels[v] =
        hn::Load(kI32, weights + v * kLanes);
    LCE_UNROLL for (size_t row = 0; row < kRows; ++row) {
      const Ints word = hn::BitCast(kI32, BroadcastWord(words + row * tile.patch_bytes));
      LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        sums[row][v] = Products::Add(sums[row][v], word, channels[v]);
      }
    }
    words += sizeof(int32_t);
    weights += kFloatBlock;
  } while (--left > 0);
}

// Multiplies kRows patches at a time by a block, while there are as many. Returns the first row
// that is left.
template <class Products, size_t kRows, size_t kVectors>
HWY_NOINLINE size_t MultiplyInt8Tile(const Int8Tile& shared_tile, Range rows,
                                     const Codec<int8_t>& shared_codec) {
  const Int8Tile tile = shared_tile;  // A copy that the stores below cannot alias.
  size_t first = rows.begin;
  for (; first + kRows <= rows.end; first += kRows) {
    Ints sums[kRows][kVectors];
    SumInt8Rows<Products>(tile, first, tile.block, tile.block + 2 * kFloatBlock, sums);
    const Codec<int8_t> codec =
        shared_codec;  // Only now, or it would take registers from the sums.
    Requantize(sums, tile.block + kFloatBlock, codec, kRows, tile.channels,
               tile.output + first * tile.output_step, tile.output_step);
  }
  return first;
}

template <class Products, size_t kVectors = kFloatVectors>
HWY_INLINE void MultiplyInt8Block(const Int8Tile& tile, size_t rows, const Codec<int8_t>& codec) {
  if constexpr (kVectors > 1 && kVectors * kLanes > 8) {
    if (tile.channels <= kVectors / 2 * kLanes) {
      return MultiplyInt8Block<Products, kVectors / 2>(tile, rows, codec);
    }
  }
  const size_t row = MultiplyInt8Tile<Products, kFloatRows, kVectors>(tile, {0, rows}, codec);
  if (row < rows) MultiplyInt8Tile<Products, 1, kVectors>(tile, {row, rows}, codec);
}

template <class Products>
void Int8Conv(const ConvArgs& args, Range pixels, Range blocks, void* scratch) {
  using Value = typename Products::Value;
  constexpr auto d = kValues<Products>;
  const auto* input = static_cast<const int8_t*>(args.input);
  auto* values = static_cast<Value*>(scratch);
  auto* gathered = static_cast<int8_t*>(scratch) + Int8ValueBytes<Products>(args);
  const Codec<int8_t> codec(args.output_encoding, args.activation);
  const size_t group_blocks = CeilDiv(args.group_channels, kFloatBlock);
  const size_t tile_pixels = Int8TilePixels<Products>(args);
  Int8Tile tile = {};
  tile.patches = static_cast<const char*>(scratch);
  tile.patch_bytes = args.patch_size * sizeof(Value);
  tile.words = RoundUp(CeilDiv(args.patch_size, kWordValues<Products>), Products::kRunWords);
  tile.output_step = args.groups * args.group_channels;

  for (size_t begin = pixels.begin; begin < pixels.end; begin += tile_pixels) {
    const Range rows = {begin, std::min(pixels.end, begin + tile_pixels)};
    for (size_t b = blocks.begin; b < blocks.end; ++b) {
      const size_t group = b / group_blocks;
      const size_t first = b % group_blocks * kFloatBlock;
      if (b == blocks.begin || first == 0) {
        const int8_t* patches = args.pointwise ? input + begin * args.patch_size : gathered;
        if (!args.pointwise) {
          GatherPatches(args.window, input + group * args.group_depth, args.group_depth, rows,
                        gathered, args.input_zero_point);
        }
        ForEachVector<hn::MaxLanes(d)>(
            {0, rows.size() * args.patch_size}, [&](size_t i, auto lanes) LCE_LAMBDA {
              hn::Store(LoadValues<Products>(lanes, patches + i), d, values + i);
            });
      }
      tile.block = static_cast<const int32_t*>(args.blocks) + b * (tile.words + 2) * kFloatBlock;
      tile.channels = std::min(kFloatBlock, args.group_channels - first);
      tile.output = static_cast<int8_t*>(args.output) +
                    (begin - args.first_pixel) * tile.output_step + group * args.group_channels +
                    first;
      MultiplyInt8Block<Products>(tile, rows.size(), codec);
    }
  }
}
