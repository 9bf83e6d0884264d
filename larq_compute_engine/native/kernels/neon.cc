#include "kernels/kernel_table.h"

// On 32-bit Arm, Highway has GCC use VFPv4 as well, so there the flags must promise it.
#if defined(__aarch64__) || (defined(__ARM_NEON) && (defined(__clang__) || __ARM_FEATURE_FMA))
#define HWY_BASELINE_TARGETS HWY_NEON_WITHOUT_AES
#define HWY_BROKEN_ARM7_WITHOUT_VFP4 0  // No kernel needs half floats or a fused multiply-add.
#include "kernels/all_kernels-inl.h"

const lce::KernelTable* lce::NeonKernels([[maybe_unused]] DotProducts dot_products) {
  if (HWY_TARGET != HWY_NEON_WITHOUT_AES) return nullptr;
#if HWY_ARCH_ARM_A64
  if (dot_products == DotProducts::kArm) return &kKernels<ArmDotProducts>;
#ifdef __linux__
  if (dot_products == DotProducts::kArmMatrix) return &kKernels<ArmMatrixProducts, ArmDotProducts>;
#endif
#endif
  return &kKernels<PlainProducts>;
}
#else
const lce::KernelTable* lce::NeonKernels(DotProducts) { return nullptr; }
#endif
