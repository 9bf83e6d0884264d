#include "kernels/kernel_table.h"

#if defined(__aarch64__)
#define HWY_BASELINE_TARGETS HWY_NEON_WITHOUT_AES
#include "kernels/all_kernels-inl.h"

const lce::KernelTable* lce::NeonKernels() {
  return HWY_TARGET == HWY_NEON_WITHOUT_AES ? &kKernels : nullptr;
}
#else
const lce::KernelTable* lce::NeonKernels() { return nullptr; }
#endif
