#include "runtime/interpreter.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>

#include "runtime/arena.h"
#include "runtime/bit_planes.h"
#include "runtime/concatenations.h"
#include "runtime/constant_ops.h"
#include "runtime/fusion.h"
#include "runtime/layer_norms.h"
#include "runtime/paddings.h"
#include "runtime/requantization.h"

namespace lce {
namespace {

lce_tensor Describe(const Tensor& tensor, void* data) {
  return {tensor.name.c_str(),
          static_cast<lce_type>(tensor.type),
          static_cast<int32_t>(tensor.shape.size()),
          tensor.shape.data(),
          data,
          static_cast<size_t>(tensor.bytes()),
          static_cast<int32_t>(tensor.scales.size()),
          tensor.scales.data(),
          tensor.zero_points.data()};
}

}  // namespace

Interpreter::Interpreter(Graph graph, const InterpreterOptions& options)
    : options_(options), graph_(std::move(graph)), memory_(options.memory_limit) {
  ValidateWithShapes(graph_, options.input_shapes);
  // The reference shares no optimization, so that comparing with it tests them all.
  const bool optimize = options.path.kernels != nullptr;
  std::optional<ConstantOps> constant_ops;
  if (optimize) {
    SimplifyConcatenations(graph_);
    FuseBitPlanes(graph_);
    constant_ops.emplace(graph_, options.path.kernels, options.memory_limit);
    memory_.Count(constant_ops->bytes());
    FoldPaddings(graph_);
    FuseLayerNorms(graph_);
    FuseOps(graph_);
    FuseRequantization(graph_);
    DissolveConcatenations(graph_);
    FuseBands(graph_, options.threads);
  }
  TensorStorage storage = PlaceTensors(graph_, optimize, memory_);
  if (constant_ops) constant_ops->Run();

  uint64_t scratch_bytes = 0;
  for (const Op& op : graph_.ops) {
    steps_.push_back(
        MakeStep({graph_, op, options.path.kernels, options.threads, storage, memory_}));
    step_labels_.push_back({op.label.c_str(), graph_.tensors[op.outputs[0]].name.c_str()});
    scratch_bytes = std::max(scratch_bytes, steps_.back().scratch_bytes);
  }
  for (const int i : graph_.inputs) inputs_.push_back(Describe(graph_.tensors[i], storage.Data(i)));
  for (const int i : graph_.outputs) {
    outputs_.push_back(Describe(graph_.tensors[i], storage.Data(i)));
  }
  for (Tensor& tensor : graph_.tensors) {
    tensor.constant = nullptr;
    tensor.constant_owner.reset();
  }
  while (scratch_.size() < options.threads) {
    scratch_.push_back(static_cast<char*>(memory_.Reserve(scratch_bytes)));
  }
  // Only now, so that a model over the limit is refused before its memory is touched.
  for (void* scratch : scratch_) std::memset(scratch, 0, static_cast<size_t>(scratch_bytes));
  for (const lce_tensor& input : inputs_) std::memset(input.data, 0, input.bytes);
  pool_ = std::make_unique<ThreadPool>(options.threads);
}

Interpreter::~Interpreter() { AbandonLostThreads(); }

// Joining threads that a fork left behind would hang, so their pool is leaked.
void Interpreter::AbandonLostThreads() {
  if (pool_ != nullptr && pool_->LostItsThreads()) static_cast<void>(pool_.release());
}

void Interpreter::Invoke(double* seconds) {
  using Clock = std::chrono::steady_clock;
  AbandonLostThreads();
  if (pool_ == nullptr) pool_ = std::make_unique<ThreadPool>(options_.threads);
  for (const Step& step : steps_) {
    const Clock::time_point start = seconds != nullptr ? Clock::now() : Clock::time_point();
    pool_->Run(step.tasks, [&](size_t task, size_t thread) { step.run(task, scratch_[thread]); });
    if (seconds != nullptr)
      *seconds++ = std::chrono::duration<double>(Clock::now() - start).count();
  }
}

}  // namespace lce
