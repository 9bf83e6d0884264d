#include <future>
#include <sstream>
#include <string>

#include "core.h"

// glibc has one too, which wins unless -Bsymbolic-functions reaches the linker.
extern "C" __attribute__((noipa)) long a64l(const char*) { return 7; }

extern "C" const char* report() {
  std::ostringstream stream;
  describe(stream, 1.5);
  try {
    fail();
  } catch (const Problem& problem) {
    stream << ' ' << problem.what();
  }
  struct Witness {
    std::ostream& stream;
    ~Witness() { stream << ' ' << unwinding(); }
  };
  try {
    Witness witness{stream};
    throw 0;
  } catch (int) {
  }
  int threads = 0;
#pragma omp parallel num_threads(3) reduction(+ : threads)
  threads += 1;
  stream << ' ' << threads << ' ' << std::async(std::launch::async, a64l, "").get();
  static std::string text;
  text = stream.str();
  return text.c_str();
}
