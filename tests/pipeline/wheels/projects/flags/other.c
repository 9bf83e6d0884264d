__attribute__((used, section("entries"))) static const int second_entry = 2;

long lrand48(void) { return 42; } /* The C library has one too. */
int overflows(int value) { return value + 1 < value; }
int never_called(void) { return 1; }
