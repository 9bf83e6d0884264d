#include <numeric>

#include "differential.h"
#include "doctest/doctest.h"
#include "ops/gathering.h"
#include "ops/joining.h"
#include "ops/resizing.h"
#include "ops/slicing.h"

namespace lce::test {
namespace {

Type AnyType(RandomGraph& random) {
  return random.OneOf(
      {Type::kFloat32, Type::kInt32, Type::kInt64, Type::kInt8, Type::kUint8, Type::kBool});
}

// Some are large enough for threads to share, and for the tiles of a transpose.
Shape AnySize(RandomGraph& random, int32_t min_rank, int32_t max_rank) {
  Shape shape = random.AnyShape(min_rank, max_rank);
  if (random.Between(0, 3) > 0) return shape;
  for (int tries = 0; tries < 3; ++tries) {
    int32_t& size = shape[random.Between(0, shape.size() - 1)];
    if (ElementCount(shape) / size <= 1500) size = random.OneOf({16, 19, 37});
  }
  return shape;
}

// These ops need all of their int8 tensors to be quantized alike.
void CheckLayoutOp(void (*build)(RandomGraph&, Type)) {
  CheckManyAgainstReference([&](RandomGraph& random) {
    build(random, AnyType(random));
    for (Tensor& tensor : random.graph.tensors) {
      if (tensor.type != Type::kInt8 && tensor.type != Type::kUint8) continue;
      tensor.scales = {0.5f};
      tensor.zero_points = {3};
    }
  });
}

TEST_SUITE_BEGIN("kernels");

TEST_CASE("CONCATENATION") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    Op op = MakeOp("CONCATENATION");
    Shape shape = random.AnyShape(1, 5);
    const int32_t axis = op.as<joining::Options>().axis = random.Between(0, shape.size() - 1);
    std::vector<int> inputs(random.Between(1, 4));
    for (int& input : inputs) {
      shape[axis] = random.Between(1, 9);
      input = random.Flip() ? random.Input(type, shape) : random.Constant(type, shape);
    }
    random.Apply(op, inputs, type);
  });
}

TEST_CASE("SPLIT") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    Shape shape = random.AnyShape(1, 5);
    const int32_t axis = random.Between(0, shape.size() - 1);
    const int32_t parts = random.Between(1, 4);
    shape[axis] *= parts;
    random.Apply(MakeOp("SPLIT"), {random.Integers({axis}), random.Input(type, shape)}, type);
    for (int32_t part = 1; part < parts; ++part) {
      random.graph.ops.back().outputs.push_back(random.NewTensor(type));
    }
  });
}

TEST_CASE("PAD and PADV2") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    const Shape shape = AnySize(random, 1, 4);
    std::vector<int32_t> paddings(2 * shape.size());
    for (int32_t& count : paddings) count = random.OneOf({0, 0, 1, 3});
    std::vector<int> inputs = {random.Input(type, shape), random.Integers(paddings)};
    if (random.Flip()) inputs.push_back(random.Constant(type, {1}));
    random.Apply(MakeOp(inputs.size() == 3 ? "PADV2" : "PAD"), inputs, type);
  });
}

TEST_CASE("TRANSPOSE, then RESHAPE in place") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    const Shape shape = AnySize(random, 1, 6);
    std::vector<int32_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[random.Between(0, i)]);
    const int transposed = random.Apply(MakeOp("TRANSPOSE"),
                                        {random.Input(type, shape), random.Integers(order)}, type);
    random.Apply(MakeOp("RESHAPE"), {transposed, random.Integers({-1, shape[0]})}, type);
  });
}

TEST_CASE("TRANSPOSE of matrices and of color images") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    const auto side = [&] { return random.OneOf({3, 3, 4, 15, 16, 17, 70, 150}); };
    const int input = random.Input(type, {random.Between(1, 2), side(), side()});
    random.Apply(MakeOp("TRANSPOSE"), {input, random.Integers({0, 2, 1})}, type);
  });
}

TEST_CASE("SLICE and STRIDED_SLICE") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    const Shape shape = random.AnyShape(1, 5);
    Op op = MakeOp(random.OneOf({"SLICE", "STRIDED_SLICE"}));
    std::vector<int32_t> begins, ends, counts, steps;
    for (const int32_t size : shape) {
      begins.push_back(random.Between(0, size - 1));
      counts.push_back(random.Between(1, size - begins.back()));
      steps.push_back(random.OneOf({1, 1, 1, 1, 2, 3, INT32_MAX, -2}));
      ends.push_back(steps.back() > 0 ? begins.back() + counts.back() : INT32_MIN);
    }
    std::vector<int> inputs = {random.Input(type, shape), random.Integers(begins)};
    if (op.label == "SLICE") {
      inputs.push_back(random.Integers(counts));
    } else {
      op.as<slicing::Options>().masks = {random.Between(0, 31), random.Between(0, 31),
                                         random.OneOf({0, 0, 1, 6})};
      inputs.insert(inputs.end(), {random.Integers(ends), random.Integers(steps)});
    }
    random.Apply(op, inputs, type);
  });
}

