#pragma once

#include <absl/functional/any_invocable.h>

#include <utility>
#include <vector>

namespace troupe {

/// One turn of a network thread: it reads what has arrived, and then does a little work that came of that.
/// For a lone request, waking another thread would cost more than the work does.
class loop_turn {
public:
  static bool is_on_this_thread() { return current != nullptr; }
  /// Whether `add` may be called.
  static bool has_room() { return current != nullptr && current->added_.size() < most_added; }
  /// The work must be brief.
  static void add(absl::AnyInvocable<void()> work) { current->added_.push_back(std::move(work)); }

  /// Calls `read`, and then does what has been added, which may add more.
  template <class Reader>
  void take(Reader read) {
    current = this;
    read();
    for (std::size_t index = 0; index < added_.size(); ++index) // NOLINT(modernize-loop-convert): it grows.
      std::exchange(added_[index], nullptr)();
    added_.clear();
    current = nullptr;
  }

private:
  static constexpr std::size_t most_added = 32;
  static inline thread_local loop_turn* current = nullptr;

  std::vector<absl::AnyInvocable<void()>> added_;
};

} // namespace troupe
