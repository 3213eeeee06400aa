#pragma once

#include "schemas/error.hpp"

namespace troupe {

/// The `line` driver: one line out, one line back.
class line_driver {
public:
  /// Why `command` cannot be sent as one line, if it cannot.
  static std::optional<std::string> flaw_in(std::string_view command);
  static std::string encode(std::string_view command);

  /// Gives the reply once it is whole. Throws a refusal if it grows past the limit.
  std::optional<std::string> take(std::string_view bytes);
  /// Whether bytes came after the last reply, which no command asked for.
  bool has_leftovers() const { return !pending_.empty(); }

private:
  std::string pending_;
};

} // namespace troupe
