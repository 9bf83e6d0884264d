#include "tools/report.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <map>

namespace lce::tools {
namespace {

constexpr int kJsonVersion = 1;
constexpr size_t kTopSteps = 10;

double TotalMicroseconds(const std::vector<StepProfile>& steps) {
  double total = 1e-9;  // Never a division by zero.
  for (const StepProfile& step : steps) total += step.mean_us;
  return total;
}

std::vector<StepProfile> SlowestFirst(std::vector<StepProfile> steps) {
  std::stable_sort(steps.begin(), steps.end(),
                   [](const auto& a, const auto& b) { return a.mean_us > b.mean_us; });
  return steps;
}

// One step for each kind of op, with the count of them in place of an output.
std::vector<StepProfile> ByOp(const std::vector<StepProfile>& steps) {
  std::map<std::string, std::pair<StepProfile, size_t>> kinds;
  for (const StepProfile& step : steps) {
    auto& [sum, count] = kinds[step.op];
    sum = {step.op, std::to_string(++count), sum.first_us + step.first_us,
           sum.mean_us + step.mean_us};
  }
  std::vector<StepProfile> sums;
  for (const auto& kind : kinds) sums.push_back(kind.second.first);
  return sums;
}

std::string Table(const char* title, const char* last_column, const std::vector<StepProfile>& steps,
                  double total) {
  const std::string rule(30, '=');
  std::string text =
      Format("%s %s %s\n\t%28s\t%9s\t%9s\t%8s\t%8s\t%s\n", rule.c_str(), title, rule.c_str(),
             "[node type]", "[first]", "[avg ms]", "[%]", "[cdf%]", last_column);
  double so_far = 0;
  for (const StepProfile& step : steps) {
    so_far += step.mean_us;
    text += Format("\t%28s\t%9.3f\t%9.3f\t%7.3f%%\t%7.3f%%\t%s\n", step.op.c_str(),
                   step.first_us / 1e3, step.mean_us / 1e3, 100 * step.mean_us / total,
                   100 * so_far / total, step.output.c_str());
  }
  return text + "\n";
}

// A spreadsheet would run a cell that starts like a formula.
std::string CsvText(const std::string& text) {
  std::string cell = !text.empty() && std::strchr("=+-@", text[0]) != nullptr ? "\"'" : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

// The length of the UTF-8 sequence that starts at `at`; 0 if it is malformed.
size_t SequenceLength(const std::string& text, size_t at) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[at + i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;  // The terminator stops here too.
  }
  const bool overlong = (lead == 0xe0 && byte(1) < 0xa0) || (lead == 0xf0 && byte(1) < 0x90);
  const bool no_character = (lead == 0xed && byte(1) > 0x9f) || (lead == 0xf4 && byte(1) > 0x8f);
  return overlong || no_character ? 0 : length;
}

std::string JsonText(const std::string& text) {
  std::string json = "\"";
  for (size_t at = 0; at < text.size();) {
    const size_t length = SequenceLength(text, at);
    const auto c = static_cast<unsigned char>(text[at]);
    if (length == 0 || c < ' ' || c == '"' || c == '\\') {
      json += Format("\\u%04x", length == 0 ? 0xfffd : c);
      ++at;
    } else {
      json.append(text, at, length);
      at += length;
    }
  }
  return json + '"';
}

std::string JsonTimings(const Timings& t) {
  if (t.count == 0) return "null";
  return Format(R"({"count": %zu, "first_us": %.3f, "min_us": %.3f, "max_us": %.3f, )"
                R"("mean_us": %.3f, "std_us": %.3f, "p5_us": %.3f, "median_us": %.3f, )"
                R"("p95_us": %.3f})",
                t.count, t.first, t.min, t.max, t.mean, t.deviation, t.p5, t.median, t.p95);
}

}  // namespace

std::string Format(const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  std::string text(std::vsnprintf(nullptr, 0, format, arguments), '\0');
  va_end(arguments);
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size() + 1, format, arguments);
  va_end(arguments);
  return text;
}

std::string PhaseLine(const Timings& t) {
  if (t.count == 0) return "count=0";
  if (t.count == 1) return Format("count=1 curr=%.0f", t.last);
  return Format(
      "count=%zu first=%.0f curr=%.0f min=%.0f max=%.0f avg=%g std=%.0f p5=%.0f median=%.0f "
      "p95=%.0f",
      t.count, t.first, t.last, t.min, t.max, t.mean, t.deviation, t.p5, t.median, t.p95);
}

std::vector<std::string> SummaryLines(const Flags& flags, const Results& results) {
  const Timings& warmup = results.warmup.timings;
  const Timings& timed = results.timed.timings;
  std::vector<std::string> lines = {
      Format("Inference timings in us: Init: %.0f, First inference: %.0f, Warmup (avg): %g, "
             "Inference (avg): %g",
             results.init_us, (warmup.count > 0 ? warmup : timed).first, warmup.mean, timed.mean),
      Format("Memory footprint delta from the start of the tool (MB): init=%g overall=%g",
             results.init_memory, results.overall_memory)};
  if (flags.report_peak_memory_footprint) {
    lines.push_back(Format("Overall peak memory footprint (MB) via periodic monitoring: %g",
                           results.peak_memory));
  }
  return lines;
}

std::string ProfileTables(const std::vector<StepProfile>& steps) {
  const double total = TotalMicroseconds(steps);
  std::vector<StepProfile> top = SlowestFirst(steps);
  top.resize(std::min(top.size(), kTopSteps));
  return Table("Run Order", "[Name]", steps, total) +
         Table("Top by Computation Time", "[Name]", top, total) +
         Table("Summary by node type", "[count]", SlowestFirst(ByOp(steps)), total);
}

std::string ProfileCsv(const std::vector<StepProfile>& steps) {
  const double total = TotalMicroseconds(steps);
  std::string csv = "node type,first,avg_ms,%,name\n";
  for (const StepProfile& step : steps) {
    csv += Format("%s,%.6f,%.6f,%.3f,%s\n", step.op.c_str(), step.first_us / 1e3,
                  step.mean_us / 1e3, 100 * step.mean_us / total, CsvText(step.output).c_str());
  }
  return csv;
}

std::string Json(const Flags& flags, const Results& results) {
  std::string ops;
  for (const StepProfile& step : results.timed.steps) {
    ops += Format(R"(%s    {"op": %s, "output": %s, "mean_us": %.3f})", ops.empty() ? "\n" : ",\n",
                  JsonText(step.op).c_str(), JsonText(step.output).c_str(), step.mean_us);
  }
  const std::pair<const char*, std::string> fields[] = {
      {"format_version", std::to_string(kJsonVersion)},
      {"engine_version", JsonText(lce_version())},
      {"name", JsonText(flags.benchmark_name)},
      {"graph", JsonText(flags.graph)},
      {"kernel_path", JsonText(results.kernel_path)},
      {"num_threads", std::to_string(flags.num_threads)},
      {"init_us", Format("%.3f", results.init_us)},
      {"peak_memory_mib", Format("%.3f", results.peak_memory)},
      {"warmup", JsonTimings(results.warmup.timings)},
      {"inference", JsonTimings(results.timed.timings)},
      {"ops", ops.empty() ? "[]" : "[" + ops + "\n  ]"},
  };
  std::string json;
  for (const auto& [key, value] : fields) {
    json += Format("%s\n  \"%s\": %s", json.empty() ? "{" : ",", key, value.c_str());
  }
  return json + "\n}\n";
}

}  // namespace lce::tools
