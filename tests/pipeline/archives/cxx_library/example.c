#include <stdio.h>

#include "parse.h"

int main(void) {
  printf("%d %d %d\n", parse("12"), parse("x"), parse("99999999999"));
  return 0;
}
