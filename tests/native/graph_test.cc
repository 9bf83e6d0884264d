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
void Tangle(RandomGraph& random, const Shape& shape, int ops) {
  std::vector<int> tensors = {random.Input(kFloat, shape)};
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

TEST_SUITE_BEGIN("kernels");

TEST_CASE("tangled graphs") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Tangle(random, {1, random.Between(1, 4), random.Between(1, 4), random.Channels()}, 10);
  });
}

TEST_CASE("a graph large enough for threads to share every step") {
  RandomGraph random(1);
  const Shape shape = {2, 17, 23, 67};
  Tangle(random, shape, 8);
  const int input = random.graph.inputs[0];
  const int bias = random.Constant(kFloat, {2, 1, 23, 1});
  const int weights = random.Constant(kFloat, {19, 1, 1, 67});
  const int packed = random.Apply(MakeOp(OpKind::kLceQuantize), {input}, Type::kInt32);
  const int bytes = random.Apply(MakeOp(OpKind::kQuantize), {input}, Type::kInt8);
  random.graph.outputs.insert(
      random.graph.outputs.end(),
      {random.Apply(MakeOp(OpKind::kMul), {input, bias}, kFloat),
       random.Apply(MakeOp(OpKind::kConv2d), {input, weights}, kFloat),
       random.Apply(MakeOp(OpKind::kLceDequantize), {packed}, kFloat, shape),
       random.Apply(MakeOp(OpKind::kDequantize), {bytes}, kFloat)});
  CheckAgainstReference(random);
}

TEST_SUITE_END();

TEST_CASE("residual blocks are fused") {
  const RandomGraph random = ResidualBlocks(2);
  const Interpreter interpreter(random.graph, {*AvailablePath(0)});
  REQUIRE(interpreter.steps().size() == 3);
  CHECK(std::string(interpreter.steps()[1].op) == "LceBconv2d+ADD+LceQuantize");
  CHECK(std::string(interpreter.steps()[2].op) == "LceBconv2d+ADD");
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
