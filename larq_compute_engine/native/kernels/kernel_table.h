// What the runtime hands to the vector kernels, and the table through which it calls them.
//
// A kernel reads and writes only its tensors' own bytes. Arrays that the runtime prepares for it
// (packed weights, per-channel values) are padded to whole blocks.
#ifndef LCE_KERNELS_KERNEL_TABLE_H_
#define LCE_KERNELS_KERNEL_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/integers.h"
#include "kernels/low_bit.h"
#include "kernels/moving.h"
#include "kernels/reducing.h"
#include "kernels/window.h"
#include "kernels/winograd.h"
#include "model/encoding.h"
#include "model/graph.h"

namespace lce {

// A FLOAT32 or INT8 tensor.
template <typename Void>
struct Reals {
  Void* data;
  Encoding encoding;
};

// A binary convolution makes its output in slabs of this many channels.
constexpr size_t kSlabChannels = 64;

// The filters of one slab that read the same group of input channels. Without groups, a slab is
// one block.
struct FilterBlock {
  const uint8_t* weights;
  size_t group;
  size_t first_lane;  // Within the slab.
  size_t channels;
};

struct BinaryConvArgs {
  Window window;
  const uint32_t* input;
  size_t groups;
  size_t group_words;  // In one pixel.
  size_t group_step;   // From a group's first word to the next one's.
  size_t patch_words;  // In one filter.
  size_t channels;     // Of the output.
  const FilterBlock* blocks;
  const size_t* slab_starts;  // Slab s is blocks [slab_starts[s], slab_starts[s + 1]).
  // Patches are gathered with +1 outside the image. With zero padding, taps must then give
  // that back. This is [slab][y][x][lane], summed over the taps before y and x. Null otherwise.
  const int32_t* tap_sums;

  Type output_type;
  size_t first_pixel;         // The one that FLOAT32 `output` starts with.
  void* output;               // Null if only the signs of the output are wanted.
  const int32_t* thresholds;  // Packed output: a bit is set where the distance is greater.
  Bounds distance_bounds;     // FLOAT32 output: the activation.
  const float* slopes;
  const float* intercepts;
  // INT8 output: the range of each channel's results, before any residual.
  const float* lows;
  const float* highs;
  // Optional, like the signs, and only for FLOAT32 or INT8 output, whose type it has.
  const void* residual;
  Bounds residual_activation;
  Int8Sum residual_sum;
  // The results are real numbers, to which the decoded residual is added before they are quantized.
  // Only the range of residual_sum then counts.
  bool adds_in_float;
  Encoding residual_encoding;
  Encoding output_encoding;
  uint32_t* signs;
};

// It has no `blocks`, and its `groups` are the input's planes. It finishes dot products in place of
// distances, so its tap sums are negated.
struct LowBitConvArgs : BinaryConvArgs {
  BitPlaneArgs bits;
};

struct LowBitKernel {
  uint64_t (*scratch)(const LowBitConvArgs& args);
  void (*run)(const LowBitConvArgs& args, Range pixels, Range slabs, void* scratch);
};

// Filters are packed for the window and the sizes in `args`.
struct CountingKernels {
  size_t (*filter_block_bytes)(const BinaryConvArgs& args);
  // Packs `count` consecutive filters into a zeroed block.
  void (*pack_filter_block)(const BinaryConvArgs& args, const uint32_t* filters, size_t count,
                            uint8_t* block);
  uint64_t (*binary_conv_scratch)(const BinaryConvArgs& args);
  void (*binary_conv)(const BinaryConvArgs& args, Range pixels, Range slabs, void* scratch);
  LowBitKernel low_bit_conv;
};

// A convolution of floats or of int8, as a product of patches and packed weights.
struct ConvArgs {
  Window window;
  const void* input;
  size_t groups;
  size_t group_depth;     // Input channels to a group.
  size_t group_channels;  // Output channels to a group.
  size_t patch_size;
  bool pointwise;  // Each input pixel is its own patch.
  // For each block of KernelTable::block_channels channels of each group, rows of a 32-bit word for
  // each channel. Float: the biases, then a row for each value of a patch. Int8: the biases, the
  // scales from sums to the output's steps, then a row for each Int8Kernels::word_values values.
  const void* blocks;
  Bounds activation;
  int8_t input_zero_point;
  Encoding output_encoding;
  size_t first_pixel;  // The one that `output` starts with.
  void* output;
};

// A depthwise convolution of int8. A word holds the taps of several rows.
struct Int8DepthwiseArgs {
  const int8_t* input;
  int8_t input_zero_point;
  size_t height;
  size_t width;
  size_t channels;
  WindowAxis rows;
  WindowAxis columns;
  size_t output_height;
  size_t output_width;
  // For each KernelTable::lanes channels: the biases, the scales, then words as [rows][column].
  const int32_t* blocks;
  Bounds activation;
  Encoding output_encoding;
  int8_t* output;
};

// Products of int8 are summed a 32-bit word at a time, and CPUs differ in what a word holds.
struct Int8Kernels {
  size_t word_values;    // Four bytes, or two of 16 bits.
  int32_t input_offset;  // Is added to each input value, where the CPU takes those unsigned.
  size_t run_words;      // Of one channel's weights, side by side in a convolution's block: 1 or 2.
  // From this many pairs of planes, a low-bit convolution is quicker by these products.
  size_t plane_pairs;
  uint64_t (*conv_scratch)(const ConvArgs& args);
  void (*conv)(const ConvArgs& args, Range pixels, Range blocks, void* scratch);
  uint64_t (*depthwise_scratch)(const Int8DepthwiseArgs& args);
  void (*depthwise)(const Int8DepthwiseArgs& args, Range rows, void* scratch);
  LowBitKernel low_bit_conv;
};

// Where a block of `width` channels has a channel's word, after any biases and scales.
constexpr size_t WordPlace(size_t word, size_t lane, size_t width, size_t run_words) {
  const size_t in_run = word & (run_words - 1);  // A division would slow the packing.
  return (word - in_run) * width + lane * run_words + in_run;
}

// A convolution of at most this many channels is taken for a network's stem.
constexpr int32_t kMaxStemDepth = 4;

// The rows or the columns of a stem. See winograd.h.
struct StemAxis {
  size_t inputs;
  size_t outputs;
  size_t padding;
  size_t phases;
  size_t long_phases;  // The first ones, which have a fourth tap. At least 1.

