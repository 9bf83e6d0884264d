#include "kernels/dispatch.h"

#include <array>
#include <cstdlib>
#include <string>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "base/error.h"

namespace lce {
namespace {

struct CpuFeatures {
  bool avx2 = false;
  bool avx512bw = false;
  bool avx512 = false;
  DotProducts dot_products = DotProducts::kNone;
};

// Each level needs every extension that Highway enables for it, and an OS that saves its registers.
CpuFeatures DetectCpu() {
  CpuFeatures cpu;
#if defined(__x86_64__)
  const auto has = [](unsigned reported, unsigned needed) { return (reported & needed) == needed; };
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) ||
      !has(ecx,
           bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_FMA | bit_AVX | bit_OSXSAVE) ||
      !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) {
    return cpu;
  }
  constexpr unsigned kYmmState = 0x06;
  constexpr unsigned kZmmState = 0xe0;
  unsigned saved_state = 0;
  __asm__ volatile("xgetbv" : "=a"(saved_state), "=d"(edx) : "c"(0));
  cpu.avx2 = has(saved_state, kYmmState) && has(ebx, bit_AVX2 | bit_BMI | bit_BMI2);
  cpu.avx512bw = cpu.avx2 && has(saved_state, kZmmState) &&
                 has(ebx, bit_AVX512F | bit_AVX512CD | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW);
  cpu.avx512 = cpu.avx512bw &&
               has(ecx, bit_AVX512VPOPCNTDQ | bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI |
                            bit_AVX512BITALG | bit_GFNI | bit_VAES | bit_VPCLMULQDQ);
  if (has(saved_state, kZmmState) && has(ebx, bit_AVX512F | bit_AVX512VL) &&
      has(ecx, bit_AVX512VNNI)) {
    cpu.dot_products = DotProducts::kAvx512Vnni;
  } else if (constexpr unsigned kAvxVnni = 1 << 4;
             eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && has(eax, kAvxVnni)) {
    cpu.dot_products = DotProducts::kAvxVnni;
  }
#elif defined(__aarch64__) && defined(__linux__)
  // Older C libraries lack these names.
  constexpr unsigned long kAsimdDp = 1 << 20, kHwcap2 = 26, kI8mm = 1 << 13;
  if (getauxval(AT_HWCAP) & kAsimdDp) {
    cpu.dot_products = getauxval(kHwcap2) & kI8mm ? DotProducts::kArmMatrix : DotProducts::kArm;
  }
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)  // As on every Mac.
  cpu.dot_products = DotProducts::kArm;
#endif
  return cpu;
}

const KernelTable* WithWideCounting(const KernelTable* avx2) {
  if (avx2 == nullptr || Avx512BwCounting() == nullptr) return nullptr;
  static KernelTable table = *avx2;
  table.counting = *Avx512BwCounting();
  return &table;
}

// Every path, with no kernels where this CPU or this build lacks it.
const std::array<KernelPath, 5>& AllPaths() {
  static const std::array<KernelPath, 5> paths = [] {
    const CpuFeatures cpu = DetectCpu();
    const KernelTable* avx2 = cpu.avx2 ? Avx2Kernels(cpu.dot_products) : nullptr;
    return std::array<KernelPath, 5>{{{"portable", PortableKernels()},
                                      {"neon", NeonKernels(cpu.dot_products)},
                                      {"avx2", avx2},
                                      {"avx512bw", cpu.avx512bw ? WithWideCounting(avx2) : nullptr},
                                      {"avx512", cpu.avx512 ? Avx512Kernels() : nullptr}}};
  }();
  return paths;
}

// "AVX-512" and "avx512 " mean avx512.
std::string Normalize(const char* text) {
  std::string name;
  for (; text != nullptr && *text != '\0'; ++text) {
    const char c = *text >= 'A' && *text <= 'Z' ? static_cast<char>(*text - 'A' + 'a') : *text;
    if (static_cast<unsigned char>(c) > ' ' && c != '-' && c != '_') name += c;
  }
  return name;
}

}  // namespace

const KernelPath* AvailablePath(size_t index) {
  for (const KernelPath& path : AllPaths()) {
    if (path.kernels != nullptr && index-- == 0) return &path;
  }
  return nullptr;
}

KernelPath ChoosePath(const char* requested) {
  const bool from_environment = Normalize(requested).empty();
  const std::string name = Normalize(from_environment ? std::getenv("LCE_ISA") : requested);
  if (name == kReferencePath.name) return kReferencePath;

  const KernelPath* chosen = nullptr;
  bool known = false;
  std::string choices;
  for (const KernelPath& path : AllPaths()) {
    known = known || name == path.name;
    if (path.kernels == nullptr) continue;
    choices += Concat(choices.empty() ? "" : ", ", path.name);
    if (name.empty() || name == path.name) chosen = &path;
  }
  if (chosen == nullptr) {
    Fail(LCE_INVALID_ARGUMENT, from_environment ? "LCE_ISA" : "kernel_path", " is '", name,
         known ? "', which this CPU cannot run" : "', which is not a kernel path",
         "; leave it unset, or choose from ", choices);
  }
  return *chosen;
}

}  // namespace lce
