// DEPTHWISE_CONV_2D and the three pools. Included by all_kernels-inl.h.

// Reduces kVectors vectors of channels over the window of one output pixel.
template <OpKind kKind, size_t kVectors, typename T, class Lanes>
HWY_INLINE void ReduceWindow(const ChannelwiseArgs& args, const Span& row, const Span& column,
                             const T* input, size_t channel, Lanes lanes, T* output) {
  const hn::ScalableTag<T> d;
  const Window& window = args.window;
  hn::Vec<decltype(d)> results[kVectors];
  LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
    if constexpr (kKind == OpKind::kDepthwiseConv2d) {
      results[v] = lanes.Load(d, args.biases + channel + v * kLanes);
    } else if constexpr (kKind == OpKind::kLceBMaxPool2d) {
      results[v] = hn::Set(d, ~uint32_t{0});
    } else {
      results[v] = hn::Set(d, kKind == OpKind::kMaxPool2d ? Bounds().low : 0);
    }
  }
  for (size_t y = 0; y < row.taps; ++y) {
    size_t from = y * window.tap_y_step + channel;
    size_t tap =
        ((row.first_tap + y) * window.taps_x + column.first_tap) * window.pixel_step + channel;
    _Pragma("GCC unroll 1") for (size_t x = 0; x < column.taps; ++x) {
      LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        const auto value = lanes.Load(d, input + from + v * kLanes);
        if constexpr (kKind == OpKind::kDepthwiseConv2d) {
          results[v] =
              hn::MulAdd(value, lanes.Load(d, args.weights + tap + v * kLanes), results[v]);
        } else if constexpr (kKind == OpKind::kLceBMaxPool2d) {
          results[v] = hn::And(value, results[v]);
        } else if constexpr (kKind == OpKind::kMaxPool2d) {
          results[v] = hn::Max(value, results[v]);
        } else {
          results[v] = hn::Add(value, results[v]);
        }
      }
      from += window.tap_x_step;
      tap += window.pixel_step;
    }
  }
  LCE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
    if constexpr (kKind == OpKind::kAveragePool2d) {
      results[v] = Divide(results[v], hn::Set(d, static_cast<float>(row.taps * column.taps)));
    }
    if constexpr (kKind != OpKind::kLceBMaxPool2d) results[v] = Clamp(args.activation)(results[v]);
    lanes.Store(results[v], d, output + channel + v * kLanes);
  }
}

template <OpKind kKind, typename T>
HWY_NOINLINE void ReducePixels(const ChannelwiseArgs& shared_args, Range pixels) {
  const ChannelwiseArgs args = shared_args;  // A copy that the stores below cannot alias.
  const size_t channels = args.window.pixel_step;
  WindowCursor cursor(args.window, pixels.begin);
  for (size_t pixel = pixels.begin; pixel < pixels.end; ++pixel, cursor.Advance()) {
    const Span row = cursor.row();
    const Span column = cursor.column();
    const T* input = static_cast<const T*>(args.input) + cursor.InputOffset();
    T* output = static_cast<T*>(args.output) + pixel * channels;
    size_t i = 0;
    for (; i + 8 * kLanes <= channels; i += 8 * kLanes) {
      ReduceWindow<kKind, 8>(args, row, column, input, i, Whole(), output);
    }
    for (; i + 2 * kLanes <= channels; i += 2 * kLanes) {
      ReduceWindow<kKind, 2>(args, row, column, input, i, Whole(), output);
    }
    ForEachVector({i, channels}, [&](size_t channel, auto lanes) LCE_LAMBDA {
      ReduceWindow<kKind, 1>(args, row, column, input, channel, lanes, output);
    });
  }
}

void Channelwise(const ChannelwiseArgs& args, Range pixels) {
  switch (args.kind) {
    case OpKind::kDepthwiseConv2d:
      return ReducePixels<OpKind::kDepthwiseConv2d, float>(args, pixels);
    case OpKind::kLceBMaxPool2d:
      return ReducePixels<OpKind::kLceBMaxPool2d, uint32_t>(args, pixels);
    case OpKind::kMaxPool2d:
      return ReducePixels<OpKind::kMaxPool2d, float>(args, pixels);
    default:
      return ReducePixels<OpKind::kAveragePool2d, float>(args, pixels);
  }
}
