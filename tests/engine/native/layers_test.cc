// The ops with weights, in float, in int8, and in float with int8 weights.
#include <algorithm>

#include "differential.h"
#include "doctest/doctest.h"
#include "ops/matrix_product.h"

namespace lce::test {
namespace {

// Scales are powers of two, so that float sums stay exact.
void QuantizeWeights(RandomGraph& random, Tensor& filter, int32_t axis) {
  filter.quantized_axis = axis;
  filter.scales.resize(random.Flip() ? 1 : filter.shape[axis]);
  for (float& scale : filter.scales) scale = random.OneOf({0x1p-9f, 0x1p-8f, 0x1p-7f});
  filter.zero_points.assign(filter.scales.size(), 0);
}

// The input, the filter, and perhaps a bias.
std::vector<int> LayerInputs(RandomGraph& random, const Shape& input, const Shape& filter,
                             int32_t axis) {
  const Type type = random.OneOf({kF32, Type::kInt8});
  const Type filter_type = random.Between(0, 3) == 0 ? Type::kInt8 : type;
  std::vector<int> inputs = {random.Input(type, input)};
  inputs.push_back(random.Between(0, 15) == 0 ? random.Input(filter_type, filter)
                                              : random.Constant(filter_type, filter));
  if (filter_type == Type::kInt8) QuantizeWeights(random, random.graph.tensors.back(), axis);
  std::vector<int32_t> biases(filter[axis]);
  for (int32_t& bias : biases) bias = random.Between(-9999, 9999);
  if (random.Between(0, 3) > 0) {
    const int bias = type == kF32 ? random.Constant(kF32, {filter[axis]}) : random.Integers(biases);
    inputs.push_back(random.Between(0, 3) > 0 ? bias : kNoTensor);
  }
  return inputs;
}

void ApplyLayer(RandomGraph& random, Op op, const std::vector<int>& inputs, int activations) {
  op.activation = random.Activation();
  const Tensor input = random.graph.tensors[activations];
  Tensor& output = random.graph.tensors[random.Apply(op, inputs, input.type)];
  // Few sums should reach the ends of the output's range.
  if (input.type == Type::kInt8)
    output.scales = {input.scales[0] * random.OneOf({0.9f, 3.0f, 7.7f})};
}

void ApplyWithWeights(RandomGraph& random, const Op& op, const Shape& input, const Shape& filter) {
  const std::vector<int> inputs =
      LayerInputs(random, input, filter, op.label == "DEPTHWISE_CONV_2D" ? 3 : 0);
  ApplyLayer(random, op, inputs, inputs[0]);
}

void MatrixProduct(RandomGraph& random, Type type) {
  Op op = MakeOp("BATCH_MATMUL");
  const matrix_product::Options options = {random.Flip(), random.Flip()};
  op.options = options;
  const int32_t depth = random.Channels();
  const Shape batch = {random.Between(1, 2), random.Between(1, 3)};
  const auto operand = [&](bool sums_last, bool constant) {
    Shape shape(batch.begin() + random.Between(0, 2), batch.end());
    for (int32_t& size : shape) size = random.Flip() ? size : 1;
    shape.push_back(random.Channels());
    shape.insert(shape.end() - (sums_last ? 0 : 1), depth);
    return constant ? random.Constant(type, shape) : random.Input(type, shape);
  };
  const int a = operand(!options.transposes_a, false);
  const int b = operand(options.transposes_b, random.Flip());
  if (type == Type::kInt8) random.graph.tensors[b].scales = {0x1p-9f};
  if (type == Type::kInt8 && random.Flip()) random.graph.tensors[b].zero_points = {0};
  ApplyLayer(random, op, {a, b}, a);
  random.graph.ops.back().activation = {};
}

TEST_SUITE_BEGIN("kernels");

TEST_CASE("CONV_2D") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp("CONV_2D");
    const int32_t groups = random.OneOf({1, 1, 1, 2, 3});
    const int32_t depth = random.OneOf({1, 2, 3, 5, 8, 17});
    const int32_t channels = groups * random.OneOf({1, 3, 8, 15, 16, 17, 32, 35});
    const Shape input = random.SlidingWindow(op, true, groups * depth);
    ApplyWithWeights(random, op, input,
                     {channels, SlidingOf(op).rows.taps, SlidingOf(op).columns.taps, depth});
  });
}

