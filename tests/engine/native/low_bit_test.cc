// The ops for values of several levels, and the forms in upstream's ops that become them at load.
#include "ops/low_bit.h"

#include <algorithm>
#include <cmath>

#include "differential.h"
#include "doctest/doctest.h"
#include "ops/matrix_product.h"
#include "runtime/interpreter.h"

namespace lce::test {
namespace {

template <typename Options>
Op WithOptions(const std::string& name, Options options) {
  Op op;
  SetDefinition(op, *FindOp(name));
  op.options = std::move(options);
  return op;
}

Op LowBitOp(const Sliding& sliding, int32_t channels, int32_t groups, int32_t input_levels,
            int32_t filter_levels) {
  Bconv options;
  options.sliding = sliding;
  options.channels_in = channels;
  options.groups = groups;
  options.low_bit.input_levels = input_levels;
  options.low_bit.filter_levels = filter_levels;
  return WithOptions("LceLowBitConv2d", options);
}

int Filled(RandomGraph& random, const Shape& shape, float value) {
  return random.Constant(kF32, shape, random.AsBytes(std::vector(ElementCount(shape), value)));
}

int32_t PlaneCount(int32_t levels) { return static_cast<int32_t>(Planes(levels).count); }

int32_t Levels(RandomGraph& random) { return random.OneOf({2, 2, 2, 3, 3, 4, 4, 5, 8, 11, 16}); }

int QuantizeLevels(RandomGraph& random, int input, int32_t levels) {
  const Op op = WithOptions("LceQuantizeLevels", low_bit::LevelOptions{random.Flip()});
  return random.Apply(op, {input, random.Constant(kF32, {levels - 1})}, Type::kInt32);
}

int LowBitConv(RandomGraph& random, const Op& op, int packed, int32_t channels) {
  const Bconv& options = op.as<Bconv>();
  const int32_t bits = options.sliding.rows.taps * options.sliding.columns.taps *
                       options.channels_in / options.groups;
  const int filter = random.Constant(
      Type::kInt32, {channels, PlaneCount(options.low_bit.filter_levels), PackedWords(bits)});
  std::vector<int32_t> offsets(channels);
  for (int32_t& offset : offsets) offset = random.Between(-99, 99);
  return random.Apply(
      op,
      {packed, filter, random.Constant(kF32, {channels}), random.Constant(kF32, {channels}),
       random.Flip() ? random.Integers(offsets) : kNoTensor},
      kF32);
}

void RandomLayer(RandomGraph& random, int32_t groups, int32_t depth, int32_t group_outputs,
                 bool transposed = false) {
  const int32_t input_levels = Levels(random);
  Op op = LowBitOp({}, groups * depth, groups, input_levels, Levels(random));
  Bconv& options = op.as<Bconv>();
  options.pad_with_ones = random.Flip();
  Shape shape = random.SlidingWindow(op, !transposed, options.channels_in);
  if (transposed) {
    shape[1] = random.Between(1, 5);
    options.low_bit.transposed = true;
    options.low_bit.extra_rows = random.Between(0, options.sliding.rows.stride - 1);
    options.low_bit.extra_columns = random.Between(0, options.sliding.columns.stride - 1);
  }
  const int packed = QuantizeLevels(random, random.Input(kF32, shape), input_levels);
  const int result = LowBitConv(random, op, packed, groups * group_outputs);
  if (random.Flip()) random.graph.outputs.push_back(result);
  random.graph.outputs.push_back(random.Apply(MakeOp("LceQuantize"), {result}, Type::kInt32));
}

// As the converter writes it. Each `strays` is a reason for fusion to stop, or to stop early.
int SumOfTerms(RandomGraph& random, int input, int32_t channels, int32_t input_levels,
               int32_t filter_levels, bool strays) {
  const auto stray = [&] { return strays && random.Between(0, 39) == 0; };
  const auto maybe_output = [&](int tensor) {
    if (stray()) random.graph.outputs.push_back(tensor);
    return tensor;
  };
  const auto arithmetic = [&](const char* name, int a, int b) {
    Op op = MakeOp(name);
    if (stray()) op.activation = {0, 6};
    return maybe_output(random.Apply(op, stray() ? std::vector{b, a} : std::vector{a, b}, kF32));
  };
  Op conv = MakeOp("LceBconv2d");
  Bconv& options = conv.as<Bconv>();
  options.channels_in = channels;
  options.groups = channels % 64 == 0 && random.Flip() ? 2 : 1;
  options.pad_with_ones = random.Flip();
  options.sliding.same_padding = true;
  const int32_t taps = random.OneOf({1, 3});
  const int32_t depth = channels / options.groups;
  const Shape shape = {channels, taps, taps, PackedWords(depth)};
  const auto new_filter = [&] {
    return random.Constant(Type::kInt32, shape, random.PackedValues(shape, depth));
  };
  const Planes planes(filter_levels);
  std::vector<int> filters(planes.count);
  std::generate(filters.begin(), filters.end(), new_filter);

  const bool above = random.Flip();
  int sum = kNoTensor;
  for (int32_t step = 1; step < input_levels; ++step) {
    const int threshold = random.Constant(kF32, stray() ? Shape{channels} : Shape{});
    const int source = stray() ? random.Apply(MakeOp("ABS"), {input}, kF32) : input;
    const int margin = above != stray() ? arithmetic("SUB", threshold, source)
                                        : arithmetic("SUB", source, threshold);
    const int plane = maybe_output(random.Apply(MakeOp("LceQuantize"), {margin}, Type::kInt32));
    for (size_t p = 0; p < planes.count; ++p) {
      Op op = conv;
      if (stray()) op.as<Bconv>().pad_with_ones ^= true;
      if (stray()) op.activation = {-1, 1};
      const int weight = stray() ? random.Constant(kF32, {channels})
                                 : Filled(random, {channels}, planes.weights[p] + stray());
      const int bias = Filled(random, {channels}, stray() ? 0.5f : sum == kNoTensor ? -7 : 0);
      const int filter = stray() ? new_filter() : filters[p];
      const int term =
          maybe_output(random.Apply(op, {plane, filter, weight, bias, kNoTensor}, kF32));
      sum = sum == kNoTensor ? term : arithmetic("ADD", sum, term);
    }
  }
  for (const char* name : {"MUL", "ADD"}) {
    const Shape size = stray() ? random.OneOf<Shape>({{}, {1}, {5, 1}}) : Shape{channels};
    if (!stray()) sum = arithmetic(name, sum, random.Constant(kF32, size));
  }
  return sum;
}

int Signs(RandomGraph& random, const Shape& shape, bool has_spare_bits = false) {
  Shape words = shape;
  words.back() = PackedWords(shape.back());
  const int packed = has_spare_bits ? random.Input(Type::kInt32, words)
                                    : random.Apply(MakeOp("LceQuantize"),
                                                   {random.Input(kF32, shape)}, Type::kInt32);
  return random.Apply(MakeOp("LceDequantize"), {packed}, kF32, shape);
}

int Product(RandomGraph& random, int a, int b) {
  return random.Apply(WithOptions("BATCH_MATMUL", matrix_product::Options{false, true}), {a, b},
                      kF32);
}

std::string Steps(const Graph& graph) {
  const Interpreter interpreter(graph, {*AvailablePath(0)});
  std::string names;
  for (const lce_step& step : interpreter.steps()) names += std::string(" ") + step.op;
  return names.substr(1);
}

TEST_SUITE_BEGIN("kernels");

TEST_CASE("LceQuantizeLevels") {
  CheckManyAgainstReference([](RandomGraph& random) {
    QuantizeLevels(random, random.Input(kF32, random.AnyShape(1, 5)), random.Between(2, 16));
  });
}

TEST_CASE("LceQuantizeLevels on zeros, NaNs and infinities") {
  for (const bool above : {false, true}) {
    RandomGraph random(0);
    std::vector<float> values(3 * 131);
    for (float& v : values) v = random.OneOf({0.0f, -0.0f, NAN, INFINITY, -INFINITY, -1e-45f});
    const int input = random.Input(kF32, {3, 131}, random.AsBytes(values));
    const int thresholds =
        random.Constant(kF32, {3}, random.AsBytes(std::vector{INFINITY, -0.0f, -INFINITY}));
    random.Apply(WithOptions("LceQuantizeLevels", low_bit::LevelOptions{above}),
                 {input, thresholds}, Type::kInt32);
    CheckAgainstReference(random);
  }
}

TEST_CASE("LceLowBitConv2d") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const int32_t depth = random.OneOf({1, 3, 8, 31, 32, 33, 70});
    RandomLayer(random, 1, depth, depth > 8 ? random.OneOf({1, 7, 16}) : random.Channels());
  });
}

