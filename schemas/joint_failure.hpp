#pragma once

#include "schemas/error.hpp"

namespace troupe {

/// How a write that was done in parts has failed, if it has.
class joint_failure {
public:
  /// Takes the outcome of any try at a part, even one that will be tried again.
  template <class T>
  void note_try(const result<T>& outcome) {
    may_have_happened_ = may_have_happened_ || outcome || outcome.error().code == error_code::outcome_unknown;
  }

  /// Takes the last outcome of a part.
  template <class T>
  void add(const result<T>& outcome) {
    note_try(outcome);
    if (!outcome && !first_)
      first_ = outcome.error();
  }

  /// Any other code says that nothing happened, so it stands only if that is true of every part.
  std::optional<error> whole() const {
    return first_ && may_have_happened_ ? error{error_code::outcome_unknown, first_->message} : first_;
  }

private:
  std::optional<error> first_;
  bool may_have_happened_ = false;
};

} // namespace troupe
