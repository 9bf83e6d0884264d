#include <string.h>

typedef int bool; /* C23 forbids this. */

__attribute__((noipa)) static void soil(void) {
  volatile char stack[256];
  for (int i = 0; i < 256; i++) stack[i] = 1;
}

__attribute__((noipa)) static long last_of(const long* values) { return values[7]; }

__attribute__((noipa)) static long last_of_a_new_union(void) {
  union {
    char first;
    long all[8];
  } value = {0};
  return last_of(value.all);
}

bool union_is_cleared(void) {
  soil();
  return last_of_a_new_union() == 0;
}
