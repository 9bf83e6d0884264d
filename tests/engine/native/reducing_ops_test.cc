#include <cmath>

#include "differential.h"
#include "doctest/doctest.h"
#include "ops/reduction.h"

namespace lce::test {
namespace {

TEST_SUITE_BEGIN("kernels");

TEST_CASE("reductions") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp(random.OneOf({"MEAN", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"}));
    op.as<reduction::Options>().keep_dims = random.Flip();
    Shape shape = random.AnyShape(1, 5);
    std::vector<int32_t> axes(random.Between(1, 3));
    const auto rank = static_cast<int32_t>(shape.size());
    for (int32_t& axis : axes) axis = random.Between(-rank, rank - 1);
    if (random.Between(0, 7) == 0) {  // Enough for threads.
      shape = {2, 14, 14, random.OneOf({72, 120, 131})};
      axes = random.Flip() ? std::vector{1, 2} : std::vector{3};
    }
    const Type type = random.OneOf({kF32, Type::kInt8});
    random.Apply(op, {random.Input(type, shape), random.Integers(axes)}, type);
  });
}

TEST_CASE("REDUCE_PROD") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const Shape shape = random.AnyShape(1, 3);
    std::vector<float> values(ElementCount(shape));  // Their products are exact.
    for (float& value : values) value = random.OneOf({-1.0f, 1.0f, 0.5f, 2.0f});
    const int input = random.Input(kF32, shape, RandomGraph::AsBytes(values));
    const int axis = random.Integers({random.Between(0, shape.size() - 1)});
    random.Apply(MakeOp("REDUCE_PROD"), {input, axis}, kF32);
  });
}

TEST_CASE("L2_NORMALIZATION") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const Type type = random.OneOf({kF32, Type::kInt8});
    random.Apply(MakeOp("L2_NORMALIZATION"), {random.Input(type, random.AnyShape(1, 4))}, type);
  });
}

TEST_CASE("ARG_MAX over the last axis") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const Shape shape = {random.OneOf({1, 9, 300}), random.Channels()};
    std::vector<float> values(ElementCount(shape));
    for (float& value : values) {
      value = random.Between(0, 9) > 0 ? random.Between(-99, 1) : random.OneOf({NAN, -INFINITY});
    }
    const int input = random.Flip() ? random.Input(Type::kInt8, shape)
                                    : random.Input(kF32, shape, RandomGraph::AsBytes(values));
    random.Apply(MakeOp("ARG_MAX"), {input, random.Integers({-1})},
                 random.OneOf({Type::kInt32, Type::kInt64}));
  });
}

TEST_CASE("layer normalization") {
  const auto build = [](RandomGraph& random) {
    const auto apply = [&](const char* name, std::vector<int> inputs) {
      Op op = MakeOp(name);
      if (op.label == "MEAN") op.as<reduction::Options>().keep_dims = true;
      return random.Apply(op, inputs, kF32);
    };
    const Shape shape = {random.OneOf({1, 2, 5, 70}), random.Channels()};
    const bool on_columns = random.Flip();
    const auto turn = [&](int tensor) {
      return on_columns ? apply("TRANSPOSE", {tensor, random.Integers({1, 0})}) : tensor;
    };
    const auto weights = [&] { return random.Constant(kF32, {shape[on_columns ? 0 : 1]}); };
    const int x = turn(apply("ABS", {random.Input(kF32, shape)}));  // Which it may overwrite.
    const int axis = random.Integers({on_columns ? 0 : 1});
    const int mean = apply("MEAN", {x, axis});
    const int variance = apply("MEAN", {apply("SQUARED_DIFFERENCE", {x, mean}), axis});
    const int epsilon = random.Constant(kF32, {}, RandomGraph::AsBytes<float>({0.25f}));
    int factor = apply("RSQRT", {apply("ADD", {variance, epsilon})});
    if (random.Flip()) factor = apply("MUL", {factor, weights()});
    const int shift = apply("SUB", {weights(), apply("MUL", {mean, factor})});
    int y = turn(apply("ADD", {apply("MUL", {x, factor}), shift}));
    for (const char* name : {"MUL", "ADD"}) {
      if (random.Flip()) y = apply(name, {y, random.Constant(kF32, {shape[1]})});
    }
  };
  // The separate ops subtract terms of up to 128, each rounded to 8e-6.
  CheckManyAgainstReference(build, {0, 5e-5});
}

TEST_CASE("threads share a comparison, SELECT_V2 and ARG_MAX") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const Shape shape = {random.OneOf({1, 3, 70}), random.Between(1, 5), random.Channels()};
    const auto operand = [&] {
      Shape own = shape;
      for (int32_t& size : own) size = random.Between(0, 3) > 0 ? size : 1;
      return random.Input(kF32, own);
    };
    const int less = random.Apply(MakeOp("LESS"), {operand(), operand()}, Type::kBool);
    const int chosen = random.Apply(MakeOp("SELECT_V2"), {less, operand(), operand()}, kF32);
    const int axis = random.Integers({random.Between(0, 2)});
    random.graph.outputs = {chosen, random.Apply(MakeOp("ARG_MAX"), {chosen, axis}, Type::kInt64)};
  });
}

TEST_SUITE_END();

}  // namespace
}  // namespace lce::test
