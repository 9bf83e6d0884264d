// Whole graphs, which bring in fusion, the reuse of memory and the sharing of work by threads.
#include <algorithm>

#include "differential.h"
#include "doctest/doctest.h"
#include "ops/joining.h"
#include "ops/padding.h"
#include "runtime/arena.h"
#include "runtime/interpreter.h"
#include "runtime/validate.h"

namespace lce::test {
namespace {

int BinarizeAndConvolve(RandomGraph& random, int input, int32_t channels, Type type = kF32) {
  Op op = MakeOp("LceBconv2d");
  SlidingOf(op).same_padding = true;
  op.as<Bconv>().pad_with_ones = random.Flip();
  SlidingOf(op).rows.taps = SlidingOf(op).columns.taps = random.OneOf({1, 3});
  op.as<Bconv>().channels_in = channels;
  const int packed = random.Apply(MakeOp("LceQuantize"), {input}, Type::kInt32);
  return random.BinaryConv(op, packed, channels, type);
}

// Each op reads recent tensors of one shape, and any tensor may also be an output.
void Tangle(RandomGraph& random, const Shape& shape, int ops, bool starts_constant = false) {
  std::vector<int> tensors = {random.Input(kF32, shape)};
  if (starts_constant) tensors.push_back(random.Constant(kF32, shape));
  const auto recent = [&] {
    return tensors[std::max<int>(0, tensors.size() - random.OneOf({1, 1, 1, 2, 2, 4}))];
  };
  for (int i = 0; i < ops; ++i) {
    Op op = MakeOp(
        random.OneOf({"LceBconv2d", "LceBconv2d", "ADD", "ADD", "SUB", "ABS", "MAX_POOL_2D"}));
    op.activation = random.Activation();
    if (op.label == "LceBconv2d") {
      tensors.push_back(BinarizeAndConvolve(random, recent(), shape[3]));
    } else if (op.label == "ADD" || op.label == "SUB") {
      const int other = random.Between(0, 5) == 0 ? random.Constant(kF32, {shape[3]}) : recent();
      tensors.push_back(random.Apply(op, {recent(), other}, kF32));
    } else {
      if (op.label == "MAX_POOL_2D") op.options = Sliding{{2}, {2}, true};
      tensors.push_back(random.Apply(op, {recent()}, kF32));
    }
    if (i == ops - 1 || random.Between(0, 4) == 0) random.graph.outputs.push_back(tensors.back());
  }
}

RandomGraph ResidualBlocks(int count, Type type = kF32) {
  RandomGraph random(0);
  int tensor = random.Input(type, {1, 8, 8, 64});
  for (int block = 0; block < count; ++block) {
    const int convolved = BinarizeAndConvolve(random, tensor, 64, type);
    tensor = random.Apply(MakeOp("ADD"), {convolved, tensor}, type);
  }
  random.graph.outputs = {tensor};
  return random;
}

// As upstream's converter writes them. Some `strays` give fusion a reason to stop.
void FloatBlocksOnInt8(RandomGraph& random, int count, bool strays) {
  const auto stray = [&] { return strays && random.Between(0, 9) == 0; };
  const int32_t channels = random.Channels();
  const Shape shape = {1, random.Between(1, 4), 5, channels};
  int stored = random.Input(Type::kInt8, shape);
  for (int block = 0; block < count; ++block) {
    const int real = random.Apply(MakeOp("DEQUANTIZE"), {stored}, kF32);
    const int convolved = BinarizeAndConvolve(random, real, channels);
    random.graph.ops.back().activation = random.Activation();
    const float size = stray() ? random.OneOf({1e3f, 1e9f, 3e38f, INFINITY, NAN}) : 1.0f / 64;
    std::vector<float> multipliers(channels);
    for (float& multiplier : multipliers) multiplier = size * random.Between(-8, 8);
    random.graph.ops.back().inputs[binary_convolution::kMultiplier] =
        random.Constant(kF32, {channels}, random.AsBytes(multipliers));
    Op add = MakeOp("ADD");
    add.activation = random.Activation();
    const int sum =
        random.Apply(add, {convolved, stray() ? random.Input(kF32, shape) : real}, kF32);
    const int before = stored;
    stored = random.Apply(MakeOp("QUANTIZE"), {sum}, Type::kInt8);
    for (const int tensor : {real, sum, block > 0 ? before : convolved}) {
      if (stray()) random.graph.outputs.push_back(tensor);
    }
  }
  random.graph.outputs.push_back(stored);
}

int Join(RandomGraph& random, std::vector<int> parts, int32_t axis = -1) {
  Op op = MakeOp("CONCATENATION");
  op.as<joining::Options>().axis = axis;
  return random.Apply(op, std::move(parts), kF32);
}

// As a batch normalization is written, or nearly so if `strays`.
int ScaleAndShift(RandomGraph& random, int tensor, int32_t channels, bool strays) {
  for (const std::string name : {"MUL", "ADD"}) {
    const auto stray = [&] { return strays && random.Between(0, 9) == 0; };
    Op op = MakeOp(name);
    if (name == "ADD" || stray()) op.activation = random.Activation();
    const Shape shape =
        stray() ? random.OneOf<Shape>({{}, {1}, {3, 1}, {3, channels}, {1, 1, 1, channels}})
                : Shape{channels};
    const int values = stray() ? random.Input(kF32, {channels}) : random.Constant(kF32, shape);
    tensor = random.Apply(
        op, random.Flip() ? std::vector{tensor, values} : std::vector{values, tensor}, kF32);
    if (stray()) random.graph.outputs.push_back(tensor);
  }
  return tensor;
}

// Each layer adds channels to all that came before. Some `strays` give fusion a reason to stop.
void DenseBlock(RandomGraph& random, int32_t height, int layers, bool strays) {
  const auto stray = [&] { return strays && random.Between(0, 5) == 0; };
  int32_t channels = stray() ? random.Channels() : 32;
  int tensor = random.Input(kF32, {1, height, 3, channels});
  for (int layer = 0; layer < layers; ++layer) {
    Op op = MakeOp("LceBconv2d");
    op.as<Bconv>().channels_in = channels;
    const int normalized = ScaleAndShift(random, tensor, channels, strays);
    const int packed = random.Apply(MakeOp("LceQuantize"), {normalized}, Type::kInt32);
    const int32_t growth = stray() ? random.Channels() : random.OneOf({32, 64});
    const int grown = random.BinaryConv(op, packed, growth, kF32);
    const bool twice = stray();
    tensor = Join(random, twice ? std::vector{grown, tensor, grown} : std::vector{tensor, grown});
    channels += twice ? 2 * growth : growth;
    if (stray())
      random.graph.outputs.push_back(random.Flip() ? tensor : Join(random, {tensor, tensor}, 1));
  }
  random.graph.outputs.push_back(ScaleAndShift(random, tensor, channels, strays));
}

// As Keras writes a grouped convolution. Some `strays` make it something else.
void ConvolveParts(RandomGraph& random, int32_t groups, bool strays) {
  const auto stray = [&] { return strays && random.Between(0, 11) == 0; };
  const int32_t depth = random.OneOf({1, 4, 8});
  const int input = random.Input(kF32, {1, 3, random.OneOf({2, 16}), groups * depth});
  Op split = MakeOp("SPLIT");
  split.inputs = {random.Integers({3}), input};
  for (int32_t i = 0; i < groups; ++i) split.outputs.push_back(random.NewTensor(kF32));
  random.graph.ops.push_back(split);

  Op layer = MakeOp("CONV_2D");
  SlidingOf(layer).same_padding = true;
  Shape filter = {random.OneOf({3, 8, 20}), 3, 3, depth};
  bool biased = random.Flip();
  std::vector<int> parts;
  for (const int part : split.outputs) {
    if (stray()) layer.activation = random.Activation();
    if (stray()) ++SlidingOf(layer).columns.dilation;
    if (stray()) ++filter[0];
    if (stray()) biased = !biased;
    parts.push_back(random.Apply(layer,
                                 {stray() ? split.outputs[0] : part, random.Constant(kF32, filter),
                                  biased ? random.Constant(kF32, {filter[0]}) : kNoTensor},
                                 kF32));
    if (stray()) random.graph.outputs.push_back(random.Flip() ? part : parts.back());
  }
  if (stray()) std::swap(parts.front(), parts.back());
  random.graph.outputs.push_back(Join(random, parts));
}

// MeliusNet's block: new channels are joined to the old, and then improved.
void ImprovementBlocks(RandomGraph& random, int blocks, bool strays) {
  const auto stray = [&] { return strays && random.Between(0, 7) == 0; };
  int32_t channels = 32;
  int tensor = random.Input(kF32, {1, 2, 3, channels});
  const auto convolve = [&] {
    Op op = MakeOp("LceBconv2d");
    op.as<Bconv>().channels_in = channels;
    const int normalized = ScaleAndShift(random, tensor, channels, false);
    const int packed = random.Apply(MakeOp("LceQuantize"), {normalized}, Type::kInt32);
    return random.BinaryConv(op, packed, 32, kF32);
  };
  for (int block = 0; block < blocks; ++block) {
    tensor = Join(random, {tensor, convolve()});
    channels += 32;
    const int32_t after = stray() ? random.OneOf({1, 32}) : 0;
    const std::vector<int32_t> paddings = {0, 0, 0, 0, 0, 0, channels - 32 - after, after};
    const int sizes = random.Constant(Type::kInt32, {4, 2}, random.AsBytes(paddings));
    const int padded = random.Apply(MakeOp("PAD"), {convolve(), sizes}, kF32);
    if (stray()) random.graph.outputs.push_back(random.Flip() ? padded : tensor);
    Op add = MakeOp("ADD");
    if (stray()) add.activation = random.Activation();
    tensor = random.Apply(
        add, random.Flip() ? std::vector{tensor, padded} : std::vector{padded, tensor}, kF32);
  }
  random.graph.outputs.push_back(ScaleAndShift(random, tensor, channels, false));
}

std::vector<std::string> StepNames(const Graph& graph) {
  const Interpreter interpreter(graph, {*AvailablePath(0)});
  std::vector<std::string> names;
  for (const lce_step& step : interpreter.steps()) names.push_back(step.op);
  return names;
}

TEST_SUITE_BEGIN("kernels");

TEST_CASE("dense blocks") {
  CheckManyAgainstReference(
      [](RandomGraph& random) { DenseBlock(random, random.Between(1, 3), 3, true); });
}

TEST_CASE("convolutions of the parts of a split") {
  CheckManyAgainstReference(
      [](RandomGraph& random) { ConvolveParts(random, random.Between(1, 3), true); });
}

TEST_CASE("sums of a concatenation and a padded tensor") {
  CheckManyAgainstReference([](RandomGraph& random) { ImprovementBlocks(random, 2, true); });
}

TEST_CASE("residual blocks of int8") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const int32_t channels = random.Channels();
    int tensor = random.Input(Type::kInt8, {1, random.Between(1, 4), 5, channels});
    for (int block = 0; block < 3; ++block) {
      const int convolved = BinarizeAndConvolve(random, tensor, channels, Type::kInt8);
      Op add = MakeOp("ADD");
      add.activation = random.Activation();
      const std::vector<int> operands =
          random.Flip() ? std::vector{convolved, tensor} : std::vector{tensor, convolved};
      tensor = random.Between(0, 3) == 0 ? convolved : random.Apply(add, operands, Type::kInt8);
      if (block == 2 || random.Flip()) random.graph.outputs.push_back(tensor);
    }
  });
}

