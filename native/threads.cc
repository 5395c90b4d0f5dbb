#include "threads.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

namespace rlvr {
namespace {

using Work = c10::function_ref<void(int64_t, int64_t)>;

// A helper that finds no work for this long goes to sleep. Operators of a pass follow each other sooner.
constexpr auto kSpinTime = std::chrono::microseconds(300);

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

class Pool {
 public:
  void setThreads(int count) {
    const std::lock_guard lock(helpersMutex_);
    threads_ = count;
    for (; helpers_ < count - 1; helpers_++) std::thread(&Pool::help, this, helpers_ + 1).detach();
  }

  int threads() const { return threads_; }

  void run(int64_t count, int64_t grain, Work work) {
    const int64_t grains = (count + grain - 1) / grain;
    // A second caller, on another thread, works alone.
    if (grains < 2 || threads_ < 2 || isTaken_.exchange(true)) return work(0, count);
    work_ = &work;
    count_ = count;
    grain_ = grain;
    grains_ = grains;
    unfinished_ = grains;
    untaken_ = grains;
    if (sleepers_ > 0) {
      { const std::lock_guard sleep(sleepMutex_); }
      wake_.notify_all();
    }
    takePieces();
    for (int spins = 0; unfinished_ > 0; spins++) {
      // The helper may be waiting for this very core.
      if (spins < 2000) relax();
      else std::this_thread::yield();
    }
    const auto error = std::exchange(error_, nullptr);
    isTaken_ = false;
    if (error) std::rethrow_exception(error);
  }

 private:
  // Pieces shrink as the work runs out, so that the threads end together.
  void takePieces() {
    for (int64_t left = untaken_; left > 0; left = untaken_) {
      const int64_t taken = std::max<int64_t>(1, left / (2 * threads_));
      if (!untaken_.compare_exchange_weak(left, left - taken)) continue;
      // The job can't end before this piece does, so from here on its fields are stable.
      const int64_t first = grains_ - left;
      try {
        (*work_)(first * grain_, std::min(count_, (first + taken) * grain_));
      } catch (...) {
        const std::lock_guard lock(errorMutex_);
        error_ = std::current_exception();
      }
      unfinished_ -= taken;
    }
  }

  void help(int place) {
    const auto hasWork = [&] { return untaken_ > 0 && place < threads_; };
    for (;;) {
      const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
      while (!hasWork() && std::chrono::steady_clock::now() < deadline) relax();
      if (!hasWork()) {
        std::unique_lock sleep(sleepMutex_);
        sleepers_++;
        wake_.wait(sleep, hasWork);
        sleepers_--;
      }
      takePieces();
    }
  }

  std::atomic<bool> isTaken_ = false;
  std::mutex helpersMutex_, sleepMutex_, errorMutex_;
  std::exception_ptr error_;
  std::condition_variable wake_;
  int helpers_ = 0;
  std::atomic<int> threads_ = 1, sleepers_ = 0;
  const Work* work_ = nullptr;
  int64_t count_ = 0, grain_ = 1, grains_ = 0;
  alignas(64) std::atomic<int64_t> untaken_ = 0;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
};

// Never destroyed, since its helpers run until the process ends.
Pool& pool() {
  static auto* instance = new Pool();
  return *instance;
}

}  // namespace

void setKernelThreads(int count) { pool().setThreads(count); }

int kernelThreads() { return pool().threads(); }

void shareWork(int64_t count, int64_t grain, Work work) {
  if (count > 0) pool().run(count, grain, work);
}

}  // namespace rlvr
