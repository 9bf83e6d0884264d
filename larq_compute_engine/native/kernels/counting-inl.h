// All the kernels that count bits, with the counter that suits the target. Included by
// all_kernels-inl.h, and alone for a path that takes its other kernels from another.

#include "kernels/binary_finish-inl.h"

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
#include "kernels/count_by_lookup-inl.h"
#include "kernels/lookup_rows-inl.h"
#else
#include "kernels/count_by_popcount-inl.h"
#include "kernels/popcount_rows-inl.h"
#endif

#include "kernels/binary_conv-inl.h"
#include "kernels/low_bit_depthwise-inl.h"

#include "kernels/low_bit-inl.h"

constexpr CountingKernels kCounting = {FilterBlockBytes,
                                       PackFilterBlock,
                                       BinaryConvScratch,
                                       BinaryConv,
                                       {LowBitConvScratch, LowBitConv}};
