#pragma once

#include "schemas/field.hpp"

namespace troupe {

/// How long events are kept. Nothing stands for ever.
struct retention {
  using length = std::optional<duration>;

  /// Takes a duration, or a map of them by action, with `*` for the rest.
  static retention read(const field& given);

  length of(std::string_view action) const;
  /// Of those actions. None means all.
  length shortest(std::span<const std::string> actions = {}) const;
  /// Whether some action is kept for less time than `other` keeps it.
  bool is_shorter_than(const retention& other) const;
  /// Events at or before this are past that length.
  static moment limit(length kept, moment now) { return kept ? now - *kept : dawn; }
  bool has_passed(std::string_view action, moment time, moment now) const { return time <= limit(of(action), now); }

  length usual;
  std::map<std::string, length, std::less<>> by_action = {};
};

} // namespace troupe