TEST_CASE("LceLowBitConv2d of whole slabs, whose counter sums the planes") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const int32_t input_levels = random.OneOf({2, 3, 4, 4, 7});
    const Sliding sliding = {
        {random.Between(1, 3), random.Between(1, 2)}, {random.Between(1, 3)}, true};
    Op op = LowBitOp(sliding, 64, 1, input_levels, random.OneOf({2, 2, 3, 4, 16}));
    op.as<Bconv>().pad_with_ones = random.Flip();
    const int input = random.Input(kF32, {1, 4 * sliding.rows.stride, random.Between(4, 6), 64});
    LowBitConv(random, op, QuantizeLevels(random, input, input_levels), 64);
  });
}

TEST_CASE("LceLowBitConv2d in groups") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const int32_t depth = random.OneOf({1, 2, 5, 16, 32, 40});
    const int32_t groups = depth > 5 ? random.OneOf({2, 3}) : random.OneOf({2, 7, 33});
    RandomLayer(random, groups, depth, groups == 2 ? random.OneOf({1, 33, 64}) : 2);
  });
}

TEST_CASE("LceLowBitConv2d, depthwise") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const int32_t channels = random.Channels();
    RandomLayer(random, channels, 1, 1, random.Between(0, 4) == 0);
  });
}

