#include "root.h"

#include <math.h>
#include <word.h>

double cube_root(double value) { return cbrt(value); }
const char* origin(void) { return WORD " " __FILE__; }
