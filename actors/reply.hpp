#pragma once

#include "schemas/error.hpp"

#include <absl/functional/any_invocable.h>

#include <atomic>
#include <memory>

namespace troupe {

/// A caller that has stopped sending has most likely gone, but may still be reading.
enum class presence : std::uint8_t { here, stopped_sending, gone };
using departure = std::shared_ptr<const std::atomic<presence>>;

/// Says that the same request may well work in a moment. The node that took the request holds it,
/// and tries again if nothing happened, or if twice does no harm.
error not_now(std::string message, error_code code = error_code::unavailable);
bool is_not_now(const error& failure);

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
  /// Nothing that has an effect should be started for the caller.
  bool abandoned() const { return gone_ && *gone_ != presence::here; }
  /// No answer could reach the caller.
  bool unheard() const { return gone_ && *gone_ == presence::gone; }
  bool is_awaited() const { return static_cast<bool>(to_); }
  const departure& caller() const { return gone_; }

private:
  receiver to_;
  departure gone_;
  bool doubtful_ = false;
};

} // namespace troupe
