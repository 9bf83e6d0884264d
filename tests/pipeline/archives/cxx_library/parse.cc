#include "parse.h"

#include <stdexcept>
#include <string>

// The user's program has a function of this name too, which a linker would merge with this one.
__attribute__((noinline, visibility("hidden"))) inline int owner() {
  static volatile int number = 1;
  return number;
}

int parse(const char* text) {
  try {
    return std::stoi(text);
  } catch (const std::out_of_range&) {
    return -2;
  } catch (const std::exception&) {
    return -1;
  }
}

int parse_owner() { return owner(); }

void parse_call(void (*callback)()) {
  callback();
  owner();
}
