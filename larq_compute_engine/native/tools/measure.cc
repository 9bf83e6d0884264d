#include "tools/measure.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <thread>

#if defined(_WIN32)
#define NOMINMAX
#include <windows.h>

#include <psapi.h>
#else
#include <sys/resource.h>
#endif

namespace lce::tools {
namespace {

Timings Summarize(std::vector<double> runs) {
  Timings timings;
  if (runs.empty()) return timings;
  const auto count = static_cast<double>(runs.size());
  timings.count = runs.size();
  timings.first = runs.front();
  timings.last = runs.back();
  timings.mean = std::accumulate(runs.begin(), runs.end(), 0.0) / count;
  double squares = 0;
  for (const double run : runs) squares += (run - timings.mean) * (run - timings.mean);
  timings.deviation = std::sqrt(squares / count);
  std::sort(runs.begin(), runs.end());
  const auto quantile = [&](double q) { return runs[std::lround(q * (count - 1))]; };
  timings.min = quantile(0);
  timings.p5 = quantile(0.05);
  timings.median = quantile(0.5);
  timings.p95 = quantile(0.95);
  timings.max = quantile(1);
  return timings;
}

}  // namespace

double NowSeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double PeakMemory() {
  constexpr double kKibi = 1024;
#if defined(_WIN32)
  PROCESS_MEMORY_COUNTERS counters = {};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return static_cast<double>(counters.PeakWorkingSetSize) / kKibi / kKibi;
#elif defined(__APPLE__)
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / kKibi / kKibi;
#else
  // Linux's getrusage would count the peak of the program that started this one.
  double kibibytes = 0;
  if (std::FILE* status = std::fopen("/proc/self/status", "r")) {
    for (char line[256]; std::fgets(line, sizeof line, status) != nullptr;) {
      std::sscanf(line, "VmHWM: %lf", &kibibytes);
    }
    std::fclose(status);
  }
  return kibibytes / kKibi;
#endif
}

Phase RunPhase(lce_interpreter* interpreter, const Flags& flags, int min_runs, double min_seconds,
               bool profile) {
  Phase phase;
  for (size_t i = 0; profile && i < lce_step_count(interpreter); ++i) {
    phase.steps.push_back({lce_step_at(interpreter, i)->op, lce_step_at(interpreter, i)->output});
  }
  std::vector<double> step_seconds(phase.steps.size());
  std::vector<double> runs;
  const double start = NowSeconds();
  const auto finished = [&] {
    const double elapsed = NowSeconds() - start;
    return (static_cast<double>(runs.size()) >= min_runs && elapsed >= min_seconds) ||
           (!runs.empty() && elapsed >= flags.max_secs);
  };
  while (!finished()) {
    const auto done = static_cast<double>(runs.size());
    const double pause = flags.run_frequency > 0 ? start + done / flags.run_frequency - NowSeconds()
                                                 : flags.run_delay;
    if (pause > 0 && !runs.empty()) {
      std::this_thread::sleep_for(std::chrono::duration<double>(std::min(pause, flags.max_secs)));
    }
    const double before = NowSeconds();
    const lce_status status =
        profile ? lce_invoke_timed(interpreter, step_seconds.data()) : lce_invoke(interpreter);
    runs.push_back((NowSeconds() - before) * 1e6);
    if (status != LCE_OK) throw std::runtime_error(lce_last_error());
    for (size_t i = 0; i < phase.steps.size(); ++i) {
      StepProfile& step = phase.steps[i];
      if (runs.size() == 1) step.first_us = step_seconds[i] * 1e6;
      step.mean_us += (step_seconds[i] * 1e6 - step.mean_us) / (done + 1);
    }
  }
  phase.timings = Summarize(std::move(runs));
  return phase;
}

}  // namespace lce::tools
