#include "base/memory_pool.h"

#include <cstring>
#include <new>

#include "base/error.h"

namespace lce {

void MemoryPool::Free::operator()(void* block) const {
  ::operator delete(block, std::align_val_t{kAlignment});
}

void* MemoryPool::AllocateBytes(uint64_t bytes) {
  return std::memset(Reserve(bytes), 0, static_cast<size_t>(bytes));
}

void* MemoryPool::Reserve(uint64_t bytes) {
  if (bytes > limit_ - used_) {
    Fail(LCE_OUT_OF_MEMORY, "the model needs at least ", used_ + bytes,
         " bytes of memory, over the limit of ", limit_,
         "; use a smaller input, or raise memory_limit");
  }
  if (bytes > static_cast<uint64_t>(PTRDIFF_MAX)) throw std::bad_alloc();
  const auto size = static_cast<size_t>(bytes);
  std::unique_ptr<void, Free> block(::operator new(size, std::align_val_t{kAlignment}));
  used_ += bytes;
  return blocks_.emplace_back(std::move(block)).get();
}

}  // namespace lce
