// Prints how many binary multiply-adds a bare xor, popcount and add loop does in a second, on data
// in the first-level cache. The compiler's flags choose the popcount. Usage: limit SECONDS
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#if defined(LIMIT_AVX512)
#include <immintrin.h>
using Bits = __m512i;
static Bits Count(Bits bits) { return _mm512_popcnt_epi64(bits); }
#elif defined(LIMIT_NEON)
#include <arm_neon.h>
using Bits = uint8x16_t;  // The sums wrap. A kernel must also widen them, now and then.
static Bits Count(Bits bits) { return vcntq_u8(bits); }
#else
using Bits = uint64_t;
static Bits Count(Bits bits) { return __builtin_popcountll(bits); }
#endif

namespace {

constexpr int kDepth = 32;
constexpr int kFilters = 8;  // Independent sums, which hide the instructions' latency.
constexpr int kPasses = 4096;
constexpr double kMultiplyAdds = 8.0 * sizeof(Bits) * kDepth * kFilters * kPasses;

struct {
  Bits pixel[kDepth];
  Bits filters[kDepth][kFilters];
  Bits sums[kFilters];
} data;

// Makes the compiler assume that `data` is read and changed here.
void Touch() { __asm__ volatile("" : : "r"(&data) : "memory"); }

void Convolve() {
  Bits sums[kFilters] = {};
  for (int pass = 0; pass < kPasses; ++pass) {
    Touch();
    for (int i = 0; i < kDepth; ++i) {
#pragma GCC unroll 8
      for (int j = 0; j < kFilters; ++j) sums[j] += Count(data.pixel[i] ^ data.filters[i][j]);
    }
  }
#pragma GCC unroll 8
  for (int j = 0; j < kFilters; ++j) data.sums[j] = sums[j];
  Touch();
}

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::generate_n(reinterpret_cast<unsigned char*>(&data), sizeof data, std::rand);
  std::vector<double> times;
  const double end = Now() + std::atof(argv[1]);
  do {
    const double start = Now();
    Convolve();
    times.push_back(Now() - start);
  } while (Now() < end);
  std::sort(times.begin(), times.end());
  std::printf("%.0f\n", kMultiplyAdds / times[times.size() / 2]);
}
