#include "ops/sliding.h"

namespace lce {
namespace {

constexpr int64_t kMaxWindowReach = 1 << 24;

// Returns the output size.
int64_t SlideAxis(WindowAxis& axis, int64_t input, bool same_padding) {
  Require(axis.taps > 0 && axis.stride > 0 && axis.dilation > 0,
          "window size, stride and dilation must be positive, but are ", axis.taps, ", ",
          axis.stride, " and ", axis.dilation);
  const int64_t span = int64_t{axis.taps - 1} * axis.dilation + 1;
  RequireSupported(std::max<int64_t>({span, axis.stride, axis.dilation}) <= kMaxWindowReach,
                   "windows, strides and dilations above ", kMaxWindowReach, " are not supported");
  if (!same_padding) {
    Require(span <= input, "its window spans ", span, ", but the input only ", input);
    axis.pad_before = 0;
    return CeilDiv(input - span + 1, axis.stride);
  }
  const int64_t output = CeilDiv(input, axis.stride);
  const int64_t padding = std::max<int64_t>(0, (output - 1) * axis.stride + span - input);
  axis.pad_before = static_cast<int32_t>(padding / 2);
  return output;
}

bool IsSamePadding(int32_t code) {
  Require(code == 0 || code == 1, "padding is ", code, ", but must be 0 (SAME) or 1 (VALID)");
  return code == 0;
}

const Span* MakeSpans(const WindowAxis& axis, int32_t input, int32_t output, MemoryPool& memory) {
  Span* spans = memory.Allocate<Span>(output);
  for (int32_t position = 0; position < output; ++position) {
    const int32_t start = axis.InputIndex(position, 0);
    const int32_t first = CeilDiv(std::max(0, -start), axis.dilation);
    const int32_t end = std::min(axis.taps, CeilDiv(input - start, axis.dilation));
    if (first >= end) continue;
    spans[position] = {static_cast<uint32_t>(axis.InputIndex(position, first)),
                       static_cast<uint32_t>(first), static_cast<uint32_t>(end - first)};
  }
  return spans;
}

}  // namespace

Sliding ReadSliding(const TableReader& options) {
  Sliding sliding;
  sliding.same_padding = IsSamePadding(options.Scalar<int8_t>(0));
  sliding.columns.stride = options.Scalar<int32_t>(1);
  sliding.rows.stride = options.Scalar<int32_t>(2);
  return sliding;
}

Sliding ReadSliding(const CustomOptions& options) {
  Sliding sliding;
  sliding.same_padding = IsSamePadding(options["padding"]);
  sliding.rows.stride = options["stride_height"];
  sliding.columns.stride = options["stride_width"];
  return sliding;
}

WideShape Slide(Sliding& sliding, const Shape& input, int32_t output_channels) {
  return {input[0], SlideAxis(sliding.rows, input[1], sliding.same_padding),
          SlideAxis(sliding.columns, input[2], sliding.same_padding), output_channels};
}

Window MakeWindow(const Sliding& sliding, const Shape& input, const Shape& output,
                  MemoryPool& memory) {
  const WindowAxis& rows = sliding.rows;
  const WindowAxis& columns = sliding.columns;
  Window window = {};
  window.output_height = output[1];
  window.output_width = output[2];
  window.taps_y = rows.taps;
  window.taps_x = columns.taps;
  window.image_step = ElementCount(input, 1);
  window.row_step = ElementCount(input, 2);
  window.pixel_step = input[3];
  window.tap_y_step = window.row_step * rows.dilation;
  window.tap_x_step = window.pixel_step * columns.dilation;
  window.rows = MakeSpans(rows, input[1], output[1], memory);
  window.columns = MakeSpans(columns, input[2], output[2], memory);
  window.stride_y = rows.stride;
  window.is_dilated = rows.dilation > 1 || columns.dilation > 1;
  window.stride_step = window.pixel_step * columns.stride;
  for (size_t x = 0; x < window.output_width; ++x) {
    if (window.columns[x].taps == window.taps_x) window.interior_end = x + 1;
  }
  return window;
}

Step ChannelwiseStep(const StepContext& context, ChannelwiseArgs args, const Shape& output) {
  args.type = context.Output().type;
  args.input = context.RealInput(0);
  args.activation = context.op.activation;
  args.output = context.RealOutput();
  args.lowest = args.output.encoding.Encode(args.activation.low);
  args.highest = args.output.encoding.Encode(args.activation.high);
  const uint64_t taps = uint64_t{args.window.taps_y} * args.window.taps_x;
  const uint64_t cost = std::min<uint64_t>(taps, kMaxElements / output[3]) * output[3];
  const auto kernel = context.kernels->channelwise;
  Step step = SharedStep(kernel, args, context.Share(ElementCount(output, 0, 3), cost));
  const size_t width = args.window.output_width;
  step.write_band = [=](Range rows, Band band, void*) {
    ChannelwiseArgs banded = args;
    banded.output.data = band.data;
    banded.first_pixel = band.first_row * width;
    kernel(banded, {rows.begin * width, rows.end * width});
  };
  step.read_band = [=](Range rows, Band band) {
    ChannelwiseArgs banded = args;
    banded.input.data = band.data;
    banded.window.first_input = band.first_row * args.window.row_step;
    kernel(banded, {rows.begin * width, rows.end * width});
  };
  return step;
}

}  // namespace lce
