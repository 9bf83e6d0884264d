// A model in memory: what the reader makes, the validator checks and the runtime executes.
#ifndef LCE_MODEL_GRAPH_H_
#define LCE_MODEL_GRAPH_H_

#include <any>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "model/op_kind.h"

namespace lce {

constexpr size_t kMaxRank = 8;
// Low enough that an index plus a window's reach fits in 32 bits.
constexpr int64_t kMaxElements = int64_t{1} << 30;
constexpr int kNoTensor = -1;

// Numbered as in the file, which may hold other values too.
enum class Type : int8_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kInt32 = 2,
  kUint8 = 3,
  kInt64 = 4,
  kBool = 6,
  kInt8 = 9,
};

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
  // Aligned for its type. It may point into the model's bytes, so it is read only while loading.
  const void* constant = nullptr;
  size_t constant_bytes = 0;
  std::shared_ptr<const void> constant_owner;  // Null if the constant is in the model's bytes.

  // Makes this a constant of zeros that has its own memory, and returns that to be filled in.
  void* AllocateConstant(size_t size);

  size_t elements() const { return ElementCount(shape); }
  uint64_t bytes() const { return uint64_t{elements()} * TypeSize(type); }
  template <typename T>
  const T* values() const {
    return static_cast<const T*>(constant);
  }
};

// An activation function, as the interval that it clamps to.
struct Bounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool IsIdentity() const { return low == Bounds().low && high == Bounds().high; }
};

struct OpDefinition;

struct Op {
  const OpDefinition* definition = nullptr;
  OpKind kind = OpKind::kOther;
  // For errors and profiles. It starts as the op's name, and fusion joins labels with "+".
  std::string label;
  std::vector<int> inputs;
  std::vector<int> outputs;
  Bounds activation;
  // Its family's own struct: what the file says, and what validation works out from that.
  std::any options;

  template <typename Options>
  Options& as() {
    return std::any_cast<Options&>(options);
  }
  template <typename Options>
  const Options& as() const {
    return std::any_cast<const Options&>(options);
  }
  template <typename... Kinds>
  bool Is(Kinds... kinds) const {
    return ((kind == kinds) || ...);
  }
  bool HasInput(size_t position) const {
    return position < inputs.size() && inputs[position] != kNoTensor;
  }
};

struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Op> ops;  // In the order that they run.
  std::vector<int> inputs;
  std::vector<int> outputs;
  // The names in the file's signature, by position. They may be missing or empty.
  std::vector<std::string> input_keys;
  std::vector<std::string> output_keys;

  // The key, or else the tensor's name.
  const std::string& InputName(size_t position) const;
  const std::string& OutputName(size_t position) const;

  // For each tensor: how often an op reads it, or it is an output.
  std::vector<int> ReaderCounts() const;
};

}  // namespace lce

#endif  // LCE_MODEL_GRAPH_H_
