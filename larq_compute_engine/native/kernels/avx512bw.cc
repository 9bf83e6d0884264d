// For Skylake and Cascade Lake, which have AVX-512 without a population count.
#include "kernels/kernel_table.h"

#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_AVX3
#include "kernels/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lce {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

#include "kernels/vectors-inl.h"

#include "kernels/patches-inl.h"

#include "kernels/counting-inl.h"

}  // namespace
}  // namespace lce
HWY_AFTER_NAMESPACE();

const lce::CountingKernels* lce::Avx512BwCounting() {
  return HWY_TARGET == HWY_AVX3 ? &kCounting : nullptr;
}
#else
const lce::CountingKernels* lce::Avx512BwCounting() { return nullptr; }
#endif
