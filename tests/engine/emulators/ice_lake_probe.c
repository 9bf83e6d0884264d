// Prints what AVX-512 instructions give for fixed inputs, for test_ice_lake.py to check.

#include <immintrin.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define PRINT_SUPPORT(feature) printf("%s %d\n", feature, !!__builtin_cpu_supports(feature))

enum { kLanes = 16, kPageSize = 4096, kTailLanes = 5 };

static void PrintLanes(const char* name, __m512i vector) {
  uint32_t lanes[kLanes];
  _mm512_storeu_si512(lanes, vector);
  printf("%s", name);
  for (int i = 0; i < kLanes; ++i) printf(" %u", lanes[i]);
  printf("\n");
}

// Takes three vectors of 16 lanes as arguments, so that the compiler cannot fold anything.
int main(int argc, char** argv) {
  uint32_t inputs[3 * kLanes];
  if (argc != 1 + 3 * kLanes) return 1;
  for (int i = 0; i < 3 * kLanes; ++i) inputs[i] = strtoul(argv[1 + i], NULL, 10);

  PRINT_SUPPORT("avx512f");
  PRINT_SUPPORT("avx512bw");
  PRINT_SUPPORT("avx512dq");
  PRINT_SUPPORT("avx512vl");
  PRINT_SUPPORT("avx512vbmi");
  PRINT_SUPPORT("avx512vbmi2");
  PRINT_SUPPORT("avx512vnni");
  PRINT_SUPPORT("avx512vpopcntdq");
  PRINT_SUPPORT("avx512bitalg");
  PRINT_SUPPORT("gfni");
  PRINT_SUPPORT("vaes");
  printf("xcr0 %llu\n", (unsigned long long)_xgetbv(0));

  __m512i a = _mm512_loadu_si512(inputs);
  __m512i b = _mm512_loadu_si512(inputs + kLanes);
  __m512i c = _mm512_loadu_si512(inputs + 2 * kLanes);
  PrintLanes("vpopcntd", _mm512_popcnt_epi32(a));
  PrintLanes("vpternlogd", _mm512_ternarylogic_epi32(a, b, c, 0xca));  // Bitwise a ? b : c.

  // The lanes that are masked off lie in an unreadable page, and must not fault.
  char* pages = mmap(NULL, 2 * kPageSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages, kPageSize, PROT_READ | PROT_WRITE)) return 1;
  uint32_t* tail = (uint32_t*)(pages + kPageSize) - kTailLanes;
  for (int i = 0; i < kTailLanes; ++i) tail[i] = inputs[i];
  PrintLanes("masked_load", _mm512_mask_loadu_epi32(b, (1 << kTailLanes) - 1, tail));

  fputs(getenv("PROBE_MESSAGE"), stderr);
  return 42;
}
