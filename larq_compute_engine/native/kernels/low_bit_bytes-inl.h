// A low-bit convolution with so many pairs of planes that multiplying int8 is quicker than counting
// them. Included by all_kernels-inl.h.

constexpr size_t kByteBatchPixels = kBatchPixels / kFloatRows * kFloatRows;

// A batch's values come first, and then its gathered words.
template <class Products>
uint64_t UnpackedBytes(const LowBitConvArgs& args) {
  const uint64_t values = uint64_t{kByteBatchPixels} * args.patch_words * kBitsPerWord;
  return values * sizeof(typename Products::Value);
}

template <class Products>
uint64_t LowBitBytesScratch(const LowBitConvArgs& args) {
  return UnpackedBytes<Products>(args) +
         uint64_t{kByteBatchPixels} * args.patch_words * args.bits.input.count * sizeof(uint32_t);
}

// Writes how many levels each value of some input pixels is below the highest.
template <size_t kPlanes, class Value>
HWY_NOINLINE void UnpackLevels(const BitPlaneArgs& bits, const uint32_t* words, size_t pixels,
                               Value* values) {
  constexpr hn::CappedTag<Value, kBitsPerWord> d;
  const Planes planes = bits.input;  // Copies that the stores below cannot alias.
  const size_t plane_words = bits.plane_words;
  for (; pixels > 0; --pixels, words += (kPlanes - 1) * plane_words) {
    for (const uint32_t* end = words + plane_words; words < end; ++words) {
      LCE_UNROLL for (size_t bit = 0; bit < kBitsPerWord; bit += hn::MaxLanes(d)) {
        auto levels = hn::Zero(d);
        LCE_UNROLL for (size_t p = 0; p < kPlanes; ++p) {
          const uint64_t part = words[p * plane_words] >> bit;
          const auto is_set = hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&part));
          levels = hn::MaskedAddOr(levels, is_set, levels,
                                   hn::Set(d, static_cast<Value>(planes.weights[p])));
        }
        hn::Store(levels, d, values);
        values += hn::MaxLanes(d);
      }
    }
  }
}

template <class Products, size_t kRows>
HWY_NOINLINE void SumLevels(const Int8Tile& shared_tile, size_t first, const int32_t* offsets,
                            int32_t* dots) {
  const Int8Tile tile = shared_tile;  // A copy that the stores below cannot alias.
  Ints sums[kRows][kFloatVectors];
  SumInt8Rows<Products>(tile, first, offsets, tile.block, sums);
  LCE_UNROLL for (size_t row = 0; row < kRows; ++row) {
    LCE_UNROLL for (size_t v = 0; v < kFloatVectors; ++v) {
      hn::Store(sums[row][v], kI32, dots + (first + row) * kDistanceStride + v * kLanes);
    }
  }
}

template <class Products>
void LowBitByBytes(const LowBitConvArgs& args, Range pixels, Range slabs, void* scratch) {
  using Value = typename Products::Value;
  static constexpr decltype(&UnpackLevels<1, Value>) kUnpack[kMaxPlanes] = {
      UnpackLevels<1, Value>, UnpackLevels<2, Value>, UnpackLevels<3, Value>,
      UnpackLevels<4, Value>};
  auto* gathered =
      reinterpret_cast<uint32_t*>(static_cast<char*>(scratch) + UnpackedBytes<Products>(args));
  Int8Tile tile = {};
  tile.patches = static_cast<const char*>(scratch);
  tile.patch_bytes = args.patch_words * kBitsPerWord * sizeof(Value);
  tile.words = tile.patch_bytes / sizeof(int32_t);
  alignas(64) int32_t dots[kByteBatchPixels * kDistanceStride];
  for (size_t begin = pixels.begin; begin < pixels.end; begin += kByteBatchPixels) {
    const Range batch = {begin, std::min(pixels.end, begin + kByteBatchPixels)};
    GatherPatches(args.window, args.input, args.window.pixel_step, batch, gathered);
    kUnpack[args.bits.input.count - 1](args.bits, gathered,
                                       batch.size() * args.window.taps_y * args.window.taps_x,
                                       static_cast<Value*>(scratch));
    for (size_t slab = slabs.begin; slab < slabs.end; ++slab) {
      const size_t first = slab * kSlabChannels;
      for (size_t lane = 0; lane < std::min(kSlabChannels, args.channels - first);
           lane += kFloatBlock) {
        const int32_t* offsets = args.bits.offsets + first + lane;
        tile.block =
            reinterpret_cast<const int32_t*>(args.bits.filters) + (first + lane) * tile.words;
        size_t row = 0;
        for (; row + kFloatRows <= batch.size(); row += kFloatRows) {
          SumLevels<Products, kFloatRows>(tile, row, offsets, dots + lane);
        }
        for (; row < batch.size(); ++row) SumLevels<Products, 1>(tile, row, offsets, dots + lane);
      }
      WindowCursor cursor(args.window, begin);
      if (args.tap_sums != nullptr) RemovePadding(args, cursor, batch.size(), slab, dots);
      FinishBatch(args, batch, slab, dots);
    }
  }
}
