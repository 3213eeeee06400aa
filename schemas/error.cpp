#include "schemas/error.hpp"

#include <algorithm>
#include <array>

namespace troupe {
namespace {

constexpr std::array<std::string_view, 9> code_names{"bad_request", "not_found",   "denied",
                                                     "busy",        "unavailable", "quota_exhausted",
                                                     "lease_lost",  "incomplete",  "outcome_unknown"};

} // namespace

std::string_view name_of(error_code code) { return code_names.at(static_cast<std::size_t>(code)); }

std::optional<error_code> error_code_named(std::string_view name) {
  const auto* found = std::find(code_names.begin(), code_names.end(), name);
  if (found == code_names.end())
    return std::nullopt;
  return static_cast<error_code>(found - code_names.begin());
}

} // namespace troupe
