// LceBconv2d, in one shape for every path: gather a tile of patches; then, for each slab of output
// channels and each batch of pixels, count differing bits and finish those pixels while their
// distances are hot. Only the counter differs between paths. Included by counting-inl.h.

// Enough pixels that a block of filters is fetched rarely, and few enough to stay in cache.
constexpr size_t kTileQuads = 14;

// Where a tile's patches, and the counter's encoding of them, lie in scratch space.
class TileLayout {
 public:
  explicit TileLayout(const BinaryConvArgs& args)
      : patch_bytes_(kQuad * args.patch_words * sizeof(uint32_t)),
        encoded_bytes_(EncodedQuadBytes(args.patch_words)),
        encoded_start_(RoundUp(kTileQuads * patch_bytes_, 64) + 64),
        group_bytes_(RoundUp(encoded_start_ + kTileQuads * encoded_bytes_, 64)) {}

  size_t group_bytes() const { return group_bytes_; }
  uint32_t* Patches(void* scratch, size_t group, size_t quad) const {
    return reinterpret_cast<uint32_t*>(Start(scratch, group) + quad * patch_bytes_);
  }
  void* Encoded(void* scratch, size_t group, size_t quad) const {
    return Start(scratch, group) + encoded_start_ + quad * encoded_bytes_;
  }

 private:
  char* Start(void* scratch, size_t group) const {
    return static_cast<char*>(scratch) + group * group_bytes_;
  }

  size_t patch_bytes_;
  size_t encoded_bytes_;
  size_t encoded_start_;
  size_t group_bytes_;
};

// A tile whose patches are copied side by side, which serves every window.
class GatheredTile {
 public:
  GatheredTile(const BinaryConvArgs& args, void* scratch)
      : args_(args), layout_(args), scratch_(scratch) {}

  static constexpr bool kRemovesPadding = false;

  static uint64_t ScratchBytes(const BinaryConvArgs& args) {
    return uint64_t{args.groups} * TileLayout(args).group_bytes();
  }

  // Takes the first of these pixels, and returns those that it took.
  HWY_NOINLINE Range Load(const uint32_t* input, Range pixels, Range groups) {
    pixels_ = {pixels.begin, std::min(pixels.end, pixels.begin + kTileQuads * kQuad)};
    for (size_t group = groups.begin; group < groups.end; ++group) {
      GatherPatches(args_.window, input + group * args_.group_step, args_.group_words, pixels_,
                    layout_.Patches(scratch_, group, 0));
      for (size_t quad = 0; quad < CeilDiv(pixels_.size(), kQuad); ++quad) {
        EncodeQuad(layout_.Patches(scratch_, group, quad), args_.patch_words,
                   layout_.Encoded(scratch_, group, quad));
      }
    }
    return pixels_;
  }

  HWY_INLINE Range Batch(Range pixels) const { return FirstBatch(pixels); }

  HWY_INLINE void Count(Range batch, const FilterBlock& block, const Results& results) const {
    const size_t quad = (batch.begin - pixels_.begin) / kQuad;
    CountBatch(args_, layout_.Encoded(scratch_, block.group, quad), layout_.group_bytes(),
               batch.size(), block, results);
  }

 private:
  const BinaryConvArgs& args_;
  TileLayout layout_;
  void* scratch_;
  Range pixels_ = {};
};

// Whether the counter itself can finish whole words of floats or bits.
template <class Tile>
HWY_INLINE bool CanFinish(const BinaryConvArgs& args) {
  return kCounterFinishes && (Tile::kRemovesPadding || args.tap_sums == nullptr);
}

template <class Tile>
void ConvolveTiles(const BinaryConvArgs& args, Range pixels, Range slabs, void* scratch) {
  Tile tile(args, scratch);
  const Range groups = {args.blocks[args.slab_starts[slabs.begin]].group,
                        args.blocks[args.slab_starts[slabs.end] - 1].group + 1};
  alignas(64) int32_t distances[kBatchPixels * kDistanceStride];
  for (Range loaded; pixels.begin < pixels.end; pixels.begin = loaded.end) {
    loaded = tile.Load(args.input, pixels, groups);
    for (size_t slab = slabs.begin; slab < slabs.end; ++slab) {
      const size_t channel = slab * kSlabChannels;
      const Range blocks = {args.slab_starts[slab], args.slab_starts[slab + 1]};
      const bool is_plain = args.output_type != Type::kInt8 && blocks.size() == 1 &&
                            args.blocks[blocks.begin].channels % kBitsPerWord == 0;
      const bool has_residual = is_plain && args.residual != nullptr;
      if (is_plain && CanFinish<Tile>(args)) {
        tile.Count(loaded, args.blocks[blocks.begin],
                   {loaded.begin, nullptr, channel, has_residual});
        continue;
      }
      WindowCursor cursor(args.window, loaded.begin);
      for (Range batch = {0, loaded.begin}; batch.end < loaded.end;) {
        batch = tile.Batch({batch.end, loaded.end});
        for (size_t b = blocks.begin; b < blocks.end; ++b) {
          tile.Count(batch, args.blocks[b],
                     {batch.begin, distances + args.blocks[b].first_lane, channel, has_residual});
        }
        if (args.tap_sums != nullptr) RemovePadding(args, cursor, batch.size(), slab, distances);
        if (args.output_type == Type::kInt8) {
          ChooseInt8Finish(args)(args, batch, slab, distances);
        } else {
          FinishPixels(args, batch.begin, 1, batch.size(), slab, distances);
        }
      }
    }
  }
}

uint64_t BinaryConvScratch(const BinaryConvArgs& args) {
  return (EncodedRows::Suits(args) ? EncodedRows::ScratchBytes : GatheredTile::ScratchBytes)(args);
}

void BinaryConv(const BinaryConvArgs& args, Range pixels, Range slabs, void* scratch) {
  (EncodedRows::Suits(args) ? ConvolveTiles<EncodedRows>
                            : ConvolveTiles<GatheredTile>)(args, pixels, slabs, scratch);
}
