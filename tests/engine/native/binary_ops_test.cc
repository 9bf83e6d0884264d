#include <cmath>

#include "differential.h"
#include "doctest/doctest.h"
#include "runtime/interpreter.h"
#include "runtime/validate.h"

namespace lce::test {
namespace {

void RandomBinaryConv(RandomGraph& random, Type output) {
  Op op = MakeOp("LceBconv2d");
  op.as<Bconv>().groups = random.OneOf({1, 1, 1, 2, 3, 5});
  op.as<Bconv>().channels_in = op.as<Bconv>().groups == 1
                                   ? random.Channels()
                                   : op.as<Bconv>().groups * random.OneOf({32, 32, 64});
  op.as<Bconv>().pad_with_ones = random.Flip();
  op.activation = random.Activation();
  const Shape shape = random.SlidingWindow(op, true, PackedWords(op.as<Bconv>().channels_in));
  const int input =
      random.Input(Type::kInt32, shape, random.PackedValues(shape, op.as<Bconv>().channels_in));
  const int32_t channels = op.as<Bconv>().groups == 1
                               ? random.Channels()
                               : op.as<Bconv>().groups * random.OneOf({1, 5, 24, 32, 70});
  random.BinaryConv(op, input, channels, output);
}

TEST_SUITE_BEGIN("kernels");

TEST_CASE("LceBconv2d to float") {
  CheckManyAgainstReference([](RandomGraph& random) { RandomBinaryConv(random, Type::kFloat32); });
}

TEST_CASE("LceBconv2d to int8") {
  CheckManyAgainstReference([](RandomGraph& random) { RandomBinaryConv(random, Type::kInt8); });
}

TEST_CASE("LceBconv2d to int8 with multipliers and biases that are huge or no numbers") {
  RandomGraph random(0);
  Op op = MakeOp("LceBconv2d");
  op.as<Bconv>().channels_in = 32;
  const std::vector<float> odd = {0, 1, -3e38f, 3e38f, INFINITY, -INFINITY, NAN};
  std::vector<float> multipliers, biases;
  for (const float multiplier : odd) {
    multipliers.insert(multipliers.end(), odd.size(), multiplier);
    biases.insert(biases.end(), odd.begin(), odd.end());
  }
  random.Apply(
      op,
      {random.Input(Type::kInt32, {1, 3, 3, 1}), random.Constant(Type::kInt32, {49, 1, 1, 1}),
       random.Constant(kF32, {49}, random.AsBytes(multipliers)),
       random.Constant(kF32, {49}, random.AsBytes(biases)), kNoTensor},
      Type::kInt8);
  CheckAgainstReference(random);
}

TEST_CASE("LceBconv2d to packed bits") {
  CheckManyAgainstReference([](RandomGraph& random) { RandomBinaryConv(random, Type::kInt32); });
}

TEST_CASE("LceBconv2d at stride 1, whose rows are read in place, over several tiles and shares") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp("LceBconv2d");
    Bconv& options = op.as<Bconv>();
    options.channels_in = random.OneOf({1, 32, 64, 70, 192});
    options.pad_with_ones = random.Flip();
    Sliding& sliding = options.sliding;
    sliding.same_padding = random.Flip();
    sliding.rows.taps = random.OneOf({1, 2, 3, 3});
    sliding.columns.taps = random.OneOf({2, 3, 3, 3, 6});
    const auto size = [&](const WindowAxis& axis, int32_t outputs) {
      return outputs + (sliding.same_padding ? 0 : axis.taps - 1);
    };
    const Shape shape = {random.OneOf({1, 1, 2}), size(sliding.rows, random.OneOf({1, 5, 15})),
                         size(sliding.columns, random.OneOf({2, 8, 10})),
                         PackedWords(options.channels_in)};
    const int input =
        random.Input(Type::kInt32, shape, random.PackedValues(shape, options.channels_in));
    random.BinaryConv(op, input, random.OneOf({3, 8, 65}), kF32);
  });
}

TEST_CASE("LceBconv2d of whole slabs, whose counter skips padding and finishes") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp("LceBconv2d");
    Bconv& options = op.as<Bconv>();
    op.activation = random.Activation();
    options.pad_with_ones = random.Flip();
    options.groups = random.OneOf({1, 1, 1, 2});
    // The widest fills a tally of bytes within a row of taps.
    const int32_t depth = options.groups == 1 ? random.OneOf({33, 64, 64, 128, 192, 768}) : 64;
    options.channels_in = options.groups * depth;
    Sliding& sliding = options.sliding;
    sliding.same_padding = random.Between(0, 3) > 0;
    const bool is_tall = depth <= 64 && random.Flip();  // More than one tile of rows.
    Shape shape = {depth == 128 ? 2 : 1};
    for (WindowAxis* axis : {&sliding.rows, &sliding.columns}) {
      axis->taps = random.OneOf({1, 2, 3, 3, 3, 4});
      axis->stride = random.OneOf({1, 1, 2});
      const int32_t outputs = !is_tall                ? random.Between(4, 7)
                              : axis == &sliding.rows ? 30
                                                      : random.Between(1, 3);
      shape.push_back(outputs * axis->stride + (sliding.same_padding ? 0 : axis->taps - 1));
    }
    shape.push_back(options.channels_in);
    const int packed =
        random.Apply(MakeOp("LceQuantize"), {random.Input(kF32, shape)}, Type::kInt32);
    const int32_t channels = options.groups == 1 ? random.OneOf({32, 64, 64, 72, 96}) : 128;
    const Type type = random.OneOf({kF32, kF32, Type::kInt32});
    int result = random.BinaryConv(op, packed, channels, type);
    if (type == Type::kInt32) return;
    if (random.Flip()) {
      Op add = MakeOp("ADD");
      add.activation = random.Activation();
      Graph validated = random.graph;
      validated.outputs = {result};
      Validate(validated);
      result =
          random.Apply(add, {result, random.Input(kF32, validated.tensors[result].shape)}, kF32);
    }
    if (random.Flip()) random.graph.outputs = {result};
    random.graph.outputs.push_back(random.Apply(MakeOp("LceQuantize"), {result}, Type::kInt32));
  });
}