TEST_CASE("residual blocks of floats, between tensors of int8") {
  CheckManyAgainstReference([](RandomGraph& random) { FloatBlocksOnInt8(random, 3, true); });
}

TEST_CASE("tangled graphs") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Tangle(random, {1, random.Between(1, 4), random.Between(1, 4), random.Channels()}, 10);
  });
}

TEST_CASE("tangled graphs, of which a part depends on no input") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Tangle(random, {1, random.Between(1, 4), random.Between(1, 4), random.Channels()}, 10, true);
  });
}

TEST_CASE("an op and the window after it, which take turns on a large tensor") {
  const auto slide = [](RandomGraph& random, const std::string& name, int input, Shape filter,
                        WindowAxis rows, WindowAxis columns) {
    Op op = MakeOp(name);
    SlidingOf(op) = {rows, columns, random.Flip()};
    if (name.find("CONV") == std::string::npos) return random.Apply(op, {input}, kF32);
    filter.insert(filter.begin() + 1, {rows.taps, columns.taps});
    return random.Apply(op, {input, random.Constant(kF32, filter)}, kF32);
  };
  const char* const writers[] = {"CONV_2D", "MAX_POOL_2D", "DEPTHWISE_CONV_2D", "MUL+ADD"};
  const char* const readers[] = {"MAX_POOL_2D", "DEPTHWISE_CONV_2D"};
  const WindowAxis windows[] = {{3, 2}, {2, 2}, {3, 1}, {5, 3}};
  for (int i = 0; i < 8; ++i) {
    INFO("case ", i);
    RandomGraph random(i);
    const std::string writer = writers[i % 4];
    const int32_t channels = 24;
    const int32_t depth = writer == "CONV_2D" ? 1 : channels;
    const int input = random.Input(kF32, {1 + i / 4, 66 - i / 4 * 31, 43, depth});
    const int between = writer == "MUL+ADD"
                            ? ScaleAndShift(random, input, channels, false)
                            : slide(random, writer, input, {channels / depth, depth}, {2}, {1});
    slide(random, readers[i / 4], between, {1, channels}, windows[(i + i / 4) % 4], {3, 2});
    CheckAgainstReference(random);
    CHECK(StepNames(random.graph) == std::vector{writer + "+" + readers[i / 4]});
  }
}