TEST_CASE("CONV_2D as a stem, whose rows are long enough to be read in place") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp("CONV_2D");
    const int32_t depth = random.Between(1, 4);
    const int32_t channels = random.OneOf({3, 8, 16, 24, 35});
    Shape input = random.SlidingWindow(op, true, depth);
    input[2] += random.Between(6, 40);
    ApplyWithWeights(random, op, input,
                     {channels, SlidingOf(op).rows.taps, SlidingOf(op).columns.taps, depth});
  });
}

int ApplyTallStem(RandomGraph& random, Op op, const Shape& input, int32_t channels) {
  const Shape filter = {channels, SlidingOf(op).rows.taps, SlidingOf(op).columns.taps, input[3]};
  std::vector<float> biases(channels);
  for (float& bias : biases) bias = random.OneOf({-3.5f, -0.125f, 1.0f, 2.25f});
  // The method divides by 45 along each axis, and needs spare bits for its sums to be exact.
  const auto multiples = [&](const Shape& shape, float unit) {
    std::vector<float> values(ElementCount(shape));
    for (float& value : values) value = unit * random.OneOf({-1.0f, 0.0f, 0.0f, 0.0f, 1.0f});
    return random.AsBytes(values);
  };
  return random.Apply(op,
                      {random.Input(kF32, input, multiples(input, 1)),
                       random.Constant(kF32, filter, multiples(filter, 45.0f * 45 / 4096)),
                       random.Constant(kF32, {channels}, random.AsBytes(biases))},
                      kF32);
}

TEST_CASE("CONV_2D as a tall stem, by Winograd's method") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp("CONV_2D");
    op.activation = random.Activation();
    Sliding& sliding = SlidingOf(op);
    sliding.same_padding = random.Flip();
    Shape input = {random.OneOf({1, 1, 2})};
    for (WindowAxis* axis : {&sliding.rows, &sliding.columns}) {
      axis->stride = random.OneOf({2, 2, 3, 4});
      axis->taps = std::max(7, 4 * axis->stride - random.Between(0, axis->stride + 1));
      input.push_back((sliding.same_padding ? 1 : axis->taps) + random.Between(0, 18));
    }
    if (input[1] < 12) input[2] += random.OneOf({0, 23, 100});
    input.push_back(random.Between(1, 4));
    ApplyTallStem(random, op, input, random.OneOf({1, 3, 8, 16, 24, 35, 64}));
  });
}

TEST_CASE("CONV_2D as a tall stem that takes turns with its pool") {
  RandomGraph random(0);
  Op stem = MakeOp("CONV_2D");
  SlidingOf(stem) = {{7, 2}, {7, 2}, true};
  Op pool = MakeOp("MAX_POOL_2D");
  SlidingOf(pool) = {{3, 2}, {3, 2}, true};
  random.Apply(pool, {ApplyTallStem(random, stem, {2, 90, 31, 1}, 47)}, kF32);
  CheckAgainstReference(random);
}

TEST_CASE("CONV_2D as a tall stem whose bright pixels make it compute tiles directly") {
  RandomGraph random(0);
  Op stem = MakeOp("CONV_2D");
  SlidingOf(stem) = {{7, 2}, {7, 2}, true};
  Op pool = MakeOp("MAX_POOL_2D");
  SlidingOf(pool) = {{3, 2}, {3, 2}, true};
  // No window has two of them, so each direct sum rounds once.
  std::vector<float> image(2 * 90 * 31);
  for (size_t i = 0; i < image.size(); i += 8 * 31 + 7) image[i] = 0x1p70f;
  const int convolved =
      random.Apply(stem,
                   {random.Input(kF32, {2, 90, 31, 1}, random.AsBytes(image)),
                    random.Constant(kF32, {47, 7, 7, 1}),
                    random.Constant(kF32, {47}, random.AsBytes(std::vector<float>(47, 1)))},
                   kF32);
  random.Apply(pool, {convolved}, kF32);
  CheckAgainstReference(random);
}

