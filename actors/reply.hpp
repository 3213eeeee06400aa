#pragma once

#include "schemas/error.hpp"

#include <absl/functional/any_invocable.h>

#include <atomic>
#include <memory>

namespace troupe {

/// Becomes true when a caller has gone.
using departure = std::shared_ptr<const std::atomic<bool>>;

/// The duty to answer one request, once, from any thread. Dropping it answers with an error, so no
/// caller is left waiting for an actor that failed.
class reply {
public:
  using receiver = absl::AnyInvocable<void(answer)>;

  /// Nobody listens.
  reply() = default;
  explicit reply(receiver to, departure gone = {}) : to_{std::move(to)}, gone_{std::move(gone)} {}
  reply(reply&& other) noexcept
      : to_{std::exchange(other.to_, nullptr)}, gone_{std::move(other.gone_)}, doubtful_{other.doubtful_} {}
  reply& operator=(reply&& other) noexcept;
  ~reply();

  void operator()(answer outcome) {
    if (to_)
      std::exchange(to_, nullptr)(std::move(outcome));
  }
  /// Answers nil.
  void acknowledge() { (*this)(std::string{"\xc0"}); }

  /// From now on the request may have had an effect, so dropping it means `outcome_unknown`.
  void mark_doubtful() { doubtful_ = true; }
  bool abandoned() const { return gone_ && gone_->load(); }
  const departure& caller() const { return gone_; }

private:
  receiver to_;
  departure gone_;
  bool doubtful_ = false;
};

} // namespace troupe
