#include <stdio.h>
#include <stdlib.h>

#include "root.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  printf("%g %s\n", cube_root(atof(argv[1])), origin());
  return 0;
}
