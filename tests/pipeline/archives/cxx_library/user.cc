// A program that has a C++ runtime of its own, and throws past the library.
#include <iostream>
#include <stdexcept>
#include <string>

#include "parse.h"

__attribute__((noinline)) inline int owner() {
  static volatile int number = 2;
  return number;
}

int main() {
  try {
    parse_call([] { std::stoi("x"); });
  } catch (const std::invalid_argument& error) {
    std::cout << error.what() << ' ' << parse("x") << ' ' << parse("99999999999") << ' ';
  }
  std::cout << parse_owner() << ' ' << owner() << '\n';
}
