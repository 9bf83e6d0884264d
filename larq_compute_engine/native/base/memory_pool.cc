#include "base/memory_pool.h"

#include <cstring>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "base/error.h"
#include "base/integers.h"
#include "base/poison.h"

namespace lce {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kChunkBytes = 8 * kHugePageBytes;

}  // namespace

void MemoryPool::Free::operator()(void* block) const {
  ::operator delete(block, std::align_val_t{alignment});
}

void* MemoryPool::NewBlock(size_t bytes, size_t alignment) {
  std::unique_ptr<void, Free> block(::operator new(bytes, std::align_val_t{alignment}),
                                    Free{alignment});
  return blocks_.emplace_back(std::move(block)).get();
}

// Faults of small pages would take most of the load time.
void* MemoryPool::NewHugePages(size_t bytes) {
  void* block = NewBlock(bytes, kHugePageBytes);
#if defined(MADV_HUGEPAGE)
  madvise(block, bytes, MADV_HUGEPAGE);  // Only advice, so a refusal does no harm.
#endif
  return block;
}

void* MemoryPool::CutFromHugePages(size_t bytes) {
  const size_t footprint = RoundUp(bytes + kGapBytes, kAlignment);
  if (footprint > spare_bytes_) {
    // So that less than an eighth of a chunk is ever abandoned.
    if (footprint > kChunkBytes || spare_bytes_ >= kHugePageBytes) return NewHugePages(bytes);
    spare_ = static_cast<char*>(NewHugePages(kChunkBytes));
    spare_bytes_ = kChunkBytes;
  }
  char* start = spare_;
  spare_ += footprint;
  spare_bytes_ -= footprint;
  ASAN_POISON_MEMORY_REGION(start + bytes, footprint - bytes);
  return start;
}

void* MemoryPool::AllocateBytes(uint64_t bytes) {
  return std::memset(Reserve(bytes), 0, static_cast<size_t>(bytes));
}

void MemoryPool::Count(uint64_t bytes) {
  if (bytes > limit_ - used_) {
    Fail(LCE_OUT_OF_MEMORY, "the model needs at least ", used_ + bytes,
         " bytes of memory, over the limit of ", limit_,
         "; use a smaller input, or raise memory_limit");
  }
  used_ += bytes;
}

void* MemoryPool::Reserve(uint64_t bytes) {
  Count(bytes);
  if (bytes > static_cast<uint64_t>(PTRDIFF_MAX)) throw std::bad_alloc();
  const auto size = static_cast<size_t>(bytes);
  // A small model would waste most of a huge page.
  return used_ <= kHugePageBytes / 2 || size == 0 ? NewBlock(size, kAlignment)
                                                  : CutFromHugePages(size);
}

}  // namespace lce