TEST_CASE("CONV_2D as a tall stem with a channel that has no bias, whose zeros must stay exact") {
  RandomGraph random(0);
  Op op = MakeOp("CONV_2D");
  SlidingOf(op).rows.taps = SlidingOf(op).columns.taps = 7;
  SlidingOf(op).rows.stride = SlidingOf(op).columns.stride = 2;
  // Each tile has a black window, and no window has two of these pixels.
  std::vector<float> image(60 * 37 * 3);
  for (size_t i = 0; i < image.size(); i += 19 * 37 * 3 + 31) image[i] = 0.875f;
  const int input = random.Input(kF32, {1, 60, 37, 3}, random.AsBytes(image));
  const int filter = random.Constant(kF32, {8, 7, 7, 3});
  const int zeros =
      random.Constant(kF32, {8}, random.AsBytes(std::vector<float>{1, 1, 1, 0, 1, 1, 1, 1}));
  random.graph.outputs = {random.Apply(op, {input, filter}, kF32),
                          random.Apply(op, {input, filter, zeros}, kF32)};
  CheckAgainstReference(random);
}

TEST_CASE("CONV_2D whose one window covers the image, with many blocks of filters") {
  RandomGraph random(0);
  Op op = MakeOp("CONV_2D");
  const int input = random.Input(kF32, {1, 2, 3, 5});
  random.Apply(op, {input, random.Constant(kF32, {300, 2, 3, 5}), random.Constant(kF32, {300})},
               kF32);
  CheckAgainstReference(random);
}

TEST_CASE("DEPTHWISE_CONV_2D") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp("DEPTHWISE_CONV_2D");
    const Shape input = random.SlidingWindow(op, true, random.Channels());
    const int32_t channels = input[3] * (input[3] < 20 ? random.OneOf({1, 1, 2, 3}) : 1);
    ApplyWithWeights(random, op, input,
                     {1, SlidingOf(op).rows.taps, SlidingOf(op).columns.taps, channels});
  });
}

TEST_CASE("a convolution after a PAD, which it may take for its own padding") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const bool depthwise = random.Flip();
    Op op = MakeOp(depthwise ? "DEPTHWISE_CONV_2D" : "CONV_2D");
    Shape shape = random.SlidingWindow(op, true, random.OneOf({3, 5, 16, 35}));
    SlidingOf(op).same_padding &= random.Between(0, 3) == 0;
    std::vector<int32_t> paddings;
    Shape inner = shape;
    for (size_t axis = 0; axis < 4; ++axis) {
      const WindowAxis& window = axis == 1 ? SlidingOf(op).rows : SlidingOf(op).columns;
      const bool spatial = axis == 1 || axis == 2;
      const int32_t span = spatial ? (window.taps - 1) * window.dilation + 1 : 1;
      inner[axis] = shape[axis] = std::max(shape[axis], span);
      for (int side = 0; side < 2; ++side) {
        const int32_t wanted = random.Between(0, 30) == 0 ? span : random.Between(0, span - 1);
        inner[axis] -= paddings.emplace_back(std::min(wanted, inner[axis] - 1));
      }
    }
    const Shape filter = {depthwise ? 1 : 9, SlidingOf(op).rows.taps, SlidingOf(op).columns.taps,
                          shape[3]};
    std::vector<int> inputs = LayerInputs(random, inner, filter, depthwise ? 3 : 0);
    const Tensor source = random.graph.tensors[inputs[0]];
    const int sizes = random.Constant(Type::kInt32, {4, 2}, random.AsBytes(paddings));
    inputs[0] = random.Apply(MakeOp("PAD"), {inputs[0], sizes}, source.type);
    random.graph.tensors[inputs[0]].scales = source.scales;
    random.graph.tensors[inputs[0]].zero_points = source.zero_points;
    ApplyLayer(random, op, inputs, inputs[0]);
    if (random.Between(0, 9) == 0)
      random.graph.outputs = {inputs[0], random.graph.ops[1].outputs[0]};
  });
}

