#include <stdio.h>

const char* report(void);

int main(void) { return puts(report()) < 0; }
