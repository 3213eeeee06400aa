#pragma once

#include "schemas/field.hpp"
#include "schemas/limits.hpp"

namespace troupe {

/// The body of a Lua function of one argument, run in a sandbox. Safe from any thread.
class script {
public:
  static constexpr duration time_limit = 50ms;
  static constexpr std::size_t memory_limit = 16 * mib;

  /// Only compiles it. Throws a refusal.
  script(const field& given, std::string_view argument_name);

  /// A list of what it returned and, if asked, of its argument as it left it. Throws a refusal, whose code is
  /// `busy` if it ran out of time.
  std::string call(value argument, bool gives_argument) const;

private:
  std::string source_;
};

} // namespace troupe