TEST_CASE("a graph large enough for threads to share every step") {
  RandomGraph random(1);
  const Shape shape = {2, 17, 23, 67};
  Tangle(random, shape, 8);
  DenseBlock(random, 150, 2, false);
  const int input = random.graph.inputs[0];
  const int bias = random.Constant(kF32, {2, 1, 23, 1});
  const int weights = random.Constant(kF32, {19, 1, 1, 67});
  const int packed = random.Apply(MakeOp("LceQuantize"), {input}, Type::kInt32);
  const int bytes = random.Apply(MakeOp("QUANTIZE"), {input}, Type::kInt8);
  random.graph.outputs.insert(
      random.graph.outputs.end(),
      {random.Apply(MakeOp("MUL"), {input, bias}, kF32), Join(random, {input, input}),
       random.Apply(MakeOp("CONV_2D"), {input, weights}, kF32),
       random.Apply(MakeOp("LceDequantize"), {packed}, kF32, shape),
       random.Apply(MakeOp("DEQUANTIZE"), {bytes}, kF32)});
  CheckAgainstReference(random);
}

TEST_SUITE_END();

TEST_CASE("residual blocks are fused") {
  for (const Type type : {kF32, Type::kInt8}) {
    CHECK(StepNames(ResidualBlocks(2, type).graph) ==
          std::vector<std::string>{"LceQuantize", "LceBconv2d+ADD+LceQuantize", "LceBconv2d+ADD"});
  }
}

