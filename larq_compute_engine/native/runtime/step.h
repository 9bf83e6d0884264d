// A step is an op made ready to run: weights packed, pointers bound and work divided.
#ifndef LCE_RUNTIME_STEP_H_
#define LCE_RUNTIME_STEP_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "base/memory_pool.h"
#include "kernels/kernel_table.h"
#include "model/graph.h"

namespace lce {

struct Step {
  size_t tasks = 1;  // Independent of each other.
  uint64_t scratch_bytes = 0;
  std::function<void(size_t task, void* scratch)> run;
};

// Where each tensor's values are at run time.
class TensorStorage {
 public:
  TensorStorage(const Graph& graph, bool reuse_space, MemoryPool& memory);

  // A constant is copied out of the model when it is first asked for; packed weights never are.
  void* Data(int index);

 private:
  const Graph& graph_;
  MemoryPool& memory_;
  std::vector<void*> data_;
};

// What making a step for one op needs.
struct StepContext {
  const Graph& graph;
  const Op& op;
  const KernelTable* kernels;
  size_t threads;
  TensorStorage& storage;
  MemoryPool& memory;

  const Tensor& Input(size_t position) const { return graph.tensors[op.inputs[position]]; }
  const Tensor& Output(size_t position = 0) const { return graph.tensors[op.outputs[position]]; }
  template <typename T = void>
  const T* InputData(size_t position) const {
    return static_cast<const T*>(storage.Data(op.inputs[position]));
  }
  template <typename T = void>
  T* OutputData(size_t position = 0) const {
    return static_cast<T*>(storage.Data(op.outputs[position]));
  }
};

// The step keeps pointers to the context's graph, op and memory.
Step MakeStep(const StepContext& context);

}  // namespace lce

#endif  // LCE_RUNTIME_STEP_H_