TEST_CASE("LceBconv2d with a dilation whose step wraps around in 32 bits") {
  RandomGraph random(0);
  Op op = MakeOp("LceBconv2d");
  op.as<Bconv>().channels_in = 1024 * kBitsPerWord;
  op.as<Bconv>().sliding = {{}, {3, 1, (1 << 22) + 1}, true};
  random.BinaryConv(op, random.Input(Type::kInt32, {1, 1, 16, 1024}), 1, kF32);
  CheckAgainstReference(random);
}

TEST_CASE("LceBconv2d needs little memory for a long window across a thin image") {
  const std::pair<Sliding, Shape> layers[] = {{{{1, 1000}, {300}, true}, {1, 16000, 1, 2}},
                                              {{{100}, {3}, true}, {1, 1, 16000, 2}}};
  for (const auto& [sliding, shape] : layers) {
    RandomGraph random(0);
    Op op = MakeOp("LceBconv2d");
    op.as<Bconv>().channels_in = 64;
    op.as<Bconv>().sliding = sliding;
    random.graph.outputs = {random.BinaryConv(op, random.Input(Type::kInt32, shape), 1, kF32)};
    for (const KernelPath& path : PathsUnderTest()) {
      CHECK(Interpreter(random.graph, {path}).memory_used() < 4 << 20);
    }
  }
}

// Random bits differ half of the time, and so never come near overflowing a narrow counter.
TEST_CASE("LceBconv2d when every bit differs, or none") {
  for (const int32_t words : {7, 15, 16, 31, 32, 62, 63, 64, 2016, 2017, 2046, 2048, 4200}) {
    INFO(words, " words");
    RandomGraph random(words);
    const auto rows = [&](std::initializer_list<uint8_t> fills) {
      Bytes bytes;
      for (const uint8_t fill : fills) bytes.insert(bytes.end(), words * sizeof(uint32_t), fill);
      return bytes;
    };
    Op op = MakeOp("LceBconv2d");
    op.as<Bconv>().channels_in = words * kBitsPerWord;
    const int input =
        random.Input(Type::kInt32, {1, 1, 7, words}, rows({0, 0, 255, 255, 0, 255, 0}));
    // Channels 16 apart share a 16-bit lane on AVX2; these pair up in every way.
    const int filter =
        random.Constant(Type::kInt32, {20, 1, 1, words},
                        rows({0, 0, 255, 255, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 0, 255}));
    const int ones = random.Constant(Type::kFloat32, {20}, random.AsBytes(std::vector(20, 1.0f)));
    random.Apply(op, {input, filter, ones, ones, kNoTensor}, Type::kFloat32);
    CheckAgainstReference(random);
  }
}

TEST_CASE("LceQuantize") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const Type type = random.OneOf({Type::kFloat32, Type::kInt8, Type::kBool});
    const int input = random.Input(type, random.AnyShape(1, 5));
    if (type == Type::kInt8 && random.Flip()) {
      random.graph.tensors[input].zero_points = {random.OneOf({-300, -129, 128, 300})};
    }
    random.Apply(MakeOp("LceQuantize"), {input}, Type::kInt32);
  });
}

TEST_CASE("LceQuantize on zeros, NaNs and infinities") {
  RandomGraph random(0);
  std::vector<float> values(3 * 131);
  for (float& v : values) v = random.OneOf({0.0f, -0.0f, NAN, -NAN, INFINITY, -INFINITY, -1e-45f});
  const int input = random.Input(Type::kFloat32, {3, 131}, random.AsBytes(values));
  random.Apply(MakeOp("LceQuantize"), {input}, Type::kInt32);
  CheckAgainstReference(random);
}

TEST_CASE("LceDequantize") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const Shape shape = random.AnyShape(1, 5);
    Shape packed = shape;
    packed.back() = PackedWords(shape.back());
    const int input = random.Input(Type::kInt32, packed);
    const Type type = random.OneOf({Type::kFloat32, Type::kInt8, Type::kBool});
    random.Apply(MakeOp("LceDequantize"), {input}, type, shape);
  });
}

TEST_CASE("LceBMaxPool2d") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp("LceBMaxPool2d");
    const Shape shape = random.SlidingWindow(op, false, random.Channels());
    // Mostly set bits, or a large window would always give 0.
    Bytes values = random.Values(Type::kInt32, shape);
    for (size_t i = 2; i < values.size(); ++i) values[i - 2] |= values[i - 1] | values[i];
    const int input = random.Input(Type::kInt32, shape, values);
    random.Apply(op, {input}, Type::kInt32);
  });
}

TEST_SUITE_END();

}  // namespace
}  // namespace lce::test
