#ifndef LCE_KERNELS_DISPATCH_H_
#define LCE_KERNELS_DISPATCH_H_

#include <cstddef>

#include "kernels/kernel_table.h"

namespace lce {

struct KernelPath {
  const char* name;
  const KernelTable* kernels;  // Null for the reference.
};

constexpr KernelPath kReferencePath = {"reference", nullptr};

// The paths that this CPU can run, slowest first; null after the last.
const KernelPath* AvailablePath(size_t index);

// The named path, else the one in LCE_ISA, else the fastest. Fails if the CPU lacks it.
KernelPath ChoosePath(const char* requested);

}  // namespace lce

#endif  // LCE_KERNELS_DISPATCH_H_
