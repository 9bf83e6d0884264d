// Gathers the inputs of a few output pixels into rows, which makes any convolution a small matrix
// product that stays in cache. Included by all_kernels-inl.h.

template <typename T>
constexpr size_t kLongestPiece = 32 / sizeof(T);

// Runs are short, so a call to memcpy would cost more than the copy. Pieces may overlap.
template <size_t kPiece, typename T>
HWY_INLINE void CopyRun(const T* HWY_RESTRICT from, size_t count, T* HWY_RESTRICT to) {
  if constexpr (kPiece > 1) {
    if (count < kPiece) return CopyRun<kPiece / 2>(from, count, to);
  }
  std::memcpy(to, from, kPiece * sizeof(T));
  std::memcpy(to + count - kPiece, from + count - kPiece, kPiece * sizeof(T));
  if constexpr (kPiece == kLongestPiece<T>) {
    for (size_t i = kPiece; i + kPiece < count; i += kPiece) {
      std::memcpy(to + i, from + i, kPiece * sizeof(T));
      __asm__ volatile("");  // Keeps the compiler from turning the loop back into that call.
    }
  }
}

// The common case, a row's interior: each row of each patch is one run of the same length.
template <size_t kPiece, typename T>
HWY_INLINE void GatherRuns(const Window& window, const T* input, size_t run, size_t pixels,
                           T* patches) {
  if constexpr (kPiece > 1) {
    if (run < kPiece) return GatherRuns<kPiece / 2>(window, input, run, pixels, patches);
  }
  const size_t patch_size = window.taps_y * run;
  for (size_t y = 0; y < window.taps_y; ++y) {
    const T* from = input + y * window.tap_y_step;
    for (size_t p = 0; p < pixels; ++p) {
      CopyRun<kPiece>(from + p * window.stride_step, run, patches + p * patch_size + y * run);
    }
  }
}

// Each patch is [tap_y][tap_x][depth], with the byte `outside` outside the image.
template <typename T>
HWY_NOINLINE void GatherPatches(const Window& shared_window, const T* input, size_t depth,
                                Range pixels, T* patches, int8_t outside = 0) {
  const Window window = shared_window;  // A copy that the stores below cannot alias.
  const size_t row_size = window.taps_x * depth;
  const size_t patch_size = window.taps_y * row_size;
  const bool rows_are_runs = window.tap_x_step == depth;
  WindowCursor cursor(window, pixels.begin);
  for (size_t left = pixels.size(), done = 0; left > 0;
       left -= done, patches += done * patch_size, cursor.Advance(done)) {
    if (rows_are_runs && cursor.IsInterior()) {
      done = std::min(left, cursor.InteriorAhead());
      GatherRuns<kLongestPiece<T>>(window, input + cursor.InputOffset(), row_size, done, patches);
      continue;
    }
    done = 1;
    const Span row = cursor.row();
    const Span column = cursor.column();
    if (!cursor.IsInterior()) {
      std::memset(patches, outside, patch_size * sizeof(T));
      if (column.taps == 0) continue;
    }
    const T* from = input + cursor.InputOffset();
    T* to = patches + row.first_tap * row_size + column.first_tap * depth;
    for (size_t y = 0; y < row.taps; ++y) {
      if (rows_are_runs) {
        CopyRun<kLongestPiece<T>>(from + y * window.tap_y_step, column.taps * depth,
                                  to + y * row_size);
        continue;
      }
      for (size_t x = 0; x < column.taps; ++x) {
        CopyRun<kLongestPiece<T>>(from + y * window.tap_y_step + x * window.tap_x_step, depth,
                                  to + y * row_size + x * depth);
      }
    }
  }
}

// A binary convolution counts this many pixels against one block of filters at a time.
constexpr size_t kQuad = 4;
// Distances are counted and finished this many at a time, which spreads the cost of starting.
constexpr size_t kBatchPixels = 7 * kQuad;
constexpr Range FirstBatch(Range pixels) {
  return {pixels.begin, std::min(pixels.end, pixels.begin + kBatchPixels)};
}
// Twice a slab, since a block that starts within a slab still writes all of its lanes.
constexpr size_t kDistanceStride = 2 * kSlabChannels;

// Where a counter puts what it finds for a batch.
struct Results {
  size_t first_pixel;
  int32_t* distances;  // As [pixel][kDistanceStride]. Null to have the counter finish them.
  size_t first_channel = 0;
  bool has_residual = false;             // Of floats, which is worth fetching.
  const BitPlaneArgs* planes = nullptr;  // If the counter is to sum them, and finish.
};
