#ifndef LCE_TOOLS_REPORT_H_
#define LCE_TOOLS_REPORT_H_

#include <string>
#include <vector>

#include "tools/flags.h"
#include "tools/measure.h"

namespace lce::tools {

struct Results {
  std::string kernel_path;
  double init_us = 0;
  Phase warmup;
  Phase timed;
  // In MiB. The first two are growth since the tool started.
  double init_memory = 0;
  double overall_memory = 0;
  double peak_memory = 0;
};

std::string Format(const char* format, ...) __attribute__((format(printf, 1, 2)));

// These two are worded as TFLite words them, since scripts match them.
std::string PhaseLine(const Timings& timings);
std::vector<std::string> SummaryLines(const Flags& flags, const Results& results);

std::string ProfileTables(const std::vector<StepProfile>& steps);
std::string ProfileCsv(const std::vector<StepProfile>& steps);
std::string Json(const Flags& flags, const Results& results);

}  // namespace lce::tools

#endif  // LCE_TOOLS_REPORT_H_
