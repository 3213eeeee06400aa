#pragma once

#include <absl/functional/any_invocable.h>

#include <utility>
#include <vector>

namespace troupe {

/// While one is open on a thread, wake-ups and socket writes are put off until it closes, so that
/// a burst of requests or answers costs one system call. Nothing ever waits for a batch to fill.
class batch_scope {
public:
  batch_scope() : outer_{std::exchange(current, this)} {}
  batch_scope(const batch_scope&) = delete;
  batch_scope& operator=(const batch_scope&) = delete;
  ~batch_scope() {
    current = outer_;
    for (auto& action : deferred_)
      action();
  }

  /// Runs at once if no scope is open.
  static void defer(absl::AnyInvocable<void()> action) {
    if (current != nullptr)
      current->deferred_.push_back(std::move(action));
    else
      action();
  }

private:
  static inline thread_local batch_scope* current = nullptr;

  batch_scope* outer_;
  std::vector<absl::AnyInvocable<void()>> deferred_;
};

} // namespace troupe
