// A model in memory: what the reader makes, the validator checks and the runtime executes.
#ifndef LCE_MODEL_GRAPH_H_
#define LCE_MODEL_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace lce {

constexpr size_t kMaxRank = 8;
// Low enough that an index plus a window's reach fits in 32 bits.
constexpr int64_t kMaxElements = int64_t{1} << 30;
constexpr int kNoTensor = -1;

// Numbered as in the file, which may hold other values too.
enum class Type : int8_t { kFloat32 = 0, kInt32 = 2, kInt64 = 4, kBool = 6, kInt8 = 9 };

std::string TypeName(Type type);
// 0 for a type that the engine does not know.
size_t TypeSize(Type type);

using Shape = std::vector<int32_t>;

// The product of the axes in [begin, end).
size_t ElementCount(const Shape& shape, size_t begin = 0, size_t end = kMaxRank);

struct Tensor {
  std::string name;
  Type type = Type::kFloat32;
  Shape shape;
  // The shape that the file commits to: -1 marks an axis that it leaves to be computed.
  Shape signature;
  bool has_rank = true;
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  int32_t quantized_axis = 0;
  // Points into the model's bytes, so it may be read only while loading.
  const void* constant = nullptr;
  size_t constant_bytes = 0;

  size_t elements() const { return ElementCount(shape); }
  uint64_t bytes() const { return uint64_t{elements()} * TypeSize(type); }
  template <typename T>
  const T* values() const {
    return static_cast<const T*>(constant);
  }
};

enum class OpKind {
  kLceBconv2d,
  kLceBMaxPool2d,
  kLceDequantize,
  kLceQuantize,
  kAbs,
  kAdd,
  kAveragePool2d,
  kConcatenation,
  kConv2d,
  kDepthwiseConv2d,
  kDequantize,
  kDiv,
  kFullyConnected,
  kLeakyRelu,
  kLogistic,
  kMaxPool2d,
  kMaximum,
  kMean,
  kMinimum,
  kMul,
  kPad,
  kPadV2,
  kPrelu,
  kQuantize,
  kReduceMax,
  kRelu,
  kRelu0To1,
  kRelu6,
  kReluN1To1,
  kReshape,
  kRound,
  kSign,
  kSlice,
  kSoftmax,
  kSplit,
  kStridedSlice,
  kSub,
  kTanh,
  kTranspose,
};

// An activation function, as the interval that it clamps to.
struct Bounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool IsIdentity() const { return low == Bounds().low && high == Bounds().high; }
};

// How a convolution or pool slides along height or width.
struct WindowAxis {
  int32_t taps = 1;
  int32_t stride = 1;
  int32_t dilation = 1;
  int32_t pad_before = 0;  // Set by validation.

  // Where a tap of an output position falls in the input; it may be outside.
  int32_t InputIndex(int32_t output, int32_t tap) const {
    return output * stride - pad_before + tap * dilation;
  }
};

// The positions that a slice takes along one axis.
struct SliceAxis {
  int32_t start = 0;
  int32_t step = 1;
  int32_t count = 0;
};

// STRIDED_SLICE's masks, with a bit for each axis.
struct SliceMasks {
  int32_t open_begin = 0;
  int32_t open_end = 0;
  int32_t shrink = 0;
};

// The operands of LceBconv2d. Fusion adds kResidual, and a second output for the signs.
enum BconvInput { kActivations, kFilter, kMultiplier, kBias, kThreshold, kResidual };

// The operands of a MUL that fusion has made a normalization. The parts are joined by channel.
enum NormalizationInput { kScales, kShifts, kFirstPart };

// An op with the options of every kind; each kind uses a few.
struct Op {
  OpKind kind = OpKind::kAdd;
  std::vector<int> inputs;
  std::vector<int> outputs;

  Bounds activation;  // For the RELUs, the op itself.
  WindowAxis rows;
  WindowAxis columns;
  bool same_padding = false;
  bool pad_with_ones = false;  // LceBconv2d
  int32_t channels_in = 0;     // LceBconv2d
  Bounds residual_activation;  // LceBconv2d, once fused with an ADD
  bool normalizes = false;     // MUL, once fused with an ADD, both by a constant per channel
  bool signs_only = false;     // Either of those, once fused with its only reader, an LceQuantize
  int32_t groups = 1;          // Convolutions; set by validation.
  int32_t axis = 0;            // CONCATENATION and SPLIT; validation makes it non-negative.
  bool keep_dims = false;      // Reductions and FULLY_CONNECTED
  float coefficient = 0;       // SOFTMAX's beta, LEAKY_RELU's alpha
  // Set by validation, per input axis: for a reduction whether it is reduced, for PAD the count
  // before, and for TRANSPOSE the permutation. For RESHAPE, the shape in the options.
  std::vector<int32_t> per_axis;
  SliceMasks masks;
  std::vector<SliceAxis> slice;  // Set by validation, per input axis.

  bool HasInput(size_t position) const {
    return position < inputs.size() && inputs[position] != kNoTensor;
  }
  // For an op that can be fused with an LceQuantize. The signs are its last output.
  bool WritesSigns() const { return signs_only || outputs.size() > 1; }
};

struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Op> ops;  // In the order that they run.
  std::vector<int> inputs;
  std::vector<int> outputs;
};

}  // namespace lce

#endif  // LCE_MODEL_GRAPH_H_
