#include "kernels/kernel_table.h"

#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_AVX2
#include "kernels/all_kernels-inl.h"

const lce::KernelTable* lce::Avx2Kernels() { return HWY_TARGET == HWY_AVX2 ? &kKernels : nullptr; }
#else
const lce::KernelTable* lce::Avx2Kernels() { return nullptr; }
#endif
