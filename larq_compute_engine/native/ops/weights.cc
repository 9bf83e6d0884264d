#include "ops/weights.h"

#include <cmath>

namespace lce {
namespace {

float FilterScale(const Tensor& filter, size_t channel) {
  return filter.scales[filter.scales.size() > 1 ? channel : 0];
}

// From a sum of int8 products to steps of the output.
float SumScale(const Tensor& input, const Tensor& filter, const Tensor& output, size_t channel) {
  return static_cast<float>(double{input.scales[0]} * FilterScale(filter, channel) /
                            output.scales[0]);
}

// Calls pack(channel, its block, its lane, some of the `rows`) for all rows of each channel. A
// block has that many rows of `width` words, and is filled `rows_at_once` at a time.
template <typename T, typename Pack>
const T* PackBlocks(const Layer& layer, size_t groups, size_t width, size_t rows,
                    size_t rows_at_once, MemoryPool& memory, const Pack& pack) {
  const size_t group_channels = layer.channels / groups;
  T* const blocks = memory.Allocate<T>(uint64_t{groups} * RoundUp(group_channels, width) * rows);
  T* block = blocks;
  for (size_t first = 0, lanes = 0; first < layer.channels; first += lanes, block += rows * width) {
    lanes = std::min(width, group_channels - first % group_channels);
    for (size_t row = 0; row < rows; row += rows_at_once) {
      for (size_t lane = 0; lane < lanes; ++lane) {
        pack(first + lane, block, lane, Range{row, std::min(rows, row + rows_at_once)});
      }
    }
  }
  return blocks;
}

const float* PackFloats(const StepContext& context, const Layer& layer) {
  constexpr size_t kCachedRows = 96;
  const size_t width = context.kernels->block_channels;
  const size_t step = layer.FilterOffset(0, 1);
  const size_t channel_step = layer.FilterOffset(1, 0);
  return PackBlocks<float>(
      layer, layer.groups, width, layer.patch_size() + 1, kCachedRows, context.memory,
      [&](size_t channel, float* block, size_t lane, Range rows) {
        if (rows.begin == 0 && layer.bias != nullptr)
          block[lane] = layer.bias->values<float>()[channel];
        for (size_t row = std::max<size_t>(rows.begin, 1); row < rows.end; ++row) {
          block[row * width + lane] =
              layer.Weight(channel, channel * channel_step + (row - 1) * step);
        }
      });
}

// A word holds weights that are `columns` apart in a patch: neighbours, or the taps of one column.
const int32_t* PackInt8(const StepContext& context, const Layer& layer, size_t groups, size_t width,
                        size_t columns, size_t run_words) {
  const Int8Kernels& kernels = context.kernels->int8;
  const size_t rows = layer.patch_size() / columns;
  const size_t words = RoundUp(CeilDiv(rows, kernels.word_values), run_words) * columns;
  const size_t step = layer.FilterOffset(0, 1);
  const size_t bits = 32 / kernels.word_values;
  return PackBlocks<int32_t>(
      layer, groups, width, words + 2, words + 2, context.memory,
      [&](size_t channel, int32_t* block, size_t lane, Range /*all*/) {
        auto* to = reinterpret_cast<uint32_t*>(block);  // Sums wrap around, as the kernels' do.
        const int8_t* weights = layer.filter.values<int8_t>() + layer.FilterOffset(channel, 0);
        uint32_t sum = 0;
        uint32_t* row_words = to + 2 * width + WordPlace(0, lane, width, run_words);
        for (size_t row = 0, shift = 0, word = 0; row < rows; ++row) {
          for (size_t column = 0; column < columns; ++column) {
            const auto weight = static_cast<uint32_t>(weights[(row * columns + column) * step]);
            sum += weight;
            row_words[column * width] |= (weight & ((1u << bits) - 1)) << shift;
          }
          shift = (shift + bits) % 32;
          if (shift == 0)
            row_words = to + 2 * width + WordPlace(word += columns, lane, width, run_words);
        }
        to[lane] = (layer.bias != nullptr ? layer.bias->values<int32_t>()[channel] : 0) -
                   sum * (ZeroPoint(layer.input) + kernels.input_offset);
        const float scale = SumScale(layer.input, layer.filter, context.Output(), channel);
        std::memcpy(to + width + lane, &scale, sizeof scale);
      });
}

}  // namespace

void CheckWeights(const OpChecker& check, const Tensor& input, const Tensor& filter,
                  size_t channel_axis, size_t bias_position) {
  const bool quantized = input.type == Type::kInt8;
  const int32_t channels = filter.shape[channel_axis];
  if (quantized) RequireType(filter, {Type::kInt8});
  if (check.op().HasInput(bias_position)) {
    check.PerChannel(bias_position, quantized ? Type::kInt32 : Type::kFloat32, channels);
  }
  RequireInt8Quantization(check.Output({input.type}));
  if (filter.type != Type::kInt8) return;
  const std::vector<float>& scales = filter.scales;
  Require((scales.size() == 1 || (scales.size() == static_cast<size_t>(channels) &&
                                  static_cast<size_t>(filter.quantized_axis) == channel_axis)) &&
              std::all_of(scales.begin(), scales.end(),
                          [](float scale) { return std::isfinite(scale); }),
          "INT8 weights '", filter.name, "' need one scale, or one for each of ", channels,
          " output channels");
  RequireSupported(std::count(filter.zero_points.begin(), filter.zero_points.end(), 0) ==
                       static_cast<ptrdiff_t>(scales.size()),
                   "INT8 weights '", filter.name,
                   "' must have the zero point 0; quantize them symmetrically");
}

WeightedSum::WeightedSum(const Call& call, const Operand& input, const Operand& filter,
                         size_t bias_position, size_t channel)
    : call_(call), input_(input), filter_(filter), channel_(channel), sum_(0) {
  if (!call.op->HasInput(bias_position)) return;
  const Operand& bias = call.inputs[bias_position];
  sum_ = bias.type() == Type::kInt32 ? double{1} * bias.as<int32_t>()[channel]
                                     : bias.as<float>()[channel];
}

void WeightedSum::Add(size_t input_offset, size_t filter_offset, size_t count) {
  const auto add = [&](const auto* values, int32_t zero_point, const auto* weights, float scale) {
    for (size_t i = 0; i < count; ++i) {
      sum_ += (double{1} * values[input_offset + i] - zero_point) *
              (weights[filter_offset + i] * scale);
    }
  };
  if (input_.type() == Type::kInt8) {
    add(input_.as<int8_t>(), ZeroPoint(*input_.tensor), filter_.as<int8_t>(), 1);
  } else if (filter_.type() == Type::kInt8) {
    add(input_.as<float>(), 0, filter_.as<int8_t>(), FilterScale(*filter_.tensor, channel_));
  } else {
    add(input_.as<float>(), 0, filter_.as<float>(), 1);
  }
}

void WeightedSum::Store(size_t output_offset) const {
  const Operand& output = call_.outputs[0];
  if (output.type() == Type::kFloat32)
    return output.SetReal(output_offset, Activate(sum_, *call_.op));
  const auto sum = static_cast<int32_t>(static_cast<int64_t>(sum_));
  const Encoding encoding = EncodingOf(*output.tensor);
  const float scale = SumScale(*input_.tensor, *filter_.tensor, *output.tensor, channel_);
  const Bounds bounds = call_.op->activation;
  output.as<int8_t>()[output_offset] =
      std::clamp(encoding.EncodeSteps(static_cast<float>(sum) * scale), encoding.Encode(bounds.low),
                 encoding.Encode(bounds.high));
}

float Layer::Weight(size_t channel, size_t offset) const {
  if (filter.type == Type::kFloat32) return filter.values<float>()[offset];
  return filter.values<int8_t>()[offset] * FilterScale(filter, channel);
}

const Tensor* OptionalInput(const StepContext& context, size_t position) {
  return context.op.HasInput(position) ? &context.Input(position) : nullptr;
}

bool HasConstantWeights(const Layer& layer) {
  return layer.filter.constant != nullptr &&
         (layer.bias == nullptr || layer.bias->constant != nullptr);
}

PackedLayer PackLayer(const StepContext& context, const Layer& layer, const void* input,
                      const Window* window) {
  const KernelTable& kernels = *context.kernels;
  ConvArgs args = {};
  args.input = input;
  args.groups = layer.groups;
  args.group_channels = layer.channels / layer.groups;
  args.patch_size = layer.patch_size();
  args.pointwise = window == nullptr;
  if (window != nullptr) {
    args.window = *window;
    args.group_depth = window->pixel_step / layer.groups;
  }
  args.activation = context.op.activation;
  args.output = context.OutputData();
  const size_t blocks = layer.groups * CeilDiv(args.group_channels, kernels.block_channels);
  if (layer.input.type == Type::kFloat32) {
    args.blocks = PackFloats(context, layer);
    return {kernels.float_conv, args, blocks, kernels.float_conv_scratch(args)};
  }
  args.blocks =
      PackInt8(context, layer, layer.groups, kernels.block_channels, 1, kernels.int8.run_words);
  args.input_zero_point = static_cast<int8_t>(ZeroPoint(layer.input));
  args.output_encoding = EncodingOf(context.Output());
  return {kernels.int8.conv, args, blocks, kernels.int8.conv_scratch(args)};
}

Step MakeLayerStep(const StepContext& context, const Layer& layer, const Window* window) {
  const PackedLayer packed = PackLayer(context, layer, context.InputData(0), window);
  Step step = ConvolutionStep(packed.kernel, packed.args,
                              context.Output().elements() / layer.channels, packed.blocks,
                              uint64_t{packed.args.patch_size} * context.kernels->block_channels,
                              context.threads, packed.scratch_bytes);
  const size_t width = ElementCount(context.Output().shape, 2, 3);
  step.write_band = [=](Range rows, Band band, void* scratch) {
    ConvArgs args = packed.args;
    args.output = band.data;
    args.first_pixel = band.first_row * width;
    packed.kernel(args, {rows.begin * width, rows.end * width}, {0, packed.blocks}, scratch);
  };
  return step;
}

Step MakeInt8DepthwiseStep(const StepContext& context, const Layer& layer, const Sliding& sliding) {
  const Int8Kernels& kernels = context.kernels->int8;
  const Shape& output = context.Output().shape;
  Int8DepthwiseArgs args = {};
  args.input = context.InputData<int8_t>(0);
  args.input_zero_point = static_cast<int8_t>(ZeroPoint(layer.input));
  args.height = layer.input.shape[1];
  args.width = layer.input.shape[2];
  args.channels = layer.channels;
  args.rows = sliding.rows;
  args.columns = sliding.columns;
  args.output_height = output[1];
  args.output_width = output[2];
  args.blocks = PackInt8(context, layer, 1, context.kernels->lanes, sliding.columns.taps, 1);
  args.activation = context.op.activation;
  args.output_encoding = EncodingOf(context.Output());
  args.output = context.OutputData<int8_t>();
  const Shares rows = context.Share(ElementCount(output, 0, 2),
                                    uint64_t{args.output_width} * layer.filter.elements());
  return {rows.count(), kernels.depthwise_scratch(args),
          [=, kernel = kernels.depthwise](size_t task, void* scratch) {
            kernel(args, rows[task], scratch);
          }};
}

}  // namespace lce