TEST_CASE("DEPTHWISE_CONV_2D of floats by strips, which threads share in the middle of a row") {
  RandomGraph random(0);
  const int input = random.Input(kF32, {2, 17, 31, 43});
  for (const int32_t taps : {3, 5}) {
    for (const int32_t stride : {1, 2}) {
      Op op = MakeOp("DEPTHWISE_CONV_2D");
      SlidingOf(op) = {{taps, stride}, {taps, stride}, true};
      const int filter = random.Constant(kF32, {1, taps, taps, 43});
      random.graph.outputs.push_back(random.Apply(op, {input, filter}, kF32));
    }
  }
  CheckAgainstReference(random);
}

TEST_CASE("FULLY_CONNECTED") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp("FULLY_CONNECTED");
    const bool keep_dims = op.as<convolution::Options>().keep_dims = random.Flip();
    const Shape input = random.AnyShape(1, 4);
    const size_t flattened_from = keep_dims ? input.size() - 1 : input.size() / 2;
    const auto depth = static_cast<int32_t>(ElementCount(input, flattened_from));
    const int32_t units = random.Channels();
    ApplyWithWeights(random, op, input, {units, depth});
  });
}

TEST_CASE("FULLY_CONNECTED of one row, with several blocks of units and a ragged end") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp("FULLY_CONNECTED");
    const int32_t depth = random.OneOf({1, 7, 40});
    ApplyWithWeights(random, op, {1, depth}, {random.OneOf({128, 127, 300}), depth});
  });
}

TEST_CASE("TRANSPOSE_CONV") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp("TRANSPOSE_CONV");
    const Shape output = random.SlidingWindow(op, false, random.OneOf({1, 3, 16, 35}));
    Sliding sliding = SlidingOf(op);
    const WideShape input = Slide(sliding, output, random.OneOf({1, 3, 8, 17}));
    const Shape filter = {output[3], sliding.rows.taps, sliding.columns.taps,
                          static_cast<int32_t>(input[3])};
    std::vector<int> inputs = LayerInputs(random, {input.begin(), input.end()}, filter, 0);
    std::swap(inputs[0], inputs[1]);
    inputs.insert(inputs.begin(), random.Integers(output));
    ApplyLayer(random, op, inputs, inputs[2]);
  });
}

TEST_CASE("BATCH_MATMUL") {
  CheckManyAgainstReference([](RandomGraph& random) { MatrixProduct(random, kF32); });
}

TEST_CASE("BATCH_MATMUL of int8, whose sums are rounded in float") {
  CheckManyAgainstReference([](RandomGraph& random) { MatrixProduct(random, Type::kInt8); },
                            kOneStep);
}

TEST_CASE("int8 layers large enough for several tiles and threads") {
  RandomGraph random(0);
  const int input = random.Input(Type::kInt8, {2, 21, 28, 40});
  for (const auto& [name, filter] : {std::pair<const char*, Shape>{"CONV_2D", {70, 1, 1, 40}},
                                     {"CONV_2D", {9, 3, 3, 40}},
                                     {"DEPTHWISE_CONV_2D", {1, 5, 5, 40}},
                                     {"TRANSPOSE_CONV", {5, 3, 3, 40}}}) {
    Op op = MakeOp(name);
    SlidingOf(op).same_padding = true;
    std::vector<int> inputs = {input, random.Constant(Type::kInt8, filter)};
    QuantizeWeights(random, random.graph.tensors.back(), filter[0] == 1 ? 3 : 0);
    if (op.label == "TRANSPOSE_CONV") {
      SlidingOf(op).rows.stride = SlidingOf(op).columns.stride = 2;
      inputs = {random.Integers({2, 42, 55, 5}), inputs[1], input};
    }
    ApplyLayer(random, op, inputs, input);
    random.graph.outputs.push_back(random.graph.ops.back().outputs[0]);
  }
  CheckAgainstReference(random);
}

TEST_SUITE_END();

}  // namespace
}  // namespace lce::test
