#pragma once

#include "schemas/filter.hpp"

#include <variant>

namespace troupe {

/// Stored by number: add at the end.
enum class function : std::uint8_t { count, sum, avg, min, max, distinct, first, last };

struct all_time {
  bool operator==(const all_time&) const = default;
};
struct sliding_window {
  duration length;
  bool operator==(const sliding_window&) const = default;
};
struct calendar_days {
  std::int64_t count;
  bool operator==(const calendar_days&) const = default;
};

struct feature {
  /// Reads the feature's own keys, and leaves it to the caller to refuse any others.
  static feature read(const field& definition, const calendar& zone);

  /// The span that ends at `at` holds the times after this, up to and including `at`.
  moment after(moment at, const calendar& zone) const;
  bool slides() const { return std::holds_alternative<sliding_window>(span); }
  bool needs_numbers() const { return fn >= function::sum && fn <= function::max; }

  function fn;
  std::optional<event_field> of;
  filter events;
  std::variant<all_time, sliding_window, calendar_days> span;
  /// Equal for features that differ in nothing but their name or the length of their span.
  std::uint64_t signature;
};

} // namespace troupe
