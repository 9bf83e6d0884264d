#include <bitset>

#include "runtime/step_makers.h"

namespace lce {
namespace {

// Cuts the filters at every boundary of a slab or a group.
void PackFilters(const StepContext& context, size_t slabs, BinaryConvArgs& args) {
  const size_t group_channels = args.channels / args.groups;
  const auto block_end = [&](size_t channel) {
    return std::min(RoundUp(channel + 1, kSlabChannels), RoundUp(channel + 1, group_channels));
  };
  size_t count = 0;
  for (size_t channel = 0; channel < args.channels; channel = block_end(channel)) ++count;

  const size_t block_bytes = context.kernels->filter_block_bytes(args.patch_words);
  auto* weights = context.memory.Allocate<uint8_t>(uint64_t{count} * block_bytes);
  auto* blocks = context.memory.Allocate<FilterBlock>(count);
  auto* slab_starts = context.memory.Allocate<size_t>(slabs + 1);
  for (size_t b = 0, channel = 0; b < count; ++b, channel = block_end(channel)) {
    blocks[b] = {weights + b * block_bytes, channel / group_channels, channel % kSlabChannels};
    context.kernels->pack_filter_block(
        context.Input(kFilter).values<uint32_t>() + channel * args.patch_words,
        block_end(channel) - channel, args.patch_words, weights + b * block_bytes);
    slab_starts[channel / kSlabChannels + 1] = b + 1;
  }
  args.blocks = blocks;
  args.slab_starts = slab_starts;
}

// The dot products of each filter's taps with all +1, as a summed-area table.
const int32_t* SumTaps(const StepContext& context, size_t slabs, const BinaryConvArgs& args) {
  const size_t rows = args.window.taps_y + 1;
  const size_t row_step = (args.window.taps_x + 1) * kSlabChannels;
  auto* sums = context.memory.Allocate<int32_t>(uint64_t{slabs} * rows * row_step);
  const uint32_t* word = context.Input(kFilter).values<uint32_t>();
  for (size_t channel = 0; channel < args.channels; ++channel) {
    int32_t* table = sums + channel / kSlabChannels * rows * row_step + channel % kSlabChannels;
    for (size_t y = 1; y < rows; ++y) {
      int32_t row_sum = 0;
      for (size_t x = kSlabChannels; x < row_step; x += kSlabChannels) {
        row_sum += context.op.channels_in / context.op.groups;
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
  auto* slopes = context.memory.Allocate<float>(uint64_t{slabs} * kSlabChannels);
  auto* intercepts = context.memory.Allocate<float>(uint64_t{slabs} * kSlabChannels);
  for (size_t channel = 0; channel < args.channels; ++channel) {
    const DistanceMap map =
        MapDistances(FilterBits(context.op), context.Input(kMultiplier).values<float>()[channel],
                     context.Input(kBias).values<float>()[channel], context.Output());
    slopes[channel] = map.slope;
    intercepts[channel] = map.intercept;
  }
  args.slopes = slopes;
  args.intercepts = intercepts;
  args.distance_bounds = DistanceBounds(context.op);
}

}  // namespace

Step MakeBinaryConvStep(const StepContext& context) {
  const Op& op = context.op;
  const Shape& filter = context.Input(kFilter).shape;
  const Tensor& output = context.Output();
  BinaryConvArgs args = {};
  args.window = MakeWindow(op.rows, op.columns, context.Input(kActivations).shape, output.shape,
                           context.memory);
  args.input = context.InputData<uint32_t>(kActivations);
  args.groups = op.groups;
  args.group_words = filter[3];
  args.patch_words = ElementCount(filter, 1);
  args.channels = filter[0];
  args.output_type = op.signs_only ? Type::kFloat32 : output.type;
  if (!op.signs_only) args.output = context.OutputData();
  if (op.HasInput(kResidual)) args.residual = context.InputData<float>(kResidual);
  args.residual_activation = op.residual_activation;
  if (op.WritesSigns()) args.signs = context.OutputData<uint32_t>(op.outputs.size() - 1);

  const size_t slabs = CeilDiv(args.channels, kSlabChannels);
  PackFilters(context, slabs, args);
  if (op.same_padding && !op.pad_with_ones) args.tap_sums = SumTaps(context, slabs, args);
  (args.output_type == Type::kInt32 ? PrepareThresholds : PrepareDistanceMaps)(context, slabs,
                                                                               args);
  return ConvolutionStep(context.kernels->binary_conv, args, ElementCount(output.shape, 0, 3),
                         slabs, uint64_t{args.patch_words} * kSlabChannels, context.threads,
                         context.kernels->binary_conv_scratch(args));
}

Step MakePackingStep(const StepContext& context) {
  const bool packs = context.op.kind == OpKind::kLceQuantize;
  const Tensor& unpacked = packs ? context.Input(0) : context.Output();
  PackingArgs args = {};
  args.type = unpacked.type;
  args.channels = unpacked.shape.back();
  args.zero_point = ZeroPoint(unpacked);
  if (!packs) args.sign_bytes = SignBytesOf(unpacked);
  args.input = context.InputData(0);
  args.output = context.OutputData();
  return SharedStep(
      packs ? context.kernels->pack_signs : context.kernels->unpack_signs, args,
      Shares(unpacked.elements() / args.channels, args.channels, SharesFor(context.threads)));
}

}  // namespace lce
