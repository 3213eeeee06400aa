#pragma once

#include "schemas/field.hpp"

#include <memory>

namespace re2 {
class RE2;
}

namespace troupe {

/// A regular expression that is searched for.
class pattern {
public:
  /// Throws a refusal.
  explicit pattern(const field& given);
  /// Nothing if it is absent, or `none`.
  static std::optional<pattern> read(const field& given);

  bool found_in(std::string_view text) const;
  /// Hosts take a command in either case, and after spaces, so it is also tried trimmed and in upper case.
  bool found_in_command(std::string_view command) const;
  bool matches_all_of(std::string_view text) const;
  /// Its first group, or else all that it matches. Empty if it is not found.
  std::string_view first_in(std::string_view text) const;

private:
  std::shared_ptr<const re2::RE2> compiled_;
};

bool any_found_in(const std::vector<pattern>& patterns, std::string_view text);

inline bool found_in(const std::optional<pattern>& wanted, std::string_view text) {
  return wanted && wanted->found_in(text);
}

} // namespace troupe