TEST_CASE("residual blocks of floats take over the conversions from and to int8") {
  RandomGraph random(0);
  FloatBlocksOnInt8(random, 2, false);
  CHECK(StepNames(random.graph) == std::vector<std::string>{"LceQuantize",
                                                            "LceBconv2d+ADD+QUANTIZE+LceQuantize",
                                                            "LceBconv2d+ADD+QUANTIZE"});
}

TEST_CASE("weights that other ops compute are computed at load") {
  RandomGraph random(0);
  const int stored = random.Constant(kF32, {8, 3, 3, 5});
  const int filter =
      random.Apply(MakeOp("SIGN"), {random.Apply(MakeOp("ROUND"), {stored}, kF32)}, kF32);
  random.graph.outputs = {
      random.Apply(MakeOp("CONV_2D"), {random.Input(kF32, {1, 6, 6, 5}), filter}, kF32)};
  CHECK(StepNames(random.graph) == std::vector<std::string>{"CONV_2D"});
  CheckAgainstReference(random);
}

TEST_CASE("an output that depends on no input is computed at load too") {
  RandomGraph random(0);
  random.graph.outputs = {random.Apply(MakeOp("ABS"), {random.Constant(kF32, {99})}, kF32)};
  CHECK(StepNames(random.graph).empty());
  CheckAgainstReference(random);
}

