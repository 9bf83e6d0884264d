#ifndef LCE_BASE_MEMORY_POOL_H_
#define LCE_BASE_MEMORY_POOL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace lce {

// A cache line, and the widest vector.
constexpr size_t kAlignment = 64;

// Owns every large allocation of one interpreter, and holds their sum to a limit.
class MemoryPool {
 public:
  explicit MemoryPool(uint64_t limit) : limit_(limit) {}

  // Zeroed, aligned to kAlignment, and alive for as long as the pool is.
  template <typename T>
  T* Allocate(uint64_t count) {
    return static_cast<T*>(AllocateBytes(count * sizeof(T)));
  }

  // The same, but untouched, so that it costs no time until it is used.
  void* Reserve(uint64_t bytes);

  // Counts memory against the limit, which may be held elsewhere.
  void Count(uint64_t bytes);
  uint64_t used() const { return used_; }

 private:
  struct Free {
    size_t alignment;
    void operator()(void* block) const;
  };

  void* AllocateBytes(uint64_t bytes);
  void* NewBlock(size_t bytes, size_t alignment);
  void* NewHugePages(size_t bytes);
  void* CutFromHugePages(size_t bytes);

  uint64_t limit_;
  uint64_t used_ = 0;
  char* spare_ = nullptr;  // The rest of the latest chunk of huge pages.
  size_t spare_bytes_ = 0;
  std::vector<std::unique_ptr<void, Free>> blocks_;
};

}  // namespace lce

#endif  // LCE_BASE_MEMORY_POOL_H_
