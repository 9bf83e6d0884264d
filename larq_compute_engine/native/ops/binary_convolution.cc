// LceBconv2d.
#include "ops/binary_convolution.h"

#include <bitset>
#include <cfloat>

#include "ops/packed_bits.h"

namespace lce::binary_convolution {
namespace {

// Up to here every dot product, doubled, is exact in float32.
constexpr int64_t kMaxFilterBits = 1 << 23;

// A binary convolution works in distances: for a filter of K bits and a dot product d, K - d,
// which is twice the number of bits that differ. The output is distance * slope + intercept.
struct DistanceMap {
  float slope;
  float intercept;
};

int32_t FilterBits(const Options& options) {
  return options.sliding.rows.taps * options.sliding.columns.taps *
         (options.channels_in / options.groups);
}

DistanceMap MapDistances(int32_t filter_bits, double multiplier, double bias,
                         const Tensor& output) {
  const double intercept = bias + filter_bits * multiplier;
  if (output.type != Type::kInt8) {
    return {static_cast<float>(-multiplier), static_cast<float>(intercept)};
  }
  // These would make every result NaN, which counts as 0. With the rest kept finite, none is.
  if (!std::isfinite(multiplier) || std::isnan(bias)) return {0, 0};
  const auto finite = [](double v) {
    return static_cast<float>(std::clamp<double>(v, -FLT_MAX, FLT_MAX));
  };
  const double scale = output.scales[0];
  return {finite(-multiplier / scale), finite(intercept / scale + ZeroPoint(output))};
}

// The activation of a binary convolution acts on the dot product, so here on the distance.
Bounds DistanceBounds(const Op& bconv) {
  const auto bits = static_cast<float>(FilterBits(bconv.as<Options>()));
  return {bits - std::min(bconv.activation.high, bits),
          bits - std::max(bconv.activation.low, -bits)};
}

void Read(const OptionsReader& file, Op& op) {
  const CustomOptions stored = file.Custom();
  Options& options = op.options.emplace<Options>();
  options.sliding = ReadSliding(stored);
  options.sliding.rows.dilation = stored["dilation_height_factor"];
  options.sliding.columns.dilation = stored["dilation_width_factor"];
  options.channels_in = stored["channels_in"];
  const int32_t pad_values = stored["pad_values"];
  Require(pad_values == 0 || pad_values == 1, "pad_values is ", pad_values, ", not 0 or 1");
  options.pad_with_ones = pad_values == 1;
  // The format says that an unknown activation runs as none.
  op.activation = ActivationBounds(stored["fused_activation_function"]).value_or(Bounds());
}

void RequireConstant(const Tensor& tensor) {
  Require(tensor.constant != nullptr, "tensor '", tensor.name, "' must be constant");
}

void CheckGroups(const Tensor& input, const Tensor& filter, Options& options) {
  const int32_t words = input.shape[3];
  Require(options.channels_in > 0 && PackedWords(int64_t{options.channels_in}) == words,
          "channels_in is ", options.channels_in, ", but the input has ", words,
          " words to a pixel");
  Require(words % filter.shape[3] == 0, "the filter's ", filter.shape[3],
          " words to a tap do not divide the input's ", words);
  options.groups = words / filter.shape[3];
  Require(options.groups == 1 || options.channels_in % kBitsPerWord == 0, "with ", options.groups,
          " groups, each needs a multiple of 32 input channels; there are ", options.channels_in);
  Require(filter.shape[0] % options.groups == 0, options.groups, " groups do not divide ",
          filter.shape[0], " output channels");
}

void CheckSpareBits(const Tensor& filter, int32_t channels_in) {
  const int used_bits = channels_in % kBitsPerWord;
  if (used_bits == 0) return;
  const size_t words = filter.shape[3];
  for (size_t last = words - 1, end = filter.elements(); last < end; last += words) {
    Require(filter.values<uint32_t>()[last] >> used_bits == 0, "filter '", filter.name,
            "' has bits set beyond its ", channels_in, " channels");
  }
}

void Check(const OpChecker& check) {
  Op& op = check.op();
  Options& options = op.as<Options>();
  check.Arity(5, 5);
  const Tensor& input = check.Input(kActivations, {Type::kInt32}, 4);
  const Tensor& filter = check.Input(kFilter, {Type::kInt32}, 4);
  RequireConstant(filter);
  CheckGroups(input, filter, options);
  CheckSpareBits(filter, options.channels_in);
  RequireSupported(ElementCount(filter.shape, 1) <= kMaxFilterBits / kBitsPerWord,
                   "filters of more than ", kMaxFilterBits, " bits each are not supported");
  options.sliding.rows.taps = filter.shape[1];
  options.sliding.columns.taps = filter.shape[2];
  options.result = op.outputs[0];

  const int32_t channels = filter.shape[0];
  const Tensor& output = check.Output({Type::kFloat32, Type::kInt8, Type::kInt32});
  RequireInt8Quantization(output);
  if (output.type == Type::kInt32) {
    RequireConstant(check.PerChannel(kThreshold, Type::kInt32, channels));
    check.SetOutputShape(Slide(options.sliding, input.shape, PackedWords(channels)));
    op.inputs[kMultiplier] = op.inputs[kBias] = kNoTensor;
  } else {
    RequireConstant(check.PerChannel(kMultiplier, Type::kFloat32, channels));
    RequireConstant(check.PerChannel(kBias, Type::kFloat32, channels));
    check.SetOutputShape(Slide(options.sliding, input.shape, channels));
    op.inputs[kThreshold] = kNoTensor;
  }
}

int32_t DotProduct(const Call& call, const Index& output) {
  const Options& options = call.op->as<Options>();
  const Sliding& sliding = options.sliding;
  const Operand& input = call.inputs[kActivations];
  const Operand& filter = call.inputs[kFilter];
  const int32_t words = filter.shape()[3];
  const int32_t group = output[3] / (filter.shape()[0] / options.groups);
  int32_t dot = 0;
  for (int32_t tap_y = 0; tap_y < sliding.rows.taps; ++tap_y) {
    for (int32_t tap_x = 0; tap_x < sliding.columns.taps; ++tap_x) {
      const int32_t y = sliding.rows.InputIndex(output[1], tap_y);
      const int32_t x = sliding.columns.InputIndex(output[2], tap_x);
      const bool inside = y >= 0 && y < input.shape()[1] && x >= 0 && x < input.shape()[2];
      if (!inside && !options.pad_with_ones) continue;
      const uint32_t* weights =
          filter.as<uint32_t>() + Offset(filter.shape(), {output[3], tap_y, tap_x, 0});
      const uint32_t* values =
          inside ? input.as<uint32_t>() + Offset(input.shape(), {output[0], y, x, group * words})
                 : nullptr;
      dot += options.channels_in / options.groups;
      for (int32_t word = 0; word < words; ++word) {
        const std::bitset<kBitsPerWord> differing(weights[word] ^ (inside ? values[word] : 0));
        dot -= 2 * static_cast<int32_t>(differing.count());
      }
    }
  }
  return dot;
}

void Reference(const Call& call) {
  const Operand& output = call.outputs[0];
  const Index sizes = {output.shape()[0], output.shape()[1], output.shape()[2],
                       call.inputs[kFilter].shape()[0]};
  const int32_t filter_bits = FilterBits(call.op->as<Options>());
  const Bounds bounds = DistanceBounds(*call.op);
  const Bits bits(output, sizes[3]);
  if (output.type() == Type::kInt32) bits.Clear();

  ForEachIndex(sizes, 4, [&](const Index& index, size_t offset) {
    const int32_t channel = index[3];
    const int32_t distance = filter_bits - DotProduct(call, index);
    if (output.type() == Type::kInt32) {
      if (distance > 2 * int64_t{call.inputs[kThreshold].as<int32_t>()[channel]}) bits.Set(offset);
      return;
    }
    const DistanceMap map = MapDistances(filter_bits, call.inputs[kMultiplier].as<float>()[channel],
                                         call.inputs[kBias].as<float>()[channel], *output.tensor);
    const float value =
        std::clamp(static_cast<float>(distance), bounds.low, bounds.high) * map.slope +
        map.intercept;
    if (output.type() == Type::kFloat32) {
      output.as<float>()[offset] = value;
    } else {
      output.as<int8_t>()[offset] = RoundToInt8(value, 0);
    }
  });
}

// Cuts the filters at every boundary of a slab or a group.
void PackFilters(const StepContext& context, size_t slabs, BinaryConvArgs& args) {
  const size_t group_channels = args.channels / args.groups;
  const auto block_end = [&](size_t channel) {
    return std::min(RoundUp(channel + 1, kSlabChannels), RoundUp(channel + 1, group_channels));
  };
  size_t count = 0;
  for (size_t channel = 0; channel < args.channels; channel = block_end(channel)) ++count;

  const size_t block_bytes = context.kernels->counting.filter_block_bytes(args);
  auto* weights = context.memory.Allocate<uint8_t>(uint64_t{count} * block_bytes);
  auto* blocks = context.memory.Allocate<FilterBlock>(count);
  auto* slab_starts = context.memory.Allocate<size_t>(slabs + 1);
  for (size_t b = 0, channel = 0; b < count; ++b, channel = block_end(channel)) {
    blocks[b] = {weights + b * block_bytes, channel / group_channels, channel % kSlabChannels,
                 block_end(channel) - channel};
    context.kernels->counting.pack_filter_block(
        args, context.Input(kFilter).values<uint32_t>() + channel * args.patch_words,
        block_end(channel) - channel, weights + b * block_bytes);
    slab_starts[channel / kSlabChannels + 1] = b + 1;
  }
  args.blocks = blocks;
  args.slab_starts = slab_starts;
}

// The dot products of each filter's taps with all +1, as a summed-area table.
const int32_t* SumTaps(const StepContext& context, size_t slabs, const BinaryConvArgs& args) {
  const Options& options = context.op.as<Options>();
  const size_t rows = args.window.taps_y + 1;
  const size_t row_step = (args.window.taps_x + 1) * kSlabChannels;
  auto* sums = context.memory.Allocate<int32_t>(uint64_t{slabs} * rows * row_step);
  const uint32_t* word = context.Input(kFilter).values<uint32_t>();
  for (size_t channel = 0; channel < args.channels; ++channel) {
    int32_t* table = sums + channel / kSlabChannels * rows * row_step + channel % kSlabChannels;
    for (size_t y = 1; y < rows; ++y) {
      int32_t row_sum = 0;
      for (size_t x = kSlabChannels; x < row_step; x += kSlabChannels) {
        row_sum += options.channels_in / options.groups;
        for (size_t i = 0; i < args.group_words; ++i) {
          row_sum -= 2 * static_cast<int32_t>(std::bitset<kBitsPerWord>(*word++).count());
        }
        table[y * row_step + x] = table[(y - 1) * row_step + x] + row_sum;
      }
    }
  }
  return sums;
}

void PrepareThresholds(const StepContext& context, size_t slabs, BinaryConvArgs& args) {
  auto* thresholds = context.memory.Allocate<int32_t>(uint64_t{slabs} * kSlabChannels);
  for (size_t channel = 0; channel < args.channels; ++channel) {
    const int64_t doubled = 2 * int64_t{context.Input(kThreshold).values<int32_t>()[channel]};
    thresholds[channel] = static_cast<int32_t>(std::clamp<int64_t>(doubled, INT32_MIN, INT32_MAX));
  }
  args.thresholds = thresholds;
}

void PrepareDistanceMaps(const StepContext& context, size_t slabs, BinaryConvArgs& args) {
  const Options& options = context.op.as<Options>();
  auto* slopes = context.memory.Allocate<float>(uint64_t{slabs} * kSlabChannels);
  auto* intercepts = context.memory.Allocate<float>(uint64_t{slabs} * kSlabChannels);
  for (size_t channel = 0; channel < args.channels; ++channel) {
    const DistanceMap map = MapDistances(
        FilterBits(options), context.Input(kMultiplier).values<float>()[channel],
        context.Input(kBias).values<float>()[channel], context.graph.tensors[options.result]);
    slopes[channel] = map.slope;
    intercepts[channel] = map.intercept;
  }
  args.slopes = slopes;
  args.intercepts = intercepts;
  args.distance_bounds = DistanceBounds(context.op);
}

// A distance map is monotonic, so the activation can bound its results instead, as int8 does.
void PrepareInt8(const StepContext& context, size_t slabs, BinaryConvArgs& args) {
  auto* lows = context.memory.Allocate<float>(uint64_t{slabs} * kSlabChannels);
  auto* highs = context.memory.Allocate<float>(uint64_t{slabs} * kSlabChannels);
  for (size_t channel = 0; channel < args.channels; ++channel) {
    const auto result = [&](float distance) {
      const float value = distance * args.slopes[channel] + args.intercepts[channel];
      return args.adds_in_float ? value : std::clamp<float>(value, INT8_MIN, INT8_MAX);
    };
    lows[channel] = result(args.distance_bounds.low);
    highs[channel] = result(args.distance_bounds.high);
    if (lows[channel] > highs[channel]) std::swap(lows[channel], highs[channel]);
  }
  args.lows = lows;
  args.highs = highs;
  const Encoding result = EncodingOf(context.graph.tensors[context.op.as<Options>().result]);
  args.output_encoding = result;
  if (!context.op.HasInput(kResidual)) return;
  const Encoding sum = args.output_encoding = EncodingOf(context.Output());
  const Bounds activation = args.residual_activation;
  args.residual_encoding = EncodingOf(context.Input(kResidual));
  if (args.adds_in_float) {
    args.residual_sum.lowest = RoundToInt8(activation.low / sum.scale, sum.zero_point);
    args.residual_sum.highest = RoundToInt8(activation.high / sum.scale, sum.zero_point);
  } else {
    args.residual_sum = SumOf(result, args.residual_encoding, sum, activation);
  }
}

Step MakeFastStep(const StepContext& context) {
  const Op& op = context.op;
  const Options& options = op.as<Options>();
  const Shape& filter = context.Input(kFilter).shape;
  const Tensor& output = context.Output();
  BinaryConvArgs args = {};
  args.window =
      MakeWindow(options.sliding, context.Input(kActivations).shape, output.shape, context.memory);
  args.input = context.InputData<uint32_t>(kActivations);
  args.groups = options.groups;
  args.group_words = args.group_step = filter[3];
  args.patch_words = ElementCount(filter, 1);
  args.channels = filter[0];
  const Type result_type = context.graph.tensors[options.result].type;
  args.adds_in_float = result_type == Type::kFloat32 && output.type == Type::kInt8;
  args.output_type = args.adds_in_float ? Type::kInt8 : result_type;
  if (output.type == args.output_type) args.output = context.OutputData();
  if (op.HasInput(kResidual)) args.residual = context.InputData(kResidual);
  args.residual_activation = options.residual_activation;
  args.signs = FusedSigns(context);

  const size_t slabs = CeilDiv(args.channels, kSlabChannels);
  PackFilters(context, slabs, args);
  if (options.sliding.same_padding && !options.pad_with_ones) {
    args.tap_sums = SumTaps(context, slabs, args);
  }
  (args.output_type == Type::kInt32 ? PrepareThresholds : PrepareDistanceMaps)(context, slabs,
                                                                               args);
  if (args.output_type == Type::kInt8) PrepareInt8(context, slabs, args);
  // The kernel skips an infinite bound, and no distance is beyond these two.
  if (args.distance_bounds.low == 0) args.distance_bounds.low = Bounds().low;
  if (args.distance_bounds.high == 2 * FilterBits(options))
    args.distance_bounds.high = Bounds().high;
  return ConvolutionStep(context.kernels->counting.binary_conv, args,
                         ElementCount(output.shape, 0, 3), slabs,
                         uint64_t{args.patch_words} * kSlabChannels, context.threads,
                         context.kernels->counting.binary_conv_scratch(args));
}

constexpr OpDefinition kOps[] = {
    {"LceBconv2d", Read, Check, Reference, MakeFastStep, {kResidual, kResidual + 1}, Cost::kCostly},
};

}  // namespace

OpFamily Family() { return kOps; }

}  // namespace lce::binary_convolution
