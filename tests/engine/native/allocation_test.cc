#include <atomic>
#include <cstdlib>
#include <new>

#include "differential.h"
#include "doctest/doctest.h"
#include "test_models.h"

namespace {

std::atomic<long> allocations{0};
std::atomic<long> live_blocks{0};
std::atomic<long> failing_allocation{-1};

void* Allocate(size_t size, size_t alignment) {
  void* block = nullptr;
  if (allocations++ == failing_allocation || posix_memalign(&block, alignment, size) != 0) {
    throw std::bad_alloc();
  }
  ++live_blocks;
  return block;
}

void Free(void* block) {
  if (block != nullptr) --live_blocks;
  std::free(block);
}

}  // namespace

void* operator new(size_t size) { return Allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t alignment) {
  return Allocate(size, static_cast<size_t>(alignment));
}
void operator delete(void* block) noexcept { Free(block); }
void operator delete(void* block, size_t) noexcept { Free(block); }
void operator delete(void* block, std::align_val_t) noexcept { Free(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { Free(block); }

namespace lce::test {
namespace {

TEST_CASE("an inference allocates nothing") {
  std::vector<KernelPath> paths;
  while (const KernelPath* path = AvailablePath(paths.size())) paths.push_back(*path);
  paths.push_back(kReferencePath);
  for (const KernelPath& path : paths) {
    for (const char* name : kModelNames) {
      const lce_options options = {sizeof options, 2, path.name, 0, nullptr, 0};
      lce_interpreter* interpreter = nullptr;
      const long before_load = allocations;
      REQUIRE(lce_create_from_file(ModelPath(name).c_str(), &options, &interpreter) == LCE_OK);
      const Owned owned(interpreter, lce_destroy);
      const long before_invoke = allocations;
      const lce_status status = lce_invoke(interpreter);
      const long after_invoke = allocations;
      CHECK(status == LCE_OK);
      CHECK(before_invoke > before_load + 10);
      CHECK(after_invoke == before_invoke);
    }
  }
}

TEST_CASE("ten thousand loads leak nothing, whether they succeed or not") {
  const std::string path = ModelPath("int8");
  const long before = live_blocks;
  int loaded = 0;
  for (int i = 0; i < 10000; ++i) {
    // Every tenth meets its memory limit at some point of the way.
    const uint64_t limit = i % 10 == 9 ? i : 0;
    const lce_options options = {sizeof options, i % 50 == 0 ? 3 : 1, nullptr, limit, nullptr, 0};
    lce_interpreter* interpreter = nullptr;
    loaded += lce_create_from_file(path.c_str(), &options, &interpreter) == LCE_OK;
    lce_destroy(interpreter);
  }
  const long after = live_blocks;
  CHECK(after == before);
  CHECK(loaded == 9000);
}

TEST_CASE("loading survives the failure of any one allocation") {
  const std::string path = ModelPath("packed_chain");
  const lce_options options = {sizeof options, 3, nullptr, 0, nullptr, 0};
  for (long allowed = 0;; ++allowed) {
    lce_interpreter* interpreter = nullptr;
    failing_allocation = allocations + allowed;
    const lce_status status = lce_create_from_file(path.c_str(), &options, &interpreter);
    const bool reached = allocations > failing_allocation;
    failing_allocation = -1;
    lce_destroy(interpreter);
    if (!reached) {
      CHECK(status == LCE_OK);
      CHECK(allowed > 100);
      break;
    }
    REQUIRE((status == LCE_OUT_OF_MEMORY || status == LCE_SYSTEM_ERROR));
  }
}

}  // namespace
}  // namespace lce::test
