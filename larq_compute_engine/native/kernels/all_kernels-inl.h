// Compiles every kernel for the one Highway target that HWY_BASELINE_TARGETS names.
//
// Target pragmas, not compiler flags, select the instructions, and the kernels have internal
// linkage. So an inline function of the standard library, which the linker may take from any file,
// never holds an instruction that the CPU lacks. That needs all other headers to be included here,
// ahead of the pragma; the -inl.h files include nothing themselves.
#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "kernels/kernel_table.h"

#define HWY_COMPILE_ONLY_STATIC
#define HWY_HEADER_ONLY
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLE_F16C
#include "hwy/highway.h"

#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lce {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

#include "kernels/vectors-inl.h"

#include "kernels/patches-inl.h"

#if HWY_TARGET == HWY_AVX2
#include "kernels/count_by_lookup-inl.h"
#else
#include "kernels/count_by_popcount-inl.h"
#endif

#include "kernels/binary_conv-inl.h"
#include "kernels/channelwise-inl.h"
#include "kernels/elementwise-inl.h"
#include "kernels/float_conv-inl.h"
#include "kernels/quantization-inl.h"
#include "kernels/tall_stem-inl.h"

constexpr KernelTable kKernels = {
    FilterBlockBytes, PackFilterBlock, BinaryConvScratch,
    BinaryConv,       kFloatBlock,     FloatConvScratch,
    FloatConv,        TallStemScratch, TallStem,
    Channelwise,      Unary,           Arithmetic,
    Normalize,        Softmax,         PackSigns,
    UnpackSigns,      Quantize,        Dequantize,
};

}  // namespace
}  // namespace lce
HWY_AFTER_NAMESPACE();
