// Builds graphs from a seed, with the same result on every platform.
#ifndef LCE_TESTS_RANDOM_GRAPH_H_
#define LCE_TESTS_RANDOM_GRAPH_H_

#include <cstring>
#include <deque>
#include <initializer_list>
#include <random>
#include <vector>

#include "base/integers.h"
#include "ops/binary_convolution.h"
#include "ops/catalog.h"
#include "ops/convolution.h"

namespace lce::test {

using Bytes = std::vector<uint8_t>;
using Bconv = binary_convolution::Options;
constexpr Type kF32 = Type::kFloat32;

// With the options that it has in a file that states none.
Op MakeOp(const std::string& name);

inline Sliding& SlidingOf(Op& op) {
  if (auto* options = std::any_cast<Bconv>(&op.options)) return options->sliding;
  if (auto* options = std::any_cast<convolution::Options>(&op.options)) return options->sliding;
  return op.as<Sliding>();
}

class RandomGraph {
 public:
  explicit RandomGraph(uint32_t seed) : random_(seed) { random_.discard(2); }

  Graph graph;
  std::vector<Bytes> input_values;

  int32_t Between(int32_t low, int32_t high) {
    return low + static_cast<int32_t>((random_() >> 4) % (high - low + 1));
  }
  bool Flip() { return Between(0, 1) == 1; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, static_cast<int32_t>(choices.size()) - 1)];
  }
  // On and around the widths of vectors, words and slabs.
  int32_t Channels() { return OneOf({1, 2, 3, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 96, 131}); }
  Bounds Activation() { return OneOf<Bounds>({{}, {}, {0, Bounds().high}, {-1, 1}, {0, 6}}); }

  Shape AnyShape(int32_t min_rank, int32_t max_rank) {
    Shape shape(Between(min_rank, max_rank));
    for (int32_t& size : shape) size = Between(1, 4);
    if (!shape.empty() && Flip()) shape.back() = Channels();
    return shape;
  }

  // Floats are multiples of 1/8, so that sums of their products are exact in any order, fused or
  // not, and kernels can be held to the reference with no tolerance.
  Bytes Values(Type type, const Shape& shape) {
    if (type == Type::kInt32) return PackedValues(shape, 0);
    if (type == Type::kFloat32) {
      std::vector<float> values(ElementCount(shape));
      for (float& value : values) value = static_cast<float>(Between(-32, 32)) / 8;
      return AsBytes(values);
    }
    Bytes bytes(ElementCount(shape) * TypeSize(type));
    for (uint8_t& byte : bytes) byte = Between(0, type == Type::kBool ? 1 : 255);
    return bytes;
  }

  // Words whose spare bits, past `channels` in each row, are 0.
  Bytes PackedValues(const Shape& shape, int32_t channels) {
    std::vector<uint32_t> words(ElementCount(shape));
    for (size_t i = 0; i < words.size(); ++i) {
      words[i] = static_cast<uint32_t>(random_() >> 8 << 16);
      words[i] ^= static_cast<uint32_t>(random_() >> 8);
      if (channels % kBitsPerWord != 0 && (i + 1) % shape.back() == 0) {
        words[i] &= (uint32_t{1} << channels % kBitsPerWord) - 1;
      }
    }
    return AsBytes(words);
  }

  template <typename T>
  static Bytes AsBytes(const std::vector<T>& values) {
    const auto* start = reinterpret_cast<const uint8_t*>(values.data());
    return Bytes(start, start + values.size() * sizeof(T));
  }

  // With no shape, validation computes it.
  int NewTensor(Type type, const Shape& shape = {}) {
    Tensor& tensor = graph.tensors.emplace_back();
    tensor.name = "t" + std::to_string(graph.tensors.size() - 1);
    tensor.type = type;
    tensor.shape = tensor.signature = shape;
    tensor.has_rank = !shape.empty();
    if (type == Type::kInt8) {
      tensor.scales = {OneOf({0.003f, 0.0236f, 0.25f, 0.4f, 1.0f, 2.0f})};
      tensor.zero_points = {OneOf({-128, -7, 0, 0, 30, 127})};
    }
    return static_cast<int>(graph.tensors.size() - 1);
  }

  int Input(Type type, const Shape& shape, Bytes values = {}) {
    input_values.push_back(values.empty() ? Values(type, shape) : std::move(values));
    return graph.inputs.emplace_back(NewTensor(type, shape));
  }

  int Constant(Type type, const Shape& shape, Bytes values = {}) {
    const Bytes& kept = constants_.emplace_back(values.empty() ? Values(type, shape) : values);
    const int index = NewTensor(type, shape);
    graph.tensors[index].constant = kept.data();
    graph.tensors[index].constant_bytes = kept.size();
    return index;
  }

  int Integers(const std::vector<int32_t>& values) {
    return Constant(Type::kInt32, {static_cast<int32_t>(values.size())}, AsBytes(values));
  }

  // Appends the op, and returns its new output.
  int Apply(Op op, std::vector<int> inputs, Type type, const Shape& declared = {}) {
    op.inputs = std::move(inputs);
    op.outputs = {NewTensor(type, declared)};
    return graph.ops.emplace_back(std::move(op)).outputs[0];
  }

  // Gives the op a window, and returns an NHWC shape that suits it. With SAME padding, the image
  // may be smaller than the window.
  Shape SlidingWindow(Op& op, bool dilated, int32_t channels) {
    Sliding& sliding = SlidingOf(op);
    sliding.same_padding = Flip();
    Shape shape = {OneOf({1, 1, 1, 2})};
    for (WindowAxis* axis : {&sliding.rows, &sliding.columns}) {
      axis->taps = OneOf({1, 1, 2, 3, 3, 4, 5});
      axis->stride = OneOf({1, 1, 1, 2, 3});
      axis->dilation = dilated ? OneOf({1, 1, 1, 2, 3}) : 1;
      const int32_t least = sliding.same_padding ? 1 : (axis->taps - 1) * axis->dilation + 1;
      shape.push_back(least + OneOf({0, 1, 2, 4, 6, 10}));
    }
    shape.push_back(channels);
    return shape;
  }

  // Uses the op's window, channels_in and groups.
  int BinaryConv(const Op& op, int input, int32_t channels, Type type) {
    const Bconv& options = op.as<Bconv>();
    const Sliding& sliding = options.sliding;
    const int32_t depth = options.channels_in / options.groups;
    const Shape shape = {channels, sliding.rows.taps, sliding.columns.taps, PackedWords(depth)};
    const int filter = Constant(Type::kInt32, shape, PackedValues(shape, depth));
    if (type != Type::kInt32) {
      const int multiplier = Constant(Type::kFloat32, {channels});
      const int bias = Constant(Type::kFloat32, {channels});
      return Apply(op, {input, filter, multiplier, bias, kNoTensor}, type);
    }
    const int32_t typical = sliding.rows.taps * sliding.columns.taps * depth / 2;
    std::vector<int32_t> thresholds(channels);
    for (int32_t& t : thresholds) {
      t = Between(0, 9) == 0 ? OneOf({INT32_MIN, INT32_MAX, -1, 0}) : typical + Between(-3, 3);
    }
    return Apply(op, {input, filter, kNoTensor, kNoTensor, Integers(thresholds)}, type);
  }

 private:
  std::mt19937 random_;
  std::deque<Bytes> constants_;
};

}  // namespace lce::test

#endif  // LCE_TESTS_RANDOM_GRAPH_H_