  // At infinity, a filter is its fourth tap.
  size_t PhasesAt(size_t point) const {
    return point == winograd::kInfinity ? long_phases : phases;
  }
};

struct TallStemArgs {
  const float* input;
  StemAxis rows;
  StemAxis columns;
  size_t depth;
  size_t channels;
  // For each block of channels, each row's point and each column's point: the biases, then
  // [row's phase][column's phase][depth][block_channels].
  const float* blocks;
  ConvArgs direct;  // The same layer, for the tiles that the method would spoil.
  float harmless;   // The errors from values up to this are lost in every channel's bias.
  Bounds activation;
  size_t first_row;  // The one that `output` starts with.
  float* output;

  size_t PatchSize(size_t row_point, size_t column_point) const {
    return rows.PhasesAt(row_point) * columns.PhasesAt(column_point) * depth;
  }
};

enum class Reducer { kWeightedSum, kMean, kMax, kBitwiseAnd };

// Depthwise convolution and the pools: each channel is reduced over its own window.
struct ChannelwiseArgs {
  Reducer reducer;
  Type type;  // For INT8, only kMean and kMax.
  Window window;
  Reals<const void> input;
  const float* weights;  // [tap][channel]
  const float* biases;
  Bounds activation;
  int8_t lowest;  // The activation, as the output stores it.
  int8_t highest;
  size_t first_pixel;  // The one that `output` starts with.
  Reals<void> output;
};

enum class UnaryFunction {
  kAbs,
  kCeil,
  kClamp,
  kCos,
  kCube,
  kElu,
  kExp,
  kFloor,
  kGelu,
  kGeluByTanh,
  kHardSwish,
  kLeakyRelu,
  kLog,
  kLogistic,
  kNeg,
  kRound,
  kRsqrt,
  kSign,
  kSin,
  kSqrt,
  kSquare,
  kTanh,
};

struct UnaryArgs {
  UnaryFunction function;
  Bounds bounds;
  float coefficient;
  const float* input;
  float* output;
};

// Any function of one byte.
struct LookupArgs {
  const uint8_t* table;  // Of 256.
  const uint8_t* input;
  uint8_t* output;
};

struct SoftmaxArgs {
  Type type;
  float beta;
  bool logarithm;
  size_t depth;
  Reals<const void> input;
  Reals<void> output;
};

// How two operands move along the axes of their result. The last axis has steps of 0 or 1.
struct Broadcast {
  size_t rank;
  std::array<size_t, kMaxRank> sizes;
  std::array<size_t, kMaxRank> a_steps;
  std::array<size_t, kMaxRank> b_steps;
};

enum class BinaryFunction {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMaximum,
  kMinimum,
  kPrelu,
  kSquaredDifference,
  kPow,
  kFloorDiv,
  kFloorMod,
};

struct ArithmeticArgs {
  BinaryFunction function;
  Type type;
  Bounds activation;
  Broadcast broadcast;
  Reals<const void> a;
  Reals<const void> b;
  Int8Sum sum;  // For ADD of INT8.
  Reals<void> output;
};

// Scales and shifts each channel, and keeps the results, their signs or both.
struct NormalizationArgs {
  const float* input;  // Only the channels in `part`, which starts at a multiple of 32.
  Range part;
  size_t channels;
  const float* scales;
  const float* shifts;
  Bounds activation;
  size_t first_row;  // The one that `output` starts with.
  float* output;
  uint32_t* signs;
};

// LceQuantize and LceDequantize; `type` is that of the unpacked side.
struct PackingArgs {
  Type type;
  size_t channels;
  int32_t zero_point;
  SignBytes sign_bytes;
  const void* input;
  void* output;
};

// QUANTIZE from float, and DEQUANTIZE with one scale.
struct AffineArgs {
  float scale;
  // UINT8 is taken as INT8, with its top bit flipped and its zero point lowered by 128.
  int32_t zero_point;
  int8_t flip;
  const void* input;
  void* output;
};

struct KernelTable {
  void (*copy_plane)(const PlaneArgs& args);
  void (*pick)(const PickArgs& args);
  void (*rescale_rows)(const RescaleArgs& args, Range rows);
  void (*bytes_to_floats)(const uint8_t* input, Range elements, float* output);
  void (*resize_bilinear)(const BilinearArgs& args, Range rows, void* scratch);
  void (*reduce)(const ReductionArgs& args, Range outputs);
  void (*find_largest)(const FindArgs& args, Range rows);
  void (*layer_norm)(const LayerNormArgs& args, Range rows);
  void (*l2_norm)(const L2NormArgs& args, Range rows);

