// Sets Highway up for the one target that HWY_BASELINE_TARGETS names.
//
// Target pragmas, not compiler flags, select the instructions, and the kernels have internal
// linkage. So an inline function of the standard library, which the linker may take from any file,
// never holds an instruction that the CPU lacks. That needs all other headers to be included here,
// ahead of the pragma; the -inl.h files include nothing themselves.
#ifndef LCE_KERNELS_HIGHWAY_H_
#define LCE_KERNELS_HIGHWAY_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "kernels/kernel_table.h"

#define HWY_COMPILE_ONLY_STATIC
#define HWY_HEADER_ONLY
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLE_F16C
#include "hwy/highway.h"

#include "hwy/contrib/math/math-inl.h"

#endif  // LCE_KERNELS_HIGHWAY_H_
