#include "runtime/thread_pool.h"

#include <algorithm>
#include <chrono>

#include "doctest/doctest.h"

namespace lce {
namespace {

// Gives up in the end, so that a fault fails its test and does not hang it.
template <typename Condition>
void Await(const Condition& condition) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition() && std::chrono::steady_clock::now() < give_up) std::this_thread::yield();
}

TEST_CASE("each task runs once, on a thread that runs nothing else meanwhile") {
  constexpr size_t kThreads = 4;
  ThreadPool pool(kThreads);
  std::atomic<bool> busy[kThreads] = {};
  std::atomic<bool> clashed{false};
  for (size_t batch = 0; batch < 2000; ++batch) {
    std::vector<int> runs(batch % 11);
    pool.Run(runs.size(), [&](size_t task, size_t thread) {
      if (busy[thread].exchange(true)) clashed = true;
      ++runs[task];
      busy[thread] = false;
    });
    REQUIRE(static_cast<size_t>(std::count(runs.begin(), runs.end(), 1)) == runs.size());
  }
  CHECK(!clashed);
}

TEST_CASE("a thread that is held up leaves the rest of its tasks to the others") {
  constexpr size_t kTasks = 12;
  ThreadPool pool(3);
  for (size_t slow = 0; slow < kTasks; ++slow) {
    std::atomic<size_t> finished{0};
    size_t finished_meanwhile = 0;
    pool.Run(kTasks, [&](size_t task, size_t) {
      if (task == slow) {
        Await([&] { return finished == kTasks - 1; });
        finished_meanwhile = finished;
      }
      ++finished;
    });
    REQUIRE(finished_meanwhile == kTasks - 1);
  }
}

TEST_CASE("workers that have gone to sleep wake for the next batch") {
  constexpr size_t kThreads = 3;
  ThreadPool pool(kThreads);
  for (int batch = 0; batch < 3; ++batch) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    // Each task waits for the others, so they finish together only if every thread takes one.
    std::atomic<size_t> arrived{0};
    std::atomic<size_t> met{0};
    pool.Run(kThreads, [&](size_t, size_t) {
      ++arrived;
      Await([&] { return arrived == kThreads; });
      if (arrived == kThreads) ++met;
    });
    REQUIRE(met == kThreads);
  }
}

}  // namespace
}  // namespace lce
