#pragma once

#include "schemas/limits.hpp"

#include <string_view>

namespace troupe {

/// Whose lease that is, or empty if it is none.
constexpr std::string_view terminal_of_lease(std::string_view token) {
  // A token ends with two fields, and a terminal's name may have colons of its own.
  const std::size_t last = token.rfind(':');
  const std::size_t end = last == std::string_view::npos || last == 0 ? 0 : token.rfind(':', last - 1);
  return token.substr(0, end > limits::id_bytes ? 0 : end);
}

} // namespace troupe
