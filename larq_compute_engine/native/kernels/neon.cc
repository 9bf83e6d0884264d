#include "kernels/kernel_table.h"

// On 32-bit Arm, Highway has GCC use VFPv4 as well, so there the flags must promise it.
#if defined(__aarch64__) || (defined(__ARM_NEON) && (defined(__clang__) || __ARM_FEATURE_FMA))
#define HWY_BASELINE_TARGETS HWY_NEON_WITHOUT_AES
#define HWY_BROKEN_ARM7_WITHOUT_VFP4 0  // No kernel needs half floats or a fused multiply-add.
#include "kernels/all_kernels-inl.h"

const lce::KernelTable* lce::NeonKernels() {
  return HWY_TARGET == HWY_NEON_WITHOUT_AES ? &kKernels : nullptr;
}
#else
const lce::KernelTable* lce::NeonKernels() { return nullptr; }
#endif
