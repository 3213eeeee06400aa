#pragma once

#include "schemas/field.hpp"
#include "schemas/limits.hpp"

#include <charconv>

namespace troupe {

/// A cursor is a time and a text, with a colon between them.
inline std::string make_cursor(moment time, std::string_view rest) {
  return fmt::format("{}:{}", time.time_since_epoch().count(), rest);
}

inline std::pair<moment, std::string> read_cursor(const field& given) {
  const std::string text = given.text();
  std::int64_t count = 0;
  const char* const rest = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  const moment time{duration{count}};
  if (rest == text.data() || *rest != ':' || time <= dawn || time >= doomsday || text.size() > 3 * limits::id_bytes)
    given.fail("is not one that this command gave");
  return {time, {rest + 1, text.data() + text.size()}};
}

} // namespace troupe
