// The optimizer must not see the arguments of these.
float negated(float* value, unsigned* bits) {
  *value = 2;
  *bits ^= 0x80000000u;
  return *value;
}
int grows(int number) { return number + 1 > number; }
double multiply_add(double a, double b, double c) { return a * b + c; }
