#ifndef LCE_TOOLS_MEASURE_H_
#define LCE_TOOLS_MEASURE_H_

#include <cstddef>
#include <string>
#include <vector>

#include "lce.h"
#include "tools/flags.h"

namespace lce::tools {

// The runs of one phase, in microseconds. All zero if there were none.
struct Timings {
  size_t count = 0;
  double first = 0, last = 0, min = 0, max = 0, mean = 0, deviation = 0, p5 = 0, median = 0,
         p95 = 0;
};

struct StepProfile {
  std::string op;
  std::string output;
  double first_us = 0;
  double mean_us = 0;
};

struct Phase {
  Timings timings;
  std::vector<StepProfile> steps;  // Empty unless profiled.
};

double NowSeconds();

// The most that this process has had resident, in MiB.
double PeakMemory();

// Runs until both minimums are reached, or until --max_secs has passed.
Phase RunPhase(lce_interpreter* interpreter, const Flags& flags, int min_runs, double min_seconds,
               bool profile);

}  // namespace lce::tools

#endif  // LCE_TOOLS_MEASURE_H_