TEST_CASE("CONCATENATION across scales") {
  CheckManyAgainstReference([](RandomGraph& random) {
    Op op = MakeOp("CONCATENATION");
    Shape shape = AnySize(random, 1, 3);
    op.as<joining::Options>().axis = random.Between(0, shape.size() - 1);
    const auto part = [&] { return random.Input(Type::kInt8, shape); };
    const int inner = random.Apply(op, {part(), part()}, Type::kInt8);
    const int copied = part();
    const int whole = random.Apply(op, {inner, copied, part()}, Type::kInt8);
    random.graph.tensors[whole].scales = random.graph.tensors[copied].scales;
    random.graph.tensors[whole].zero_points = random.graph.tensors[copied].zero_points;
  });
}

TEST_CASE("PACK, then UNPACK along another axis") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    Shape shape = random.AnyShape(0, 4);
    Op pack = MakeOp("PACK");
    const int32_t axis = pack.as<joining::Options>().axis = random.Between(0, shape.size());
    const int packed =
        random.Apply(pack, {random.Input(type, shape), random.Input(type, shape)}, type);
    shape.insert(shape.begin() + axis, 2);
    Op unpack = MakeOp("UNPACK");
    const int32_t other = unpack.as<joining::Options>().axis = random.Between(0, shape.size() - 1);
    random.Apply(unpack, {packed}, type);
    for (int32_t part = 1; part < shape[other]; ++part) {
      random.graph.ops.back().outputs.push_back(random.NewTensor(type));
    }
  });
}

TEST_CASE("MIRROR_PAD") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    const Shape shape = AnySize(random, 1, 4);
    std::vector<int32_t> paddings(2 * shape.size());
    for (size_t i = 0; i < paddings.size(); ++i) {
      paddings[i] = random.Between(0, std::min(shape[i / 2] - 1, 2));
    }
    random.Apply(MakeOp("MIRROR_PAD"), {random.Input(type, shape), random.Integers(paddings)},
                 type);
  });
}

TEST_CASE("TILE") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    const Shape shape = random.AnyShape(1, 3);
    std::vector<int32_t> multiples;
    for (const int32_t size : shape) multiples.push_back(random.OneOf({1, 2, size == 1 ? 21 : 3}));
    random.Apply(MakeOp("TILE"), {random.Input(type, shape), random.Integers(multiples)}, type);
  });
}

TEST_CASE("DEPTH_TO_SPACE and SPACE_TO_DEPTH") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    Op op = MakeOp(random.OneOf({"DEPTH_TO_SPACE", "SPACE_TO_DEPTH"}));
    const int32_t side = op.as<int32_t>() = random.Between(1, 4);
    Shape shape = random.AnyShape(4, 4);
    const bool to_space = op.label == "DEPTH_TO_SPACE";
    shape[to_space ? 3 : 1] *= side;
    shape[to_space ? 3 : 2] *= side;
    random.Apply(op, {random.Input(type, shape)}, type);
  });
}

TEST_CASE("SPACE_TO_BATCH_ND and back") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    const Shape shape = random.AnyShape(3, 4);
    std::vector<int32_t> block, margins;
    for (size_t axis = 1; axis + 1 < shape.size(); ++axis) {
      const int32_t side = block.emplace_back(random.Between(1, 4));
      const int32_t size = margins.emplace_back(random.Between(0, 5)) + shape[axis];
      margins.push_back(RoundUp(size + random.Between(0, 2), side) - size);
    }
    int last = random.Input(type, shape);
    for (const char* name : {"SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"}) {
      last = random.Apply(MakeOp(name), {last, random.Integers(block), random.Integers(margins)},
                          type);
      random.graph.outputs.push_back(last);
    }
  });
}

TEST_CASE("GATHER") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    const Shape shape = random.AnyShape(1, 4);
    Op op = MakeOp("GATHER");
    auto& options = op.as<gathering::Options>();
    options.axis = random.Between(0, shape.size() - 1);
    options.batch_axes = random.Between(0, options.axis);
    Shape positions(shape.begin(), shape.begin() + options.batch_axes);
    positions.resize(positions.size() + random.Between(0, 2), 3);
    std::vector<int32_t> indices(ElementCount(positions));
    for (int32_t& index : indices) index = random.Between(0, shape[options.axis] - 1);
    random.Apply(op,
                 {random.Input(type, shape),
                  random.Input(Type::kInt32, positions, RandomGraph::AsBytes(indices))},
                 type);
  });
}

TEST_CASE("resizes") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    Op op = MakeOp(random.OneOf({"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}));
    if (op.label == "RESIZE_BILINEAR") type = random.OneOf({kF32, Type::kInt8});
    op.options = random.OneOf<resizing::Options>({{false, false}, {true, false}, {false, true}});
    const Shape shape = {random.Between(1, 2), random.Between(1, 9), random.Between(1, 9),
                         random.Channels()};
    const int size = random.Integers({random.Between(1, 20), random.Between(1, 20)});
    random.Apply(op, {random.Input(type, shape), size}, type);
  });
}

TEST_CASE("CAST to float") {
  CheckLayoutOp([](RandomGraph& random, Type type) {
    random.Apply(MakeOp("CAST"), {random.Input(type, AnySize(random, 1, 3))}, kF32);
  });
}

TEST_SUITE_END();

}  // namespace
}  // namespace lce::test
