#include <algorithm>
#include <cfloat>
#include <cmath>

#include "differential.h"
#include "doctest/doctest.h"
#include "ops/unary.h"

namespace lce::test {
namespace {

// Highway documents Exp to 1 unit in the last place and Tanh to 4; a sum and a division add to it.
constexpr Tolerance kTranscendental = {8 * FLT_EPSILON, FLT_MIN};

int AwkwardInput(RandomGraph& random, const Shape& shape) {
  std::vector<float> values(ElementCount(shape));
  for (float& value : values) {
    value = random.Between(0, 5) > 0
                ? static_cast<float>(random.Between(-9999, 9999)) / 1000
                : random.OneOf({0.0f, -0.0f, NAN, INFINITY, -INFINITY, 1e-30f, 1e30f, -1e30f, 87.0f,
                                -87.0f, -200.0f, 0.49999997f, 0.5f, -0.5f, 1.5f, 2.5f});
  }
  return random.Input(kF32, shape, random.AsBytes(values));
}

TEST_SUITE_BEGIN("kernels");

TEST_CASE("MAX_POOL_2D and AVERAGE_POOL_2D") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp(random.OneOf({"MAX_POOL_2D", "AVERAGE_POOL_2D"}));
    op.activation = random.Activation();
    const int input = random.Input(kF32, random.SlidingWindow(op, false, random.Channels()));
    random.Apply(op, {input}, kF32);
  });
}

void CheckInt8Pool(const char* name, Tolerance tolerance) {
  CheckManyAgainstReference(
      [&](RandomGraph& random) {
        Op op = MakeOp(name);
        op.activation = random.Activation();
        const int input = random.Input(
            Type::kInt8, random.SlidingWindow(op, false, random.OneOf({1, 2}) * random.Channels()));
        std::vector<Tensor>& tensors = random.graph.tensors;
        const int output = random.Apply(op, {input}, Type::kInt8);
        tensors[output].scales = tensors[input].scales;
        tensors[output].zero_points = tensors[input].zero_points;
      },
      tolerance);
}

TEST_CASE("MAX_POOL_2D and AVERAGE_POOL_2D of int8") {
  CheckInt8Pool("MAX_POOL_2D", {});
  CheckInt8Pool("AVERAGE_POOL_2D", kOneStep);  // Means often tie.
}

TEST_CASE("arithmetic with broadcasting") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp(random.OneOf({"ADD", "SUB", "MUL", "DIV"}));
    if (random.Between(0, 2) > 0) {
      op.activation = random.Activation();
    } else {
      op = MakeOp(random.OneOf({"MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE"}));
    }
    const Shape full = random.AnyShape(0, 6);
    const auto operand = [&] {
      Shape shape = full;
      if (random.Flip()) {
        shape.erase(shape.begin(), shape.begin() + random.Between(0, full.size()));
        for (int32_t& size : shape) size = random.Flip() ? size : 1;
      }
      return random.Flip() ? AwkwardInput(random, shape) : random.Constant(kF32, shape);
    };
    random.Apply(op, {operand(), operand()}, kF32);
  });
}

// The reference shares this arithmetic, and so is no check of it.
TEST_CASE("the fixed-point sum of int8 stays close to the exact sum") {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    RandomGraph random(seed);
    const auto encoding = [&] {
      return EncodingOf(random.graph.tensors[random.NewTensor(Type::kInt8)]);
    };
    const Encoding a = encoding(), b = encoding(), output = encoding();
    const Int8Sum sum = SumOf(a, b, output, {});
    double worst = 0;
    for (int32_t x = INT8_MIN; x <= INT8_MAX; x += 3) {
      for (int32_t y = INT8_MIN; y <= INT8_MAX; y += 5) {
        const double real =
            double{a.scale} * (x - a.zero_point) + double{b.scale} * (y - b.zero_point);
        const double exact =
            std::clamp<double>(real / output.scale + output.zero_point, INT8_MIN, INT8_MAX);
        worst = std::max(worst, std::abs(sum(x, y) - exact));
      }
    }
    CHECK(worst <= 0.5 + 0x1p-12 * std::max(1.0f, std::max(a.scale, b.scale) / output.scale));
  }
}

