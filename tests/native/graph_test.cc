// Whole graphs, which bring in fusion, the reuse of memory and the sharing of work by threads.
#include <algorithm>

#include "differential.h"
#include "doctest/doctest.h"
#include "model/validate.h"
#include "runtime/arena_plan.h"
#include "runtime/interpreter.h"

namespace lce::test {
namespace {

constexpr Type kFloat = Type::kFloat32;

int BinarizeAndConvolve(RandomGraph& random, int input, int32_t channels) {
  Op op = MakeOp(OpKind::kLceBconv2d);
  op.same_padding = true;
  op.pad_with_ones = random.Flip();
  op.rows.taps = op.columns.taps = random.OneOf({1, 3});
  op.channels_in = channels;
  const int packed = random.Apply(MakeOp(OpKind::kLceQuantize), {input}, Type::kInt32);
  return random.BinaryConv(op, packed, channels, kFloat);
}

// Each op reads recent tensors of one shape, and any tensor may also be an output.
void Tangle(RandomGraph& random, const Shape& shape, int ops, bool starts_constant = false) {
  std::vector<int> tensors = {random.Input(kFloat, shape)};
  if (starts_constant) tensors.push_back(random.Constant(kFloat, shape));
  const auto recent = [&] {
    return tensors[std::max<int>(0, tensors.size() - random.OneOf({1, 1, 1, 2, 2, 4}))];
  };
  for (int i = 0; i < ops; ++i) {
    Op op = MakeOp(random.OneOf({OpKind::kLceBconv2d, OpKind::kLceBconv2d, OpKind::kAdd,
                                 OpKind::kAdd, OpKind::kSub, OpKind::kAbs, OpKind::kMaxPool2d}));
    op.activation = random.Activation();
    if (op.kind == OpKind::kLceBconv2d) {
      tensors.push_back(BinarizeAndConvolve(random, recent(), shape[3]));
    } else if (op.kind == OpKind::kAdd || op.kind == OpKind::kSub) {
      const int other = random.Between(0, 5) == 0 ? random.Constant(kFloat, {shape[3]}) : recent();
      tensors.push_back(random.Apply(op, {recent(), other}, kFloat));
    } else {
      op.same_padding = true;
      op.rows.taps = op.columns.taps = 2;
      tensors.push_back(random.Apply(op, {recent()}, kFloat));
    }
    if (i == ops - 1 || random.Between(0, 4) == 0) random.graph.outputs.push_back(tensors.back());
  }
}

RandomGraph ResidualBlocks(int count) {
  RandomGraph random(0);
  int tensor = random.Input(kFloat, {1, 8, 8, 64});
  for (int block = 0; block < count; ++block) {
    const int convolved = BinarizeAndConvolve(random, tensor, 64);
    tensor = random.Apply(MakeOp(OpKind::kAdd), {convolved, tensor}, kFloat);
  }
  random.graph.outputs = {tensor};
  return random;
}

int Join(RandomGraph& random, std::vector<int> parts, int32_t axis = -1) {
  Op op = MakeOp(OpKind::kConcatenation);
  op.axis = axis;
  return random.Apply(op, std::move(parts), kFloat);
}

// As a batch normalization is written, or nearly so if `strays`.
int ScaleAndShift(RandomGraph& random, int tensor, int32_t channels, bool strays) {
  for (const OpKind kind : {OpKind::kMul, OpKind::kAdd}) {
    const auto stray = [&] { return strays && random.Between(0, 9) == 0; };
    Op op = MakeOp(kind);
    if (kind == OpKind::kAdd || stray()) op.activation = random.Activation();
    const Shape shape =
        stray() ? random.OneOf<Shape>({{}, {1}, {3, 1}, {3, channels}, {1, 1, 1, channels}})
                : Shape{channels};
    const int values = stray() ? random.Input(kFloat, {channels}) : random.Constant(kFloat, shape);
    tensor = random.Apply(
        op, random.Flip() ? std::vector{tensor, values} : std::vector{values, tensor}, kFloat);
    if (stray()) random.graph.outputs.push_back(tensor);
  }
  return tensor;
}

// Each layer adds channels to all that came before. Some `strays` give fusion a reason to stop.
void DenseBlock(RandomGraph& random, int32_t height, int layers, bool strays) {
  const auto stray = [&] { return strays && random.Between(0, 5) == 0; };
  int32_t channels = stray() ? random.Channels() : 32;
  int tensor = random.Input(kFloat, {1, height, 3, channels});
  for (int layer = 0; layer < layers; ++layer) {
    Op op = MakeOp(OpKind::kLceBconv2d);
    op.channels_in = channels;
    const int normalized = ScaleAndShift(random, tensor, channels, strays);
    const int packed = random.Apply(MakeOp(OpKind::kLceQuantize), {normalized}, Type::kInt32);
    const int32_t growth = stray() ? random.Channels() : random.OneOf({32, 64});
    const int grown = random.BinaryConv(op, packed, growth, kFloat);
    const bool twice = stray();
    tensor = Join(random, twice ? std::vector{grown, tensor, grown} : std::vector{tensor, grown});
    channels += twice ? 2 * growth : growth;
    if (stray())
      random.graph.outputs.push_back(random.Flip() ? tensor : Join(random, {tensor, tensor}, 1));
  }
  random.graph.outputs.push_back(ScaleAndShift(random, tensor, channels, strays));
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

TEST_CASE("a graph large enough for threads to share every step") {
  RandomGraph random(1);
  const Shape shape = {2, 17, 23, 67};
  Tangle(random, shape, 8);
  DenseBlock(random, 150, 2, false);
  const int input = random.graph.inputs[0];
  const int bias = random.Constant(kFloat, {2, 1, 23, 1});
  const int weights = random.Constant(kFloat, {19, 1, 1, 67});
  const int packed = random.Apply(MakeOp(OpKind::kLceQuantize), {input}, Type::kInt32);
  const int bytes = random.Apply(MakeOp(OpKind::kQuantize), {input}, Type::kInt8);
  random.graph.outputs.insert(
      random.graph.outputs.end(),
      {random.Apply(MakeOp(OpKind::kMul), {input, bias}, kFloat), Join(random, {input, input}),
       random.Apply(MakeOp(OpKind::kConv2d), {input, weights}, kFloat),
       random.Apply(MakeOp(OpKind::kLceDequantize), {packed}, kFloat, shape),
       random.Apply(MakeOp(OpKind::kDequantize), {bytes}, kFloat)});
  CheckAgainstReference(random);
}

TEST_SUITE_END();

TEST_CASE("residual blocks are fused") {
  CHECK(StepNames(ResidualBlocks(2).graph) ==
        std::vector<std::string>{"LceQuantize", "LceBconv2d+ADD+LceQuantize", "LceBconv2d+ADD"});
}

TEST_CASE("weights that other ops compute are computed at load") {
  RandomGraph random(0);
  const int stored = random.Constant(kFloat, {8, 3, 3, 5});
  const int filter = random.Apply(MakeOp(OpKind::kSign),
                                  {random.Apply(MakeOp(OpKind::kRound), {stored}, kFloat)}, kFloat);
  random.graph.outputs = {
      random.Apply(MakeOp(OpKind::kConv2d), {random.Input(kFloat, {1, 6, 6, 5}), filter}, kFloat)};
  CHECK(StepNames(random.graph) == std::vector<std::string>{"CONV_2D"});
  CheckAgainstReference(random);
}

TEST_CASE("an output that depends on no input is computed at load too") {
  RandomGraph random(0);
  random.graph.outputs = {
      random.Apply(MakeOp(OpKind::kAbs), {random.Constant(kFloat, {9})}, kFloat)};
  CHECK(StepNames(random.graph).empty());
  CheckAgainstReference(random);
}

TEST_CASE("work far beyond the size of the constants is not done at load") {
  RandomGraph random(0);
  const int column = random.Constant(kFloat, {1024, 1});
  const int row = random.Constant(kFloat, {1024});
  random.graph.outputs = {random.Apply(MakeOp(OpKind::kAdd), {column, row}, kFloat),
                          random.Apply(MakeOp(OpKind::kFullyConnected), {column, column}, kFloat)};
  CHECK(StepNames(random.graph) == std::vector<std::string>{"ADD", "FULLY_CONNECTED"});
}

void CheckNeedsBetween(const Graph& graph, uint64_t too_little, uint64_t enough) {
  const auto load = [&](uint64_t limit) { Interpreter(graph, {*AvailablePath(0), 1, limit}); };
  CHECK_THROWS_WITH(load(too_little), doctest::Contains("raise memory_limit"));
  CHECK_NOTHROW(load(enough));
}

TEST_CASE("what is computed at load counts against the memory limit") {
  RandomGraph random(0);
  const int column = random.Constant(kFloat, {256, 1});
  const int square =
      random.Apply(MakeOp(OpKind::kAdd), {column, random.Constant(kFloat, {128})}, kFloat);
  const int means = random.Apply(MakeOp(OpKind::kMean), {square, random.Integers({0})}, kFloat);
  random.graph.outputs = {
      random.Apply(MakeOp(OpKind::kAdd), {random.Input(kFloat, {128, 128}), means}, kFloat)};
  REQUIRE(StepNames(random.graph).size() == 1);
  // The square takes 128 KiB, and so do the input and output together.
  CheckNeedsBetween(random.graph, 250 << 10, 300 << 10);
}

TEST_CASE("the records of an op's operands count against the memory limit") {
  RandomGraph random(0);
  random.graph.outputs = {Join(random, std::vector<int>(1000, random.Input(kFloat, {1})))};
  CheckNeedsBetween(random.graph, 100 << 10, 300 << 10);
}

TEST_CASE("a dense block copies nothing") {
  RandomGraph random(0);
  DenseBlock(random, 2, 2, false);
  CHECK(StepNames(random.graph) == std::vector<std::string>{"MUL+ADD+LceQuantize", "LceBconv2d",
                                                            "MUL+ADD+LceQuantize", "LceBconv2d",
                                                            "MUL+ADD"});
}

TEST_CASE("concatenations that keep doubling are copied now and then, not listed part by part") {
  RandomGraph random(0);
  int tensor = random.Input(kFloat, {32});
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
