// Each function named has_* returns 1 if MSVC's build of it would.
#define _GNU_SOURCE
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winsock2.h>
#pragma comment(lib, "Ws2_32.lib")

#define PROBE(name) __declspec(dllexport) int has_##name(void)

float negated(float* value, unsigned* bits);
int grows(int number);
double multiply_add(double a, double b, double c);

static volatile double not_a_number = NAN, minus_one = -1;
static volatile long double two = 2;
static __declspec(thread) int of_this_thread;

static DWORD WINAPI set_in_a_thread(void* unused) { return of_this_thread = 1; }

PROBE(no_aliasing_rules) {
  float number = 0;
  return negated(&number, (unsigned*)&number) == -2;
}
PROBE(wrapping) { return !grows(INT_MAX); }
PROBE(no_contraction) { return multiply_add(1 + 0x1p-30, 1 - 0x1p-30, -1) == 0; }
PROBE(nan) { return isnan(not_a_number) && not_a_number != not_a_number; }
PROBE(errno_from_maths) {
  errno = 0;
  volatile double result = log(minus_one);
  return errno == EDOM;
}
PROBE(short_long_double) { return sizeof two == 8 && LDBL_MANT_DIG == 53; }
PROBE(long_double_maths) {
  long double whole;
  return powl(two, two + 1) == 8 && expl(two) == exp(two) && modfl(two + .5, &whole) == .5 &&
         whole == 2 && nexttoward(1, two) == 1 + DBL_EPSILON && fpclassify(two) == FP_NORMAL &&
         !isnan(two) && signbit(-two) && llroundl(two) == 2;
}
PROBE(long_double_text) {
  char text[16];
  long double read;
  snprintf(text, sizeof text, "%.2Lf", two);
  return !strcmp(text, "2.00") && strtold(text, NULL) == 2 && sscanf(text, "%Lf", &read) &&
         read == 2;
}
PROBE(bit_fields) {
  struct {
    char first : 1;
    int second : 1;
  } fields;
  return sizeof fields == 8;
}
PROBE(alignment) {
  struct {
    char first;
    __declspec(align(32)) char second;
  } members;
  return sizeof members == 64;
}
PROBE(thread_storage) {
  WaitForSingleObject(CreateThread(NULL, 0, set_in_a_thread, NULL, 0, NULL), INFINITE);
  return of_this_thread == 0;
}
PROBE(a_library_by_pragma) { return htons(1) == 256; }
PROBE(openmp) {
  int threads = 0;
#pragma omp parallel num_threads(3) reduction(+ : threads)
  threads += 1;
  return threads == 3;
}
PROBE(options) { return ANSWER == 42 && CHAR_MIN == 0; }
PROBE(optimization) {
#if defined(__OPTIMIZE__) && defined(NDEBUG)
  return 1;
#else
  return 0;
#endif
}

__declspec(dllexport) double apply(int number, double x) {
  double (*const functions[])(double) = {exp, log, sin, cos, tan, log2, lgamma};
  return functions[number](x);
}
