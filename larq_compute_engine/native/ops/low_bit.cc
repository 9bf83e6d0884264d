// LceQuantizeLevels and LceLowBitConv2d.
#include "ops/low_bit.h"

#include <cmath>
#include <numeric>

#include "ops/phases.h"

namespace lce::low_bit {
namespace {

constexpr int32_t kFormatVersion = 1;

CustomOptions ReadVersioned(const OptionsReader& file) {
  CustomOptions stored = file.Custom();
  RequireSupported(stored["version"] == kFormatVersion, "it is of version ", stored["version"],
                   ", and this engine reads version ", kFormatVersion, "; upgrade lce-engine");
  return stored;
}

bool ReadFlag(const CustomOptions& stored, const char* key) {
  Require(stored[key] == 0 || stored[key] == 1, key, " is ", stored[key], ", not 0 or 1");
  return stored[key] == 1;
}

void RequireLevels(int64_t levels) {
  RequireSupported(levels >= 2 && levels <= kMaxLevels, "values may have 2 to ", kMaxLevels,
                   " levels, not ", levels);
}

const Tensor& Constant(const Tensor& tensor) {
  Require(tensor.constant != nullptr, "tensor '", tensor.name, "' must be constant");
  return tensor;
}

void ReadLevels(const OptionsReader& file, Op& op) {
  op.options = LevelOptions{ReadFlag(ReadVersioned(file), "above")};
}

void CheckLevels(const OpChecker& check) {
  check.Arity(2, 2);
  const Tensor& input = check.Input(0, kFloat);
  const Tensor& thresholds = Constant(check.Input(1, kFloat, 1));
  Require(!input.shape.empty(), "tensor '", input.name, "' has no axis to pack");
  RequireLevels(int64_t{thresholds.shape[0]} + 1);
  const float* values = thresholds.values<float>();
  Require(std::none_of(values, values + thresholds.shape[0], [](float t) { return std::isnan(t); }),
          "a threshold in '", thresholds.name, "' is not a number");
  check.Output({Type::kInt32});
  WideShape shape(input.shape.begin(), input.shape.end());
  shape.back() = PackedWords(shape.back()) * Planes(thresholds.shape[0] + 1).count;
  check.SetOutputShape(shape);
}

void LevelsReference(const Call& call) {
  const Operand& input = call.inputs[0];
  const float* thresholds = call.inputs[1].as<float>();
  const int32_t steps = call.inputs[1].shape()[0];
  const Planes planes(steps + 1);
  const bool above = call.op->as<LevelOptions>().above;
  const size_t channels = input.shape().back();
  auto* words = call.outputs[0].as<uint32_t>();
  std::fill_n(words, call.outputs[0].tensor->elements(), 0);
  for (size_t i = 0, count = input.tensor->elements(); i < count; ++i) {
    const float x = input.as<float>()[i];
    const auto passed = std::count_if(thresholds, thresholds + steps,
                                      [&](float t) { return above ? x > t : x < t; });
    const uint32_t code = planes.Code(static_cast<int32_t>(passed));
    for (size_t p = 0; p < planes.count; ++p) {
      const size_t row = i / channels * planes.count + p;
      words[row * PackedWords(channels) + i % channels / kBitsPerWord] |=
          (code >> p & 1) << i % channels % kBitsPerWord;
    }
  }
}

Step MakeLevelsStep(const StepContext& context) {
  const int32_t steps = context.Input(1).shape[0];
  const Planes planes(steps + 1);
  LevelsArgs args = {};
  args.input = context.InputData<float>(0);
  args.channels = context.Input(0).shape.back();
  args.above = context.op.as<LevelOptions>().above;
  args.steps = steps;
  float* first = args.thresholds.data();
  std::copy_n(context.Input(1).values<float>(), steps, first);
  std::sort(first, first + steps);
  if (!args.above) std::reverse(first, first + steps);
  args.planes = planes.count;
  for (int32_t i = 0; i < steps; ++i) args.toggles[i] = planes.Toggles(i);
  args.output = context.OutputData<uint32_t>();
  return SharedStep(
      context.kernels->quantize_levels, args,
      context.Share(context.Input(0).elements() / args.channels, uint64_t{args.channels} * steps));
}

void ReadConvolution(const OptionsReader& file, Op& op) {
  const CustomOptions stored = ReadVersioned(file);
  Options& options = op.options.emplace<Options>();
  options.sliding = ReadSliding(stored);
  options.sliding.rows.taps = stored["filter_height"];
  options.sliding.columns.taps = stored["filter_width"];
  options.sliding.rows.dilation = stored["dilation_height_factor"];
  options.sliding.columns.dilation = stored["dilation_width_factor"];
  options.pad_with_ones = ReadFlag(stored, "pad_values");
  options.channels_in = stored["channels_in"];
  options.groups = stored["groups"];
  options.low_bit.input_levels = stored["input_levels"];
  options.low_bit.filter_levels = stored["filter_levels"];
  if ((options.low_bit.transposed = ReadFlag(stored, "transposed"))) {
    options.low_bit.extra_rows = stored["output_padding_height"];
    options.low_bit.extra_columns = stored["output_padding_width"];
  }
}

void SetTransposedShape(const OpChecker& check, const Shape& input, int32_t channels) {
  Options& options = check.op().as<Options>();
  Sliding& sliding = options.sliding;
  const auto size = [&](const WindowAxis& axis, int64_t inputs, int32_t extra) {
    Require(extra >= 0 && extra < axis.stride, "its output padding is ", extra,
            ", but must be at least 0 and less than the stride of ", axis.stride);
    RequireSupported(axis.dilation == 1, "a transposed convolution cannot have dilation");
    return (inputs - 1) * axis.stride + (sliding.same_padding ? 1 : axis.taps) + extra;
  };
  check.SetOutputShape(WideShape{input[0], size(sliding.rows, input[1], options.low_bit.extra_rows),
                                 size(sliding.columns, input[2], options.low_bit.extra_columns),
                                 channels});
  Slide(sliding, check.Output(kFloat).shape, channels);
}

void CheckConvolution(const OpChecker& check) {
  Op& op = check.op();
  Options& options = op.as<Options>();
  const int32_t input_levels = options.low_bit.input_levels;
  const int32_t filter_levels = options.low_bit.filter_levels;
  check.Arity(5, 5);
  RequireLevels(input_levels);
  RequireLevels(filter_levels);
  const Tensor& input = check.Input(kActivations, {Type::kInt32}, 4);
  const Tensor& filter = Constant(check.Input(kFilter, {Type::kInt32}, 3));
  const int32_t channels = filter.shape[0];
  const int64_t words = PackedWords(int64_t{options.channels_in});
  Require(words > 0 && words * static_cast<int64_t>(Planes(input_levels).count) == input.shape[3],
          options.channels_in, " channels of ", input_levels, " levels do not fill the input's ",
          input.shape[3], " words to a pixel");
  Require(options.groups > 0 && options.channels_in % options.groups == 0 &&
              channels % options.groups == 0,
          options.groups, " groups do not divide ", options.channels_in, " inputs and ", channels,
          " outputs");
  const Sliding& sliding = options.sliding;
  Require(sliding.rows.taps > 0 && sliding.columns.taps > 0, "the filter's size must be positive");
  const int64_t taps = int64_t{sliding.rows.taps} * sliding.columns.taps;
  RequireSupported(
      taps <= kMaxDotProduct / (words * kBitsPerWord * (input_levels - 1) * (filter_levels - 1)),
      "dot products that could pass ", kMaxDotProduct, " are not supported");
  const WideShape expected = {channels, static_cast<int64_t>(Planes(filter_levels).count),
                              PackedWords(taps * (options.channels_in / options.groups))};
  Require(std::equal(expected.begin(), expected.end(), filter.shape.begin()), "filter '",
          filter.name, "' has the shape ", filter.shape, ", but its options say ", expected);
  Constant(check.PerChannel(kMultiplier, Type::kFloat32, channels));
  Constant(check.PerChannel(kBias, Type::kFloat32, channels));
  if (op.HasInput(kOffsets)) {
    const auto* offsets =
        Constant(check.PerChannel(kOffsets, Type::kInt32, channels)).values<int32_t>();
    RequireSupported(std::all_of(offsets, offsets + channels,
                                 [](int32_t x) { return x >= -kMaxOffset && x <= kMaxOffset; }),
                     "offsets beyond ", kMaxOffset, " are not supported");
  }
  check.Output(kFloat);
  options.result = op.outputs[0];
  if (options.low_bit.transposed) return SetTransposedShape(check, input.shape, channels);
  check.SetOutputShape(Slide(options.sliding, input.shape, channels));
}

// The value at one position of bit planes that lie `plane_words` apart.
int32_t ValueAt(const uint32_t* words, const Planes& planes, size_t plane_words, size_t bit) {
  int32_t value = 0;
  for (size_t p = 0; p < planes.count; ++p) {
    const bool negative = words[p * plane_words + bit / kBitsPerWord] >> bit % kBitsPerWord & 1;
    value += negative ? -planes.weights[p] : planes.weights[p];
  }
  return value;
}

// Calls visit(tap, input position) for each tap of an output position. It may lie outside, as it
// does for a tap of a transposed convolution that falls between two inputs.
template <typename Visit>
void ForEachInput(const Options& options, const WindowAxis& axis, int32_t output, Visit visit) {
  for (int32_t tap = 0; tap < axis.taps; ++tap) {
    if (options.low_bit.transposed) {
      const int32_t spread = output + axis.pad_before - tap;
      visit(tap, spread % axis.stride == 0 ? spread / axis.stride : -1);
    } else {
      visit(tap, axis.InputIndex(output, tap));
    }
  }
}

void ConvolutionReference(const Call& call) {
  const Options& options = call.op->as<Options>();
  const Sliding& sliding = options.sliding;
  const Shape& input = call.inputs[kActivations].shape();
  const Shape& filter = call.inputs[kFilter].shape();
  const Planes input_planes(options.low_bit.input_levels);
  const Planes filter_planes(options.low_bit.filter_levels);
  const int32_t depth = options.channels_in / options.groups;
  ForEachIndex(call.outputs[0].shape(), [&](const Index& index, size_t offset) {
    const int32_t channel = index[3];
    const int32_t first_input = channel / (filter[0] / options.groups) * depth;
    const uint32_t* weights = call.inputs[kFilter].as<uint32_t>() + Offset(filter, {channel});
    int32_t dot = call.op->HasInput(kOffsets) ? call.inputs[kOffsets].as<int32_t>()[channel] : 0;
    ForEachInput(options, sliding.rows, index[1], [&](int32_t tap_y, int32_t y) {
      ForEachInput(options, sliding.columns, index[2], [&](int32_t tap_x, int32_t x) {
        const bool inside = y >= 0 && y < input[1] && x >= 0 && x < input[2];
        if (!inside && !options.pad_with_ones) return;
        const uint32_t* pixel = call.inputs[kActivations].as<uint32_t>() +
                                (inside ? Offset(input, {index[0], y, x, 0}) : 0);
        const int32_t first_weight = (tap_y * sliding.columns.taps + tap_x) * depth;
        for (int32_t i = 0; i < depth; ++i) {
          const int32_t value = inside ? ValueAt(pixel, input_planes,
                                                 PackedWords(options.channels_in), first_input + i)
                                       : options.low_bit.input_levels - 1;
          dot += value * ValueAt(weights, filter_planes, filter[2], first_weight + i);
        }
      });
    });
    call.outputs[0].as<float>()[offset] =
        Activate(dot, *call.op) * call.inputs[kMultiplier].as<float>()[channel] +
        call.inputs[kBias].as<float>()[channel];
  });
}

FilterPlanes FindFilterPlanes(const StepContext& context) {
  const Options& options = context.op.as<Options>();
  const std::vector<int>& separate = options.low_bit.filters;
  const Tensor& filter = context.Input(kFilter);
  FilterPlanes found = {
      Planes(options.low_bit.filter_levels), {}, ElementCount(filter.shape, 1), 0};
  found.tap_bits =
      separate.empty() ? options.channels_in / options.groups : filter.shape[3] * kBitsPerWord;
  for (size_t p = 0; p < found.planes.count; ++p) {
    found.words[p] = separate.empty() ? filter.values<uint32_t>() + p * filter.shape[2]
                                      : context.graph.tensors[separate[p]].values<uint32_t>();
  }
  return found;
}

// All but its window and its taps.
Layout MakeLayout(const StepContext& context) {
  const Options& options = context.op.as<Options>();
  Layout layout = {};
  layout.input = Planes(options.low_bit.input_levels);
  layout.channels_in = options.channels_in;
  layout.channels = context.Input(kFilter).shape[0];
  layout.groups = options.groups;
  layout.filter = FindFilterPlanes(context);
  layout.zero_padded =
      !options.pad_with_ones && (options.low_bit.transposed || options.sliding.same_padding);
  if (options.low_bit.transposed && options.pad_with_ones) {
    layout.padding_taps = size_t{1} * options.sliding.rows.taps * options.sliding.columns.taps;
  }
  layout.offsets.resize(layout.channels);
  for (size_t c = 0; c < layout.channels && context.op.HasInput(kOffsets); ++c) {
    // A sum of LceBconv2d has them as a bias.
    const Tensor& offsets = context.Input(kOffsets);
    layout.offsets[c] = offsets.type == Type::kInt32
                            ? offsets.values<int32_t>()[c]
                            : static_cast<int32_t>(offsets.values<float>()[c]);
  }
  return layout;
}

// A sum of LceBconv2d may have one value for all channels, or none.
const float* PerChannel(const StepContext& context, size_t position, float absent) {
  const size_t channels = context.Input(kFilter).shape[0];
  auto* values = context.memory.Allocate<float>(RoundUp(channels, kSlabChannels));
  const Tensor* given = context.op.HasInput(position) ? &context.Input(position) : nullptr;
  for (size_t c = 0; c < channels; ++c) {
    values[c] = given != nullptr ? given->values<float>()[c % given->elements()] : absent;
  }
  return values;
}

// The input, and all that follows the dot products.
LowBitConvArgs BindTensors(const StepContext& context) {
  const Op& op = context.op;
  const Options& options = op.as<Options>();
  LowBitConvArgs args = {};
  args.input = context.InputData<uint32_t>(kActivations);
  args.output_type = Type::kFloat32;
  if (context.Output().type == Type::kFloat32) args.output = context.OutputData();
  args.distance_bounds = op.activation;
  args.slopes = PerChannel(context, kMultiplier, 1);
  args.intercepts = PerChannel(context, kBias, 0);
  if (op.HasInput(kResidual)) args.residual = context.InputData(kResidual);
  args.residual_activation = options.residual_activation;
  args.signs = binary_convolution::FusedSigns(context);
  return args;
}

uint64_t CostOfSlab(const LowBitConvArgs& args) {
  if (args.bits.depthwise) return uint64_t{2} * kSlabChannels;
  return uint64_t{args.patch_words} * args.bits.input.count * args.bits.filter_planes *
         kSlabChannels;
}

LowBitKernel KernelFor(const StepContext& context, const LowBitConvArgs& args) {
  return args.bits.by_bytes ? context.kernels->int8.low_bit_conv
                            : context.kernels->counting.low_bit_conv;
}

struct Phase {
  LowBitConvArgs args;
  size_t pixels;
  LowBitKernel kernel;
};

Phase MakePhase(const StepContext& context, Layout& layout, LowBitConvArgs args, int32_t first_y,
                int32_t first_x) {
  const Sliding& whole = context.op.as<Options>().sliding;
  const Shape& output = context.Output().shape;
  const PhaseAxis rows(whole.rows, first_y, output[1]);
  const PhaseAxis columns(whole.columns, first_x, output[2]);
  const Shape shape = {output[0], rows.outputs, columns.outputs, 1};
  layout.window = MakeWindow({rows.window, columns.window}, context.Input(kActivations).shape,
                             shape, context.memory);
  layout.taps.clear();
  if (rows.first_tap < whole.rows.taps && columns.first_tap < whole.columns.taps) {
    for (int32_t y = 0; y < rows.window.taps; ++y) {
      for (int32_t x = 0; x < columns.window.taps; ++x) {
        layout.taps.push_back(rows.WholeTap(y, whole.rows.stride) * whole.columns.taps +
                              columns.WholeTap(x, whole.columns.stride));
      }
    }
  }
  context.memory.Count(sizeof(Phase));
  PackLayout(layout, *context.kernels, context.memory, args);
  const size_t width = output[2];
  args.bits.placement = {first_y * width + first_x, output[1] * width, whole.rows.stride * width,
                         static_cast<size_t>(whole.columns.stride)};
  return {args, ElementCount(shape), KernelFor(context, args)};
}

Step MakeTransposedStep(const StepContext& context, Layout layout, const LowBitConvArgs& bound) {
  const Sliding& sliding = context.op.as<Options>().sliding;
  const Shape& output = context.Output().shape;
  const size_t slabs = CeilDiv(layout.channels, kSlabChannels);
  std::vector<Phase> phases;
  uint64_t scratch_bytes = 0;
  uint64_t cost = 0;
  for (int32_t y = 0; y < std::min(sliding.rows.stride, output[1]); ++y) {
    for (int32_t x = 0; x < std::min(sliding.columns.stride, output[2]); ++x) {
      const Phase& phase = phases.emplace_back(MakePhase(context, layout, bound, y, x));
      scratch_bytes = std::max(scratch_bytes, phase.kernel.scratch(phase.args));
      cost += CostOfSlab(phase.args) * slabs;
    }
  }
  // The phases take turns, so that they fill the output nearly in order.
  const size_t width = phases[0].args.window.output_width;
  const size_t tile_pixels = RoundUp(size_t{56}, 4 * width);
  const Shares tiles = context.Share(CeilDiv(phases[0].pixels, tile_pixels), tile_pixels * cost);
  return {tiles.count(), scratch_bytes, [=](size_t task, void* scratch) {
            for (size_t tile = tiles[task].begin; tile < tiles[task].end; ++tile) {
              for (const Phase& phase : phases) {
                const size_t end = std::min(phase.pixels, (tile + 1) * tile_pixels);
                phase.kernel.run(phase.args, {tile * tile_pixels, end}, {0, slabs}, scratch);
              }
            }
          }};
}

Step MakeConvolutionStep(const StepContext& context) {
  const Options& options = context.op.as<Options>();
  const Shape& output = context.Output().shape;
  Layout layout = MakeLayout(context);
  LowBitConvArgs args = BindTensors(context);
  if (options.low_bit.transposed) return MakeTransposedStep(context, std::move(layout), args);
  layout.window =
      MakeWindow(options.sliding, context.Input(kActivations).shape, output, context.memory);
  layout.taps.resize(layout.window.taps_y * layout.window.taps_x);
  std::iota(layout.taps.begin(), layout.taps.end(), 0);
  PackLayout(layout, *context.kernels, context.memory, args);
  const LowBitKernel kernel = KernelFor(context, args);
  return ConvolutionStep(kernel.run, args, ElementCount(output, 0, 3),
                         CeilDiv(layout.channels, kSlabChannels), CostOfSlab(args), context.threads,
                         kernel.scratch(args));
}

constexpr OpDefinition kOps[] = {
    {"LceQuantizeLevels", ReadLevels, CheckLevels, LevelsReference, MakeLevelsStep},
    {"LceLowBitConv2d",
     ReadConvolution,
     CheckConvolution,
     ConvolutionReference,
     MakeConvolutionStep,
     {kResidual, kResidual + 1},
     Cost::kCostly},
};

}  // namespace

OpFamily Family() { return kOps; }

}  // namespace lce::low_bit
