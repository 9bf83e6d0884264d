#define DOCTEST_CONFIG_IMPLEMENT
#include <cstdio>

#include "differential.h"
#include "doctest/doctest.h"

int main(int argc, char** argv) {
  // Said aloud, so that nobody takes a path that this CPU lacks for a tested one.
  for (const lce::KernelPath& path : lce::test::PathsUnderTest()) {
    std::printf("testing kernel path: %s\n", path.name);
  }
  return doctest::Context(argc, argv).run();
}
