// Holds every kernel path to the reference, on graphs made from seeds.
//
// LCE_TEST_PATH limits the run to one path, and LCE_TEST_SEEDS sets how many graphs each test
// makes; both are for slow emulators.
#ifndef LCE_TESTS_DIFFERENTIAL_H_
#define LCE_TESTS_DIFFERENTIAL_H_

#include <functional>
#include <vector>

#include "kernels/dispatch.h"
#include "random_graph.h"

namespace lce::test {

const std::vector<KernelPath>& PathsUnderTest();

// The default asks for equality.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

// For int8 results of float sums.
constexpr Tolerance kOneStep = {0, 1};

// Unless the graph names its outputs, those of its last op are compared.
void CheckAgainstReference(RandomGraph& random, Tolerance tolerance = {});
void CheckManyAgainstReference(const std::function<void(RandomGraph&)>& build,
                               Tolerance tolerance = {});

}  // namespace lce::test

#endif  // LCE_TESTS_DIFFERENTIAL_H_
