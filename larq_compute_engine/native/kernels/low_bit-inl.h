// Convolutions of bit planes. To a binary convolution's tiles, each plane is a group of the input.
// Included by counting-inl.h.

uint64_t LowBitConvScratch(const LowBitConvArgs& args) {
  return args.bits.depthwise ? UnpackedRows::ScratchBytes(args.window) : BinaryConvScratch(args);
}

// Takes one pair of planes' share from the dot products of some pixels. `so_far` has those, with a
// step of 0 if they are still the slab's offsets. Each distance is twice a count.
HWY_NOINLINE void SubtractPlane(int32_t factor, const int32_t* distances, size_t pixels,
                                const int32_t* so_far, size_t so_far_step, int32_t* dots) {
  const auto subtract = [&](const auto& share_of) LCE_LAMBDA {
    for (; pixels > 0; --pixels) {
      LCE_UNROLL for (size_t i = 0; i < kSlabChannels; i += kLanes) {
        const Ints share = share_of(hn::Load(kI32, distances + i));
        hn::Store(hn::Sub(hn::Load(kI32, so_far + i), share), kI32, dots + i);
      }
      distances += kDistanceStride, so_far += so_far_step, dots += kDistanceStride;
    }
  };
  if (factor == 2) return subtract([](Ints distance) LCE_LAMBDA { return distance; });
  const Ints factors = hn::Set(kI32, factor);
  subtract([&](Ints distance) LCE_LAMBDA { return hn::Mul(hn::ShiftRight<1>(distance), factors); });
}

template <class Tile>
HWY_INLINE void CountPlanes(const LowBitConvArgs& args, const Tile& tile, Range batch, size_t slab,
                            int32_t* dots) {
  const BitPlaneArgs& bits = args.bits;
  const size_t channels = std::min(kSlabChannels, args.channels - slab * kSlabChannels);
  // Each row of `dots` is twice as long as a slab.
  int32_t* distances = dots + kSlabChannels;
  for (size_t f = 0; f < bits.filter_planes; ++f) {
    const uint8_t* block = bits.filters + (slab * bits.filter_planes + f) * FilterBlockBytes(args);
    for (size_t plane = 0; plane < bits.input.count; ++plane) {
      const bool starts = f == 0 && plane == 0;
      tile.Count(batch, {block, plane, 0, channels}, {batch.begin, distances});
      SubtractPlane(bits.filter_factors[f] * bits.input.weights[plane], distances, batch.size(),
                    starts ? bits.offsets + slab * kSlabChannels : dots,
                    starts ? 0 : kDistanceStride, dots);
    }
  }
}

HWY_NOINLINE void FinishBatch(const LowBitConvArgs& args, Range pixels, size_t slab,
                              const int32_t* dots) {
  const Placement& place = args.bits.placement;
  if (place.column_step == 0) return FinishPixels(args, pixels.begin, 1, pixels.size(), slab, dots);
  const size_t width = args.window.output_width;
  const size_t height = args.window.output_height;
  for (size_t pixel = pixels.begin, count = 0; pixel < pixels.end; pixel += count) {
    const size_t row = pixel / width;
    const size_t start =
        place.first + row / height * place.image_step + row % height * place.row_step;
    count = std::min(pixels.end, (row + 1) * width) - pixel;
    FinishPixels(args, start + pixel % width * place.column_step, place.column_step, count, slab,
                 dots + (pixel - pixels.begin) * kDistanceStride);
  }
}

void LowBitDepthwise(const LowBitConvArgs& args, Range pixels, Range slabs, void* scratch) {
  alignas(64) int32_t dots[kBatchPixels * kDistanceStride];
  for (size_t slab = slabs.begin; slab < slabs.end; ++slab) {
    UnpackedRows rows(args, slab, scratch);
    WindowCursor cursor(args.window, pixels.begin);
    for (size_t pixel = pixels.begin, count = 0; pixel < pixels.end; pixel += count) {
      count = std::min({kBatchPixels, pixels.end - pixel, cursor.RowAhead()});
      rows.Multiply(cursor, count, dots);
      FinishBatch(args, {pixel, pixel + count}, slab, dots);
      cursor.Advance(count);
    }
  }
}

template <class Tile>
void ConvolvePlanes(const LowBitConvArgs& args, Range pixels, Range slabs, void* scratch) {
  const BitPlaneArgs& bits = args.bits;
  const size_t* first_words = bits.first_words;
  Tile tile(args, scratch);
  alignas(64) int32_t dots[kBatchPixels * kDistanceStride];
  for (Range loaded = {}; pixels.begin < pixels.end; pixels.begin = loaded.end) {
    for (size_t slab = slabs.begin; slab < slabs.end; ++slab) {
      if (slab == slabs.begin || first_words[slab] != first_words[slab - 1]) {
        loaded = tile.Load(args.input + first_words[slab], pixels, {0, args.groups});
      }
      const size_t channel = slab * kSlabChannels;
      if (CanFinish<Tile>(args) && channel + kSlabChannels <= args.channels &&
          bits.placement.column_step == 0) {
        const uint8_t* block = bits.filters + slab * bits.filter_planes * FilterBlockBytes(args);
        tile.Count(loaded, {block, 0, 0, kSlabChannels},
                   {loaded.begin, nullptr, channel, args.residual != nullptr, &bits});
        continue;
      }
      WindowCursor cursor(args.window, loaded.begin);
      for (Range batch = {0, loaded.begin}; batch.end < loaded.end;) {
        batch = tile.Batch({batch.end, loaded.end});
        CountPlanes(args, tile, batch, slab, dots);
        if (args.tap_sums != nullptr) RemovePadding(args, cursor, batch.size(), slab, dots);
        FinishBatch(args, batch, slab, dots);
      }
    }
  }
}

void LowBitConv(const LowBitConvArgs& args, Range pixels, Range slabs, void* scratch) {
  (args.bits.depthwise        ? LowBitDepthwise
   : EncodedRows::Suits(args) ? ConvolvePlanes<EncodedRows>
                              : ConvolvePlanes<GatheredTile>)(args, pixels, slabs, scratch);
}
