// For the macOS shared library as zig links it. That linker takes no list of exports, and libc++
// exports operator new and delete, where the loader could bind another library to them. These take
// their place, and stay hidden under -fvisibility-global-new-delete=force-hidden.
#define _LIBCPP_OVERRIDABLE_FUNC_VIS
#include <stdlib.h>

#include <new>

using std::align_val_t;

void* operator new(size_t size, align_val_t alignment) {
  const auto bytes = static_cast<size_t>(alignment);
  void* block = nullptr;
  if (posix_memalign(&block, bytes < sizeof block ? sizeof block : bytes, size ? size : 1) != 0) {
    throw std::bad_alloc();
  }
  return block;
}
void* operator new(size_t size) {
  return operator new(size, align_val_t{__STDCPP_DEFAULT_NEW_ALIGNMENT__});
}
void* operator new[](size_t size) { return operator new(size); }
void* operator new[](size_t size, align_val_t alignment) { return operator new(size, alignment); }

void operator delete(void* block) noexcept { free(block); }
void operator delete(void* block, size_t) noexcept { free(block); }
void operator delete(void* block, align_val_t) noexcept { free(block); }
void operator delete(void* block, size_t, align_val_t) noexcept { free(block); }
void operator delete[](void* block) noexcept { free(block); }
void operator delete[](void* block, size_t) noexcept { free(block); }
void operator delete[](void* block, align_val_t) noexcept { free(block); }
void operator delete[](void* block, size_t, align_val_t) noexcept { free(block); }
