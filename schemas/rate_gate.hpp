#pragma once

#include "schemas/clock.hpp"

#include <atomic>
#include <cstdint>

namespace troupe {

/// Lets things through at a steady rate, and a second's worth at once after a pause. A larger lot passes
/// whole, and is paid for afterwards. Safe from any thread.
class rate_gate {
public:
  /// Returns how long to wait before trying again, or 0 if they have passed.
  duration pass(std::size_t count, std::int64_t per_second, instant now) {
    const auto cost = std::chrono::nanoseconds{1s} * static_cast<std::int64_t>(count) / per_second;
    for (instant paid = paid_until_;;) {
      if (paid >= now + 1s)
        return std::chrono::floor<duration>(paid - now - 1s) + 1ms;
      if (paid_until_.compare_exchange_weak(paid, std::max(paid, now) + cost))
        return 0ms;
    }
  }

private:
  std::atomic<instant> paid_until_ = instant::min();
};

} // namespace troupe