TEST_CASE("work far beyond the size of the constants is not done at load") {
  RandomGraph random(0);
  const int column = random.Constant(kF32, {1024, 1});
  const int row = random.Constant(kF32, {1024});
  random.graph.outputs = {random.Apply(MakeOp("ADD"), {column, row}, kF32),
                          random.Apply(MakeOp("FULLY_CONNECTED"), {column, column}, kF32)};
  CHECK(StepNames(random.graph) == std::vector<std::string>{"ADD", "FULLY_CONNECTED"});
}

TEST_CASE("validation evaluates ops on small constants, but only so many") {
  const auto ops_left = [](int ops, int32_t size) {
    RandomGraph random(0);
    int tensor = random.Constant(kF32, {size});
    for (int i = 0; i < ops; ++i) tensor = random.Apply(MakeOp("ABS"), {tensor}, kF32);
    random.graph.outputs = {tensor};
    Validate(random.graph);
    return random.graph.ops.size();
  };
  CHECK(ops_left(100, 16) == 0);
  CHECK(ops_left(100, 17) == 100);
  CHECK(ops_left(8200, 16) == 8);
}

void CheckNeedsBetween(const Graph& graph, uint64_t too_little, uint64_t enough) {
  const auto load = [&](uint64_t limit) { Interpreter(graph, {*AvailablePath(0), 1, limit}); };
  CHECK_THROWS_WITH(load(too_little), doctest::Contains("raise memory_limit"));
  CHECK_NOTHROW(load(enough));
}

TEST_CASE("what is computed at load counts against the memory limit") {
  RandomGraph random(0);
  const int column = random.Constant(kF32, {256, 1});
  const int square = random.Apply(MakeOp("ADD"), {column, random.Constant(kF32, {128})}, kF32);
  const int means = random.Apply(MakeOp("MEAN"), {square, random.Integers({0})}, kF32);
  random.graph.outputs = {
      random.Apply(MakeOp("ADD"), {random.Input(kF32, {128, 128}), means}, kF32)};
  REQUIRE(StepNames(random.graph).size() == 1);
  // The square takes 128 KiB, and so do the input and output together.
  CheckNeedsBetween(random.graph, 250 << 10, 300 << 10);
}

TEST_CASE("the records of an op's operands count against the memory limit") {
  RandomGraph random(0);
  random.graph.outputs = {Join(random, std::vector<int>(1000, random.Input(kF32, {1})))};
  // Each operand counts 256 bytes, and its copy about 50 more. The tensors take only 4 KB.
  CheckNeedsBetween(random.graph, 1000 * 256, 1000 * 320);
}

