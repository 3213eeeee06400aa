#pragma once

#include "schemas/clock.hpp"
#include "schemas/value.hpp"

#include <absl/time/time.h>

#include <optional>
#include <string>

namespace troupe {

/// Local days since 1970-01-01.
enum class day : std::int64_t {};
/// Local months since January 1970.
enum class month : std::int64_t {};

constexpr day operator+(day from, std::int64_t days) { return day{static_cast<std::int64_t>(from) + days}; }
constexpr std::int64_t operator-(day to, day from) {
  return static_cast<std::int64_t>(to) - static_cast<std::int64_t>(from);
}
constexpr month operator+(month from, std::int64_t months) { return month{static_cast<std::int64_t>(from) + months}; }

/// Nothing older is taken in, nor anything further ahead.
constexpr moment year_1900{std::chrono::sys_days{std::chrono::year{1900} / 1 / 1}};
constexpr std::chrono::days most_ahead{1};

/// Days, months and written times in one time zone. UTC by default.
class calendar {
public:
  /// Takes an IANA name, such as Asia/Shanghai.
  static std::optional<calendar> named(std::string_view zone);
  std::string name() const { return zone_.name(); }

  day day_of(moment time) const;
  /// From 0 to 23.
  int hour_of(moment time) const;
  month month_of(moment time) const;
  moment start_of(day date) const;
  moment start_of(month date) const;

  /// Reads ISO 8601 or a count since 1970, or else `format` (as in strptime). Throws a refusal.
  moment parse(std::string_view text, const std::string& format = {}) const;
  /// As `parse`, and also takes a number or a MessagePack timestamp.
  moment read(value time) const;
  std::string format(moment time) const;
  /// As in 2026-12-30.
  std::string format(day date) const { return format(start_of(date)).substr(0, 10); }

private:
  absl::TimeZone zone_;
};

/// Reads milliseconds, or text such as 250ms, 15s or 7d.
std::optional<duration> parse_duration(std::string_view text);
std::string format_duration(duration length);

} // namespace troupe
