#include "differential.h"

#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "doctest/doctest.h"
#include "runtime/interpreter.h"

namespace lce::test {
namespace {

void Feed(Interpreter& interpreter, const std::vector<Bytes>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    REQUIRE(interpreter.inputs()[i].bytes == inputs[i].size());
    std::memcpy(interpreter.inputs()[i].data, inputs[i].data(), inputs[i].size());
  }
}

// Empty if there is none.
std::string FirstDifference(const lce_tensor& actual, const lce_tensor& expected,
                            Tolerance tolerance) {
  if (std::memcmp(actual.data, expected.data, expected.bytes) == 0) return "";
  const bool floats = expected.type == LCE_FLOAT32;
  for (size_t i = 0; i < expected.bytes / (floats ? sizeof(float) : 1); ++i) {
    const auto at = [&](const lce_tensor& tensor) -> double {
      return floats ? static_cast<float*>(tensor.data)[i] : static_cast<int8_t*>(tensor.data)[i];
    };
    const double got = at(actual);
    const double wanted = at(expected);
    const double allowed = tolerance.absolute + tolerance.relative * std::abs(wanted);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted)) ||
        (std::isfinite(wanted) && std::abs(got - wanted) <= allowed)) {
      continue;
    }
    return Concat(expected.name, Shape(expected.shape, expected.shape + expected.rank), " has ",
                  got, " at ", i, ", not ", wanted);
  }
  return "";
}

}  // namespace

Op MakeOp(const std::string& name) {
  Op op;
  REQUIRE_MESSAGE(FindOp(name) != nullptr, name);
  SetDefinition(op, *FindOp(name));
  // A file must state the options of these two.
  if (name == "LceBconv2d") {
    op.options = Bconv();
  } else if (name == "LceBMaxPool2d") {
    op.options = Sliding();
  } else {
    VerifiedFile file({});
    kOpCatalog.read_options(OptionsReader(TableReader(file, nullptr)), op);
  }
  // There, strides would be 0.
  if (auto* options = std::any_cast<convolution::Options>(&op.options)) options->sliding = {};
  if (auto* sliding = std::any_cast<Sliding>(&op.options)) *sliding = {};
  return op;
}

const std::vector<KernelPath>& PathsUnderTest() {
  static const std::vector<KernelPath> paths = [] {
    std::vector<KernelPath> all;
    while (const KernelPath* path = AvailablePath(all.size())) all.push_back(*path);
    if (const char* only = std::getenv("LCE_TEST_PATH")) all = {ChoosePath(only)};
    // Where this CPU has dot products, others of its path do not.
    for (const KernelPath& path : std::vector(all)) {
      const std::string name = path.name;
      const KernelTable* plain = name == "avx2"   ? Avx2Kernels(DotProducts::kNone)
                                 : name == "neon" ? NeonKernels(DotProducts::kNone)
                                                  : path.kernels;
      if (plain != path.kernels) all.push_back({"the same without dot products", plain});
    }
    return all;
  }();
  return paths;
}

void CheckAgainstReference(RandomGraph& random, Tolerance tolerance) {
  Graph& graph = random.graph;
  if (graph.outputs.empty()) graph.outputs = graph.ops.back().outputs;
  Interpreter reference(graph, {kReferencePath});
  Feed(reference, random.input_values);
  reference.Invoke(nullptr);

  for (const KernelPath& path : PathsUnderTest()) {
    for (const size_t threads : {1, 3}) {
      INFO("path ", std::string(path.name), ", ", threads, " threads");
      Interpreter interpreter(graph, {path, threads});
      Feed(interpreter, random.input_values);
      // The second run starts from used memory, and from the inputs as the first left them.
      for (size_t run = 0; run < (threads == 1 ? 2 : 1); ++run) interpreter.Invoke(nullptr);
      for (size_t i = 0; i < graph.outputs.size(); ++i) {
        const std::string difference =
            FirstDifference(interpreter.outputs()[i], reference.outputs()[i], tolerance);
        REQUIRE_MESSAGE(difference.empty(), difference);
      }
    }
  }
}

void CheckManyAgainstReference(const std::function<void(RandomGraph&)>& build,
                               Tolerance tolerance) {
  const char* given = std::getenv("LCE_TEST_SEEDS");
  const int seeds = given != nullptr ? std::atoi(given) : 200;
  REQUIRE(seeds > 0);
  for (int seed = 0; seed < seeds; ++seed) {
    INFO("seed ", seed);
    RandomGraph random(seed);
    build(random);
    CheckAgainstReference(random, tolerance);
  }
}

}  // namespace lce::test