TEST_CASE("a strided layer takes over the PAD before it") {
  RandomGraph random(0);
  const std::vector<int32_t> paddings = {0, 0, 0, 1, 0, 1, 0, 0};
  const int sizes = random.Constant(Type::kInt32, {4, 2}, random.AsBytes(paddings));
  const int padded = random.Apply(MakeOp("PAD"), {random.Input(kF32, {1, 8, 8, 16}), sizes}, kF32);
  Op op = MakeOp("DEPTHWISE_CONV_2D");
  SlidingOf(op).rows.stride = SlidingOf(op).columns.stride = 2;
  random.graph.outputs = {random.Apply(op, {padded, random.Constant(kF32, {1, 3, 3, 16})}, kF32)};
  CHECK(StepNames(random.graph) == std::vector<std::string>{"PAD+DEPTHWISE_CONV_2D"});
}

TEST_CASE("a max-pool takes over a mirror, unless that reaches beyond its window") {
  const auto mirror_and_pool = [](RandomGraph& random, int32_t taps, int32_t most) {
    const auto amount = [&] { return random.Between(0, most); };
    const std::vector<int32_t> paddings = {0, 0, amount(), amount(), amount(), amount(), 0, 0};
    const int sizes = random.Constant(Type::kInt32, {4, 2}, random.AsBytes(paddings));
    const int input = random.Input(kF32, {1, random.Between(4, 9), random.Between(4, 9), 8});
    Op mirror = MakeOp("MIRROR_PAD"), pool = MakeOp("MAX_POOL_2D");
    mirror.options = padding::Options{random.Between(0, 1)};
    SlidingOf(pool).rows.taps = SlidingOf(pool).columns.taps = taps;
    SlidingOf(pool).rows.stride = SlidingOf(pool).columns.stride = random.Between(1, 2);
    random.graph.outputs = {random.Apply(pool, {random.Apply(mirror, {input, sizes}, kF32)}, kF32)};
  };
  CheckManyAgainstReference(
      [&](RandomGraph& random) { mirror_and_pool(random, random.Between(2, 4), 2); });
  RandomGraph random(0);
  mirror_and_pool(random, 3, 1);
  CHECK(StepNames(random.graph) == std::vector<std::string>{"MAX_POOL_2D"});
}

TEST_CASE("a dense block copies nothing") {
  RandomGraph random(0);
  DenseBlock(random, 2, 2, false);
  CHECK(StepNames(random.graph) == std::vector<std::string>{"MUL+ADD+LceQuantize", "LceBconv2d",
                                                            "MUL+ADD+LceQuantize", "LceBconv2d",
                                                            "MUL+ADD"});
}

TEST_CASE("an improvement block copies nothing") {
  RandomGraph random(0);
  ImprovementBlocks(random, 1, false);
  CHECK(StepNames(random.graph) == std::vector<std::string>{"MUL+ADD+LceQuantize", "LceBconv2d",
                                                            "MUL+ADD+LceQuantize", "LceBconv2d+ADD",
                                                            "MUL+ADD"});
}

TEST_CASE("a convolution of each part of a split is one grouped convolution") {
  RandomGraph random(0);
  ConvolveParts(random, 4, false);
  CHECK(StepNames(random.graph) == std::vector<std::string>{"CONV_2D"});
}

TEST_CASE("concatenations that keep doubling are copied now and then, not listed part by part") {
  RandomGraph random(0);
  int tensor = random.Input(kF32, {32});
  for (int i = 0; i < 10; ++i) tensor = Join(random, {tensor, tensor});
  random.graph.outputs = {tensor};
  CHECK(StepNames(random.graph).size() == 2);
  CheckAgainstReference(random);
}

TEST_CASE("the arena does not grow with the depth of a network") {
  const auto arena_bytes = [](int blocks) {
    RandomGraph random = ResidualBlocks(blocks);
    Validate(random.graph);
    return PlanArena(random.graph, true, 0).bytes;
  };
  CHECK(arena_bytes(50) == arena_bytes(5));
}

}  // namespace
}  // namespace lce::test
