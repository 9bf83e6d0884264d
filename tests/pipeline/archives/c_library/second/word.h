#define WORD "second"
