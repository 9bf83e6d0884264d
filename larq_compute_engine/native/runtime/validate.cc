#include "runtime/validate.h"

#include <utility>

#include "ops/definition.h"

namespace lce {
namespace {

// Tracks which tensors hold a value as the ops run.
class DataFlow {
 public:
  explicit DataFlow(const Graph& graph) : graph_(graph), written_(graph.tensors.size()) {}

  void Read(int index) const {
    const Tensor& tensor = At(index);
    if (written_[index]) return;
    RequireShapeInLimits(tensor.name, {tensor.shape.begin(), tensor.shape.end()});
    Require(tensor.constant != nullptr || tensor.elements() == 0, "tensor '", tensor.name,
            "' is read before anything writes it");
    Require(TypeSize(tensor.type) == 0 || tensor.constant_bytes == tensor.bytes(), "tensor '",
            tensor.name, "' has ", tensor.constant_bytes, " bytes of data, but its shape ",
            tensor.shape, " needs ", tensor.bytes());
  }

  void Write(int index) {
    const Tensor& tensor = At(index);
    Require(tensor.constant == nullptr, "constant '", tensor.name, "' is written to");
    Require(!written_[index], "tensor '", tensor.name, "' is written twice");
    written_[index] = true;
  }

 private:
  const Tensor& At(int index) const {
    Require(index >= 0 && static_cast<size_t>(index) < written_.size(), "tensor index ", index,
            " is out of range; there are ", written_.size());
    return graph_.tensors[index];
  }

  const Graph& graph_;
  std::vector<bool> written_;
};

void CheckBoundaryTensor(const Tensor& tensor) {
  RequireType(tensor, kAnyType);
  RequireShapeInLimits(tensor.name, {tensor.shape.begin(), tensor.shape.end()});
  RequireNotEmpty(tensor);
}

// Runs ops on small known tensors, within a budget, so that a hostile file still loads quickly.
class Evaluator {
 public:
  explicit Evaluator(Graph& graph) : graph_(graph) {}

  // True if the checked op's outputs are now constants.
  bool Evaluate(const Op& op) {
    if (op.definition->cost == Cost::kCostly) return false;
    const bool reads_values = op.definition->cost != Cost::kShapesOnly;
    size_t elements = 0;
    const auto is_small = [&](int index) {
      const size_t count = graph_.tensors[index].elements();
      elements += count;
      return count <= kMaxEvaluatedElements;
    };
    const auto is_known = [&](int index) {
      if (index == kNoTensor || !reads_values) return true;
      const Tensor& tensor = graph_.tensors[index];
      return (tensor.constant != nullptr || tensor.elements() == 0) && is_small(index);
    };
    if (!std::all_of(op.inputs.begin(), op.inputs.end(), is_known) ||
        !std::all_of(op.outputs.begin(), op.outputs.end(), is_small) || elements > budget_) {
      return false;
    }
    budget_ -= elements;

    Call call;
    call.op = &op;
    for (const int index : op.inputs) {
      const Tensor* input = index == kNoTensor ? nullptr : &graph_.tensors[index];
      call.inputs.push_back({input, input ? const_cast<void*>(input->constant) : nullptr});
    }
    for (const int index : op.outputs) {
      Tensor& output = graph_.tensors[index];
      call.outputs.push_back(
          {&output, output.AllocateConstant(static_cast<size_t>(output.bytes()))});
    }
    op.definition->reference(call);
    return true;
  }

 private:
  // The longest list of sizes is a padding's. Weights are left to ConstantOps and its kernels.
  static constexpr size_t kMaxEvaluatedElements = 2 * kMaxRank;

  Graph& graph_;
  size_t budget_ = 1 << 18;  // Elements read and written.
};

}  // namespace

void ValidateInputIndices(const Graph& graph) {
  DataFlow flow(graph);
  for (const int index : graph.inputs) flow.Write(index);
}

void Validate(Graph& graph) {
  DataFlow flow(graph);
  Evaluator evaluator(graph);
  for (const int index : graph.inputs) {
    flow.Write(index);
    CheckBoundaryTensor(graph.tensors[index]);
  }
  std::vector<Op> ops = std::exchange(graph.ops, {});
  for (size_t position = 0; position < ops.size(); ++position) {
    Op& op = ops[position];
    try {
      for (const int index : op.inputs) {
        if (index != kNoTensor) flow.Read(index);
      }
      for (const int index : op.outputs) flow.Write(index);
      op.definition->check(OpChecker(graph, op));
    } catch (const Error& error) {
      Fail(error.status(), "op ", position, " (", op.label, "): ", error.what());
    }
    if (!evaluator.Evaluate(op)) graph.ops.push_back(std::move(op));
  }
  Require(!graph.outputs.empty(), "the model has no outputs");
  for (const int index : graph.outputs) {
    flow.Read(index);
    CheckBoundaryTensor(graph.tensors[index]);
  }
}

}  // namespace lce
