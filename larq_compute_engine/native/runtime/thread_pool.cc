#include "runtime/thread_pool.h"

#include <chrono>
#include <system_error>

#if !defined(_WIN32)
#include <unistd.h>
#endif

#include "base/error.h"

namespace lce {
namespace {

constexpr std::chrono::microseconds kSpinTime{500};

long ProcessId() {
#if defined(_WIN32)
  return 0;
#else
  return getpid();
#endif
}

// Spins briefly, then offers the core to any other thread, which may be the one awaited.
template <typename Condition>
bool SpinUntil(const Condition& condition) {
  for (int i = 0; i < 64; ++i) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__) || __ARM_ARCH >= 7
    __asm__ volatile("yield");
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

ThreadPool::ThreadPool(size_t threads) : process_(ProcessId()) {
  try {
    for (size_t thread = 1; thread < threads; ++thread) {
      workers_.emplace_back([this, thread] {
        while (WaitForTasks()) RunUnclaimedTasks(thread);
      });
    }
  } catch (const std::exception& error) {
    Stop();
    Fail(LCE_SYSTEM_ERROR, "could not start ", threads, " threads (", error.what(),
         "); lower num_threads");
  }
}

ThreadPool::~ThreadPool() { Stop(); }

bool ThreadPool::LostItsThreads() const { return !workers_.empty() && process_ != ProcessId(); }

void ThreadPool::Stop() {
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::RunBatch(const Batch& batch) {
  batch_ = batch;
  unfinished_ = batch.tasks;
  unclaimed_ = batch.tasks;
  if (sleepers_ > 0) {
    // Taking the lock orders this after a worker's last look at `unclaimed_`.
    const std::lock_guard<std::mutex> lock(mutex_);
    wake_.notify_all();
  }
  RunUnclaimedTasks(0);
  while (!SpinUntil([this] { return unfinished_ == 0; })) {
  }
}

void ThreadPool::RunUnclaimedTasks(size_t thread) {
  size_t left = unclaimed_;
  while (left > 0) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    batch_.call(batch_.context, batch_.tasks - left, thread);
    --unfinished_;
    left = unclaimed_;
  }
}

bool ThreadPool::WaitForTasks() {
  const auto wanted = [this] { return unclaimed_ > 0 || stopping_; };
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!SpinUntil(wanted)) {
    if (std::chrono::steady_clock::now() < deadline) continue;
    std::unique_lock<std::mutex> lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, wanted);
    --sleepers_;
    break;
  }
  return !stopping_;
}

}  // namespace lce
