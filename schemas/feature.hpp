#pragma once

#include "schemas/filter.hpp"

#include <variant>

namespace troupe {

/// Stored by number: add at the end.
enum class function : std::uint8_t {
  count,
  sum,
  avg,
  min,
  max,
  distinct,
  first,
  last,
  approx_distinct,
  top,
  recent,
  quantile,
  active_days,
  streak,
  longest_streak,
  days_since_first,
  days_since_last
};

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

/// What `by` names: a field, or else the day or the hour of the event's time.
struct grouping {
  enum class unit : std::uint8_t { none, day, hour };

  /// `attrs.day` reaches an attr of that name.
  static grouping named(std::string_view name);

  event_field part;
  unit in;
};

/// A figure over some of a user's events.
struct feature {
  static constexpr std::array<std::string_view, 11> keys{"fn",  "of", "action",    "where", "window", "days",
                                                         "ago", "by", "half_life", "limit", "q"};

  /// Reads the feature's own keys, and leaves it to the caller to refuse any others.
  static feature read(const field& definition, const calendar& zone);
  /// Reads `window`, `days` and `ago`, and keeps what they leave out.
  void read_span(const field& definition);

  /// The times that it covers when it is worked out for `at`.
  interval span_at(moment at) const;
  bool slides() const { return std::holds_alternative<sliding_window>(span); }
  bool is_daily() const { return std::holds_alternative<calendar_days>(span); }
  bool needs_numbers() const { return (fn >= function::sum && fn <= function::max) || fn == function::quantile; }
  bool counts_days() const { return fn >= function::active_days; }
  bool gives_number() const { return !by && fn != function::first && fn != function::last && !gives_list(); }
  bool gives_list() const { return fn == function::top || fn == function::recent; }
  bool gives_set_size() const { return fn == function::distinct || fn == function::approx_distinct; }
  /// Whether `batch.put` can replace its days.
  bool takes_batch() const {
    return is_daily() && !by && !half_life && (fn == function::count || fn == function::sum || gives_set_size());
  }

  function fn;
  filter events;
  calendar zone;
  std::optional<event_field> of = {};
  std::optional<grouping> by = {};
  std::variant<all_time, sliding_window, calendar_days> span = {};
  duration ago = {};
  std::optional<duration> half_life = {};
  std::size_t limit = 10;
  number q = 0.5;
  /// Equal for features whose tallies of one day are the same.
  std::uint64_t signature = 0;
  /// Names its batch rows. 0 unless it is declared, and takes them.
  std::uint64_t view = 0;
};

} // namespace troupe
