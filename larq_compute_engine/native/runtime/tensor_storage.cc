#include <cstring>

#include "base/poison.h"
#include "runtime/arena_plan.h"
#include "runtime/step.h"

namespace lce {

TensorStorage::TensorStorage(const Graph& graph, bool reuse_space, MemoryPool& memory)
    : graph_(graph), memory_(memory), data_(graph.tensors.size()) {
  const ArenaPlan plan = PlanArena(graph, reuse_space, kGapBytes);
  char* arena = static_cast<char*>(memory.Reserve(plan.bytes));
  ASAN_POISON_MEMORY_REGION(arena, plan.bytes);
  for (size_t index = 0; index < data_.size(); ++index) {
    if (!plan.offsets[index]) continue;
    data_[index] = arena + *plan.offsets[index];
    ASAN_UNPOISON_MEMORY_REGION(data_[index], graph.tensors[index].bytes());
  }
}

void* TensorStorage::Data(int index) {
  const Tensor& tensor = graph_.tensors[index];
  if (data_[index] == nullptr && tensor.constant != nullptr) {
    data_[index] = memory_.Allocate<char>(tensor.constant_bytes);
    std::memcpy(data_[index], tensor.constant, tensor.constant_bytes);
  }
  return data_[index];
}

}  // namespace lce