TEST_CASE("LceLowBitConv2d, transposed") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const int32_t groups = random.OneOf({1, 1, 1, 2});
    const int32_t depth = random.OneOf({1, 3, 8, 33});
    RandomLayer(random, groups, depth, depth > 3 ? 5 : random.OneOf({1, 32, 65}), true);
  });
}

// Random bits differ half of the time, and so never come near overflowing a narrow counter.
TEST_CASE("LceLowBitConv2d when every bit differs") {
  for (const auto& [taps, channels, groups] :
       {std::array{72, 2, 2}, {73, 2, 2}, {600, 2, 2}, {9, 4000, 1}}) {
    RandomGraph random(0);
    Op op = LowBitOp({{taps}, {1}}, channels, groups, 16, 16);
    const Shape input = {1, taps, 3, 4 * PackedWords(channels)};
    const Shape filter = {2, 4, PackedWords(taps * channels / groups)};
    const int one = Filled(random, {2}, 1);
    random.Apply(op,
                 {random.Input(Type::kInt32, input, Bytes(4 * ElementCount(input), 255)),
                  random.Constant(Type::kInt32, filter, Bytes(4 * ElementCount(filter), 0)), one,
                  one, kNoTensor},
                 kF32);
    CheckAgainstReference(random);
  }
}

TEST_CASE("low-bit layers large enough for several tiles and threads") {
  for (const auto& [groups, transposed] : {std::pair{1, false}, {72, false}, {9, true}}) {
    RandomGraph random(0);
    Op op = LowBitOp({{3}, {2}, true}, 72, groups, 4, 3);
    op.as<Bconv>().low_bit.transposed = transposed;
    SlidingOf(op).rows.stride = transposed ? 2 : 1;
    const int packed = QuantizeLevels(random, random.Input(kF32, {2, 13, 15, 72}), 4);
    const int result = LowBitConv(random, op, packed, 72);
    const int residual = random.Input(kF32, {2, transposed ? 25 : 13, 15, 72});
    random.graph.outputs = {random.Apply(MakeOp("ADD"), {result, residual}, kF32)};
    CHECK(Steps(random.graph) == "LceQuantizeLevels LceLowBitConv2d+ADD");
    CheckAgainstReference(random);
  }
}

TEST_CASE("sums of LceBconv2d, whether they are fused or not") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const int32_t channels = random.OneOf({3, 8, 33, 64});
    const int input = random.Input(kF32, {1, random.Between(1, 4), 5, channels});
    const int32_t input_levels = random.Between(2, 5);
    int result = SumOfTerms(random, input, channels, input_levels, Levels(random), random.Flip());
    if (random.Flip()) result = random.Apply(MakeOp("ADD"), {result, input}, kF32);
    if (random.Flip()) result = random.Apply(MakeOp("LceQuantize"), {result}, Type::kInt32);
    random.graph.outputs.push_back(result);
  });
}

TEST_CASE("a sum of LceBconv2d becomes one step") {
  const auto steps = [](int32_t input_levels, int32_t filter_levels) {
    RandomGraph random(0);
    const int input = random.Input(kF32, {1, 4, 5, 40});
    const int result = SumOfTerms(random, input, 40, input_levels, filter_levels, false);
    random.graph.outputs = {random.Apply(MakeOp("LceQuantize"), {result}, Type::kInt32)};
    return Steps(random.graph);
  };
  CHECK(steps(2, 3) == "SUB LceQuantize LceLowBitConv2d+LceQuantize");
  CHECK(steps(4, 2) == "LceQuantizeLevels LceLowBitConv2d+LceQuantize");
  CHECK(steps(3, 16) == "LceQuantizeLevels LceLowBitConv2d+LceQuantize");
}

TEST_CASE("a product of signs") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const int32_t depth = random.Channels();
    const Shape batch = {random.Between(1, 2), random.Between(1, 3)};
    const auto operand = [&] {
      Shape shape(batch.begin() + random.Between(0, 2), batch.end());
      for (int32_t& size : shape) size = random.Flip() ? size : 1;
      shape.push_back(depth > 33 ? random.Between(1, 9) : random.Channels());
      shape.push_back(depth);
      return Signs(random, shape, random.Between(0, 5) == 0);
    };
    const int a = operand();
    random.graph.outputs = {Product(random, a, random.Between(0, 5) == 0 ? a : operand())};
    if (random.Between(0, 5) == 0) random.graph.outputs.push_back(a);
  });
}

TEST_CASE("a product of signs is counted in bits") {
  RandomGraph random(0);
  const int a = Signs(random, {3, 130, 40});
  random.graph.outputs = {Product(random, a, Signs(random, {3, 70, 40}))};
  CHECK(Steps(random.graph) == "LceQuantize LceQuantize LceDequantize+BATCH_MATMUL");
  CheckAgainstReference(random);
}

TEST_SUITE_END();

}  // namespace
}  // namespace lce::test
