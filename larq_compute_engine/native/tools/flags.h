#ifndef LCE_TOOLS_FLAGS_H_
#define LCE_TOOLS_FLAGS_H_

#include <string>
#include <vector>

namespace lce::tools {

// Names and defaults are those of TFLite's benchmark tool, which upstream's is.
struct Flags {
  std::string graph;
  int num_threads = -1;
  int memory_limit_mb = 4096;
  int num_runs = 50;
  double min_secs = 1;
  double max_secs = 150;
  int warmup_runs = 1;
  double warmup_min_secs = 0.5;
  double run_delay = -1;
  double run_frequency = -1;
  std::string benchmark_name;
  std::string input_layer;
  std::string input_layer_shape;
  std::string input_layer_value_files;
  std::string output_filepath;
  bool enable_op_profiling = false;
  std::string profiling_output_csv_file;
  bool report_peak_memory_footprint = false;
  bool use_reference_bconv = false;
  bool dry_run = false;
  bool json = false;
  bool help = false;
  bool without_effect = false;
  std::vector<std::string> unknown;
};

// Throws std::runtime_error for a bad value.
Flags ParseFlags(const std::vector<std::string>& arguments);

std::string Usage();

}  // namespace lce::tools

#endif  // LCE_TOOLS_FLAGS_H_
