#pragma once

#include <absl/functional/any_invocable.h>

#include <condition_variable>
#include <deque>
#include <thread>
#include <vector>

namespace troupe {

/// Threads that give way to those which serve callers. Safe from any thread.
class work_pool {
public:
  explicit work_pool(std::size_t threads);
  ~work_pool() { stop(); }

  void post(absl::AnyInvocable<void()> work);
  /// Drops what has not begun, and whatever comes later.
  void stop();

private:
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<absl::AnyInvocable<void()>> queue_;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

} // namespace troupe