TEST_CASE("arithmetic on int8") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp(
        random.OneOf({"ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE"}));
    op.activation = random.Activation();
    const Shape shape = random.AnyShape(1, 4);
    const Shape other = random.OneOf<Shape>({shape, {shape.back()}, {}});
    random.Apply(op, {random.Input(Type::kInt8, shape), random.Input(Type::kInt8, other)},
                 Type::kInt8);
  });
}

TEST_CASE("POW, FLOOR_DIV and FLOOR_MOD") {
  CheckManyAgainstReference(
      [](RandomGraph& random) {
        const Shape shape = random.AnyShape(0, 3);
        const std::vector<float> small = {random.OneOf({2.0f, 3.0f, 0.5f})};
        const int input = AwkwardInput(random, shape);
        const int other = random.Flip() ? AwkwardInput(random, shape)
                                        : random.Constant(kF32, {}, random.AsBytes(small));
        random.Apply(MakeOp(random.OneOf({"POW", "POW", "FLOOR_DIV", "FLOOR_MOD"})), {input, other},
                     kF32);
      },
      kTranscendental);
}

void CheckFunctions(std::initializer_list<const char*> names, Tolerance tolerance) {
  CheckManyAgainstReference(
      [&](RandomGraph& random) {
        Op op = MakeOp(random.OneOf(names));
        unary::Options& options = op.as<unary::Options>();
        options.slope = random.OneOf({0.2f, -1.5f});
        if (op.label == "GELU" && random.Flip()) options.function = UnaryFunction::kGeluByTanh;
        const Shape shape = random.AnyShape(0, 4);
        const Type type = random.OneOf({kF32, kF32, kF32, Type::kInt8});
        random.Apply(op, {type == kF32 ? AwkwardInput(random, shape) : random.Input(type, shape)},
                     type);
      },
      tolerance);
}

TEST_CASE("the functions that have one right answer") {
  CheckFunctions({"ABS", "CEIL", "FLOOR", "LEAKY_RELU", "NEG", "RELU", "RELU6", "RELU_0_TO_1",
                  "RELU_N1_TO_1", "ROUND", "SIGN", "SQRT", "SQUARE"},
                 {});
}

TEST_CASE("the functions that round more than once") {
  CheckFunctions({"COS", "ELU", "EXP", "HARD_SWISH", "LOG", "LOGISTIC", "RSQRT", "SIN", "TANH"},
                 kTranscendental);
}

TEST_CASE("GELU") {
  // Its formula's error of 1e-7 is of the whole distribution, and is multiplied by x.
  CheckFunctions({"GELU"}, {kTranscendental.relative, 5e-7});
}

void CheckSoftmax(const char* name, Type type, Tolerance tolerance) {
  CheckManyAgainstReference(
      [&](RandomGraph& random) {
        Op op = MakeOp(name);
        if (op.label == "SOFTMAX") op.options = random.OneOf({1.0f, 0.5f, 64.0f});
        random.Apply(op, {random.Input(type, random.AnyShape(1, 4))}, type);
      },
      tolerance);
}

TEST_CASE("SOFTMAX and LOG_SOFTMAX") {
  CheckSoftmax("SOFTMAX", kF32, kTranscendental);
  // A relative error of the sum is an absolute one of its logarithm.
  CheckSoftmax("LOG_SOFTMAX", kF32, {kTranscendental.relative, kTranscendental.relative});
  CheckSoftmax("SOFTMAX", Type::kInt8, kOneStep);
  CheckSoftmax("LOG_SOFTMAX", Type::kInt8, kOneStep);
}

TEST_CASE("QUANTIZE and DEQUANTIZE") {
  CheckManyAgainstReference([](RandomGraph& random) {
    const Shape shape = random.AnyShape(0, 4);
    const Type from = random.OneOf({kF32, Type::kInt8, Type::kUint8});
    const Type to =
        from != kF32 && random.Flip() ? kF32 : random.OneOf({Type::kInt8, Type::kUint8});
    random.Apply(MakeOp(to == kF32 ? "DEQUANTIZE" : "QUANTIZE"),
                 {from == kF32 ? AwkwardInput(random, shape) : random.Input(from, shape)}, to);
    for (Tensor& tensor : random.graph.tensors) {
      if (tensor.type != Type::kUint8) continue;
      tensor.scales = {random.OneOf({0.0236f, 0.5f})};
      tensor.zero_points = {random.OneOf({0, 100, 128, 255})};
    }
  });
}

TEST_SUITE_END();

}  // namespace
}  // namespace lce::test
