#include "ops/sign_product.h"

#include <cstring>

#include "ops/broadcasting.h"
#include "ops/sliding.h"

namespace lce::sign_product {
namespace {

// The matrices of one operand.
struct Stack {
  Stack(const StepContext& context, size_t position)
      : words(context.InputData<uint32_t>(position)),
        batch(context.Input(position).shape.begin(), context.Input(position).shape.end() - 2),
        size(ElementCount(context.Input(position).shape, batch.size())) {}

  const uint32_t* At(const Index& index, size_t rank) const {
    return words + BroadcastOffset(batch, index, rank) * size;
  }

  const uint32_t* words;
  Shape batch;
  size_t size;
};

// For any one pair of matrices, as a 1x1 convolution.
LowBitConvArgs MakeArgs(const StepContext& context) {
  const Shape& output = context.Output().shape;
  const int32_t rows = output.end()[-2];
  const int32_t words = context.Input(0).shape.back();
  const size_t lanes = RoundUp(size_t{1} * output.back(), kSlabChannels);
  LowBitConvArgs args = {};
  args.window = MakeWindow({}, {1, 1, rows, words}, {1, 1, rows, 1}, context.memory);
  args.group_words = args.patch_words = args.bits.plane_words = words;
  args.groups = 1;
  args.channels = output.back();
  args.output_type = Type::kFloat32;
  auto* slopes = context.memory.Allocate<float>(lanes);
  auto* offsets = context.memory.Allocate<int32_t>(lanes);
  std::fill_n(slopes, lanes, 1.0f);
  std::fill_n(offsets, lanes, context.op.as<int32_t>());
  args.slopes = slopes;
  args.intercepts = context.memory.Allocate<float>(lanes);
  args.bits.input = Planes(2);
  args.bits.filter_planes = 1;
  args.bits.filter_factors = {2};
  args.bits.first_words = context.memory.Allocate<size_t>(lanes / kSlabChannels);
  args.bits.offsets = offsets;
  return args;
}

// Both operands change, so each inference packs the second as a layer's filters.
Step MakeFastStep(const StepContext& context) {
  const KernelTable* kernels = context.kernels;
  const Stack a(context, 0);
  const Stack b(context, 1);
  const Shape batch = BroadcastShape(a.batch, b.batch);
  const LowBitConvArgs common = MakeArgs(context);
  const size_t rows = common.window.output_width;
  const size_t columns = common.channels;
  const size_t words = common.patch_words;
  const size_t slabs = CeilDiv(columns, kSlabChannels);
  const size_t block_bytes = kernels->counting.filter_block_bytes(common);
  const uint64_t filter_bytes = RoundUp(uint64_t{slabs} * block_bytes, kAlignment);
  float* output = context.OutputData<float>();

  const auto multiply = [=](size_t matrix, Range lines, uint8_t* scratch) {
    LowBitConvArgs args = common;
    args.output = output + matrix * rows * columns;
    Index index = {};
    for (size_t axis = batch.size(); axis-- > 0; matrix /= batch[axis]) {
      index[axis] = static_cast<int32_t>(matrix % batch[axis]);
    }
    args.input = a.At(index, batch.size());
    args.bits.filters = scratch;
    std::memset(scratch, 0, static_cast<size_t>(filter_bytes));
    for (size_t first = 0; first < columns; first += kSlabChannels) {
      kernels->counting.pack_filter_block(args, b.At(index, batch.size()) + first * words,
                                          std::min(kSlabChannels, columns - first),
                                          scratch + first / kSlabChannels * block_bytes);
    }
    kernels->counting.low_bit_conv.run(args, lines, {0, slabs}, scratch + filter_bytes);
  };
  const Shares shares =
      context.Share(context.Output().elements() / columns, uint64_t{columns} * words);
  return {shares.count(), filter_bytes + kernels->counting.low_bit_conv.scratch(common),
          [=](size_t task, void* scratch) {
            const Range share = shares[task];
            for (size_t row = share.begin, count = 0; row < share.end; row += count) {
              count = std::min(share.end - row, rows - row % rows);
              multiply(row / rows, {row % rows, row % rows + count},
                       static_cast<uint8_t*>(scratch));
            }
          }};
}

}  // namespace

const OpDefinition kDefinition = {"LceDequantize+BATCH_MATMUL",
                                  nullptr,
                                  nullptr,
                                  nullptr,
                                  MakeFastStep,
                                  kNotInPlace,
                                  Cost::kCostly};

}  // namespace lce::sign_product
