#include "tools/flags.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <stdexcept>
#include <variant>

namespace lce::tools {
namespace {

struct Definition {
  const char* name;
  std::variant<bool Flags::*, int Flags::*, double Flags::*, std::string Flags::*> field;
  const char* help;
};

constexpr const char* kNoEffect = "accepted for upstream's scripts; has no effect";

const Definition kDefinitions[] = {
    {"graph", &Flags::graph, "the .tflite model (required)"},
    {"num_threads", &Flags::num_threads, "threads to use (default: 1)"},
    {"num_runs", &Flags::num_runs, "least number of timed runs (default: 50)"},
    {"min_secs", &Flags::min_secs, "least seconds of timed runs (default: 1)"},
    {"max_secs", &Flags::max_secs, "most seconds for each phase (default: 150)"},
    {"warmup_runs", &Flags::warmup_runs, "least number of warm-up runs (default: 1)"},
    {"warmup_min_secs", &Flags::warmup_min_secs, "least seconds of warm-up (default: 0.5)"},
    {"run_delay", &Flags::run_delay, "seconds to sleep between runs"},
    {"run_frequency", &Flags::run_frequency, "runs to start each second; overrides run_delay"},
    {"benchmark_name", &Flags::benchmark_name, "a label for the results"},
    {"input_layer", &Flags::input_layer, "the inputs' names, or any labels for them in order: a,b"},
    {"input_layer_shape", &Flags::input_layer_shape,
     "the shapes to load the inputs with: 1,8,8,3:1,10"},
    {"input_layer_value_files", &Flags::input_layer_value_files,
     "raw bytes for inputs, which are otherwise random: a:FILE,b:FILE"},
    {"output_filepath", &Flags::output_filepath, "save the raw bytes of the last run's outputs"},
    {"enable_op_profiling", &Flags::enable_op_profiling, "time each op"},
    {"profiling_output_csv_file", &Flags::profiling_output_csv_file,
     "time each op, and save that as CSV"},
    {"report_peak_memory_footprint", &Flags::report_peak_memory_footprint,
     "print the peak resident memory"},
    {"use_reference_bconv", &Flags::use_reference_bconv, "run the plain, slow form of every op"},
    {"memory_limit_mb", &Flags::memory_limit_mb,
     "refuse a model that needs more MiB than this (default: 4096)"},
    {"dry_run", &Flags::dry_run, "load the model, but do not run it"},
    {"json", &Flags::json, "print the results as JSON, and the log on standard error"},
    {"help", &Flags::help, "print this"},
    {"use_xnnpack", &Flags::without_effect, kNoEffect},
    {"use_indirect_bgemm", &Flags::without_effect, kNoEffect},
    {"use_caching", &Flags::without_effect, kNoEffect},
    {"verbose", &Flags::without_effect, kNoEffect},
};

// Each returns what the value should have been, or null if it was.
const char* Parse(const std::string& text, std::string& value) {
  value = text;
  return nullptr;
}

const char* Parse(std::string text, bool& value) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  value = text == "true" || text == "1";
  return value || text == "false" || text == "0" ? nullptr : "true or false";
}

const char* Parse(const std::string& text, double& value) {
  char* end = nullptr;
  value = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == '\0' && std::abs(value) <= 1e9 ? nullptr
                                                                 : "a number, at most 1e9";
}

const char* Parse(const std::string& text, int& value) {
  double number = 0;
  if (Parse(text, number) != nullptr || number != std::floor(number)) {
    return "a whole number, at most 1e9";
  }
  value = static_cast<int>(number);
  return nullptr;
}

}  // namespace

Flags ParseFlags(const std::vector<std::string>& arguments) {
  Flags flags;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string argument = arguments[i] == "-h" ? "--help" : arguments[i];
    const size_t equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    const auto* definition =
        std::find_if(std::begin(kDefinitions), std::end(kDefinitions),
                     [&](const Definition& d) { return name == std::string("--") + d.name; });
    if (definition == std::end(kDefinitions)) {
      flags.unknown.push_back(argument);
      continue;
    }
    std::string text = "true";
    if (equals != std::string::npos) {
      text = argument.substr(equals + 1);
    } else if (!std::holds_alternative<bool Flags::*>(definition->field)) {
      if (++i == arguments.size()) throw std::runtime_error(name + " needs a value");
      text = arguments[i];
    }
    const char* expected =
        std::visit([&](auto field) { return Parse(text, flags.*field); }, definition->field);
    if (expected != nullptr) {
      throw std::runtime_error(name + " is '" + text + "', but must be " + expected);
    }
  }
  if (!flags.profiling_output_csv_file.empty()) flags.enable_op_profiling = true;
  if (flags.memory_limit_mb < 1) throw std::runtime_error("--memory_limit_mb must be at least 1");
  if (flags.num_threads == -1 || flags.num_threads == 0) flags.num_threads = 1;
  return flags;
}

std::string Usage() {
  std::string text = "usage: lce_benchmark_model --graph=MODEL.tflite [--name=value ...]\n\n";
  for (const Definition& definition : kDefinitions) {
    std::string name = std::string("  --") + definition.name;
    name.resize(34, ' ');
    text += name + definition.help + "\n";
  }
  return text + "\nLCE_ISA=portable|avx2|avx512bw|avx512|neon forces a kernel path.\n";
}

}  // namespace lce::tools
