#include "runtime/constant_ops.h"

#include <algorithm>
#include <utility>

namespace lce {
namespace {

// Returns a graph of the ops that it removes, whose outputs are what the rest still read.
Graph TakeConstantOps(Graph& graph) {
  std::vector<bool> is_output(graph.tensors.size());
  for (const int output : graph.outputs) is_output[output] = true;
  std::vector<bool> is_computed(graph.tensors.size());
  const auto is_known = [&](int index) {
    return index == kNoTensor || is_computed[index] || graph.tensors[index].constant != nullptr;
  };

  Graph taken;
  for (Op& op : std::exchange(graph.ops, {})) {
    // Every inference writes the outputs, whatever the caller has done to them.
    const bool is_constant = std::all_of(op.inputs.begin(), op.inputs.end(), is_known) &&
                             std::none_of(op.outputs.begin(), op.outputs.end(),
                                          [&](int index) { return is_output[index]; });
    for (const int output : op.outputs) is_computed[output] = is_constant;
    for (const int input : op.inputs) {
      if (!is_constant && input != kNoTensor && is_computed[input]) taken.outputs.push_back(input);
    }
    (is_constant ? taken : graph).ops.push_back(std::move(op));
  }
  if (!taken.ops.empty()) taken.tensors = graph.tensors;
  return taken;
}

}  // namespace

ConstantOps::ConstantOps(Graph& graph, const KernelTable* kernels, uint64_t memory_limit)
    : graph_(TakeConstantOps(graph)), memory_(memory_limit) {
  TensorStorage storage(graph_, true, memory_);
  uint64_t scratch_bytes = 0;
  for (const Op& op : graph_.ops) {
    steps_.push_back(MakeStep({graph_, op, kernels, 1, storage, memory_}));
    scratch_bytes = std::max(scratch_bytes, steps_.back().scratch_bytes);
  }
  scratch_ = memory_.Reserve(scratch_bytes);
  for (const int index : graph_.outputs) {
    Tensor& tensor = graph.tensors[index];
    tensor.constant = storage.Data(index);
    tensor.constant_bytes = static_cast<size_t>(tensor.bytes());
  }
}

void ConstantOps::Run() {
  for (const Step& step : steps_) {
    for (size_t task = 0; task < step.tasks; ++task) step.run(task, scratch_);
  }
}

}  // namespace lce