  CountingKernels counting;
  void (*quantize_levels)(const LevelsArgs& args, Range rows);

  size_t lanes;           // Floats in a vector.
  size_t block_channels;  // A multiple of that.
  uint64_t (*float_conv_scratch)(const ConvArgs& args);
  void (*float_conv)(const ConvArgs& args, Range pixels, Range blocks, void* scratch);
  Int8Kernels int8;
  uint64_t (*tall_stem_scratch)(const TallStemArgs& args);
  void (*tall_stem)(const TallStemArgs& args, Range bands, void* scratch);

  void (*channelwise)(const ChannelwiseArgs& args, Range pixels);
  void (*unary)(const UnaryArgs& args, Range elements);
  void (*lookup)(const LookupArgs& args, Range elements);
  void (*arithmetic)(const ArithmeticArgs& args, Range elements);
  void (*normalize)(const NormalizationArgs& args, Range rows);
  void (*softmax)(const SoftmaxArgs& args, Range rows);
  void (*pack_signs)(const PackingArgs& args, Range rows);
  void (*unpack_signs)(const PackingArgs& args, Range rows);
  void (*quantize)(const AffineArgs& args, Range elements);
  void (*dequantize)(const AffineArgs& args, Range elements);
};

// The instructions for int8 that only some CPUs of a path have.
enum class DotProducts { kNone, kAvxVnni, kAvx512Vnni, kArm, kArmMatrix };

// Null where the path is not compiled in. Whether the CPU can run it is for dispatch.h to say.
const KernelTable* PortableKernels();
const KernelTable* Avx2Kernels(DotProducts dot_products);
const CountingKernels* Avx512BwCounting();
const KernelTable* Avx512Kernels();
const KernelTable* NeonKernels(DotProducts dot_products);

}  // namespace lce

#endif  // LCE_KERNELS_KERNEL_TABLE_H_
