// Poisoned gaps let AddressSanitizer see a kernel stray from one array towards the next in the
// same block. In other builds there are no gaps, and the macros do nothing.
#ifndef LCE_BASE_POISON_H_
#define LCE_BASE_POISON_H_

#include <cstddef>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define LCE_ADDRESS_SANITIZER
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(LCE_ADDRESS_SANITIZER)
#include <sanitizer/asan_interface.h>
#define LCE_GAP_BYTES 256
#else
#define ASAN_POISON_MEMORY_REGION(start, size)
#define ASAN_UNPOISON_MEMORY_REGION(start, size)
#define LCE_GAP_BYTES 0
#endif

namespace lce {
constexpr size_t kGapBytes = LCE_GAP_BYTES;
}  // namespace lce

#endif  // LCE_BASE_POISON_H_
