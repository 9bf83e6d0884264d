/* Counts the lines of standard input. docs/releasing.md builds and releases it. */

#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "--version") == 0) {
    puts("tally " VERSION);
    return 0;
  }
  unsigned long long lines = 0;
  for (int character; (character = getchar()) != EOF;) {
    lines += character == '\n';
  }
  printf("%llu\n", lines);
  return ferror(stdin) ? 1 : 0;
}
