#pragma once

#include "schemas/field.hpp"

namespace troupe {

struct quota_limit {
  enum class period : std::uint8_t { sliding, day, month };

  bool operator==(const quota_limit&) const = default;

  std::int64_t commands = 0;
  period per = period::sliding;
  duration window{};     ///< For a sliding limit.
  std::int64_t used = 0; ///< What was spent already when the terminal was added.
};

struct terminal_definition {
  static terminal_definition read(const field& given);

  std::string terminal_no;
  std::string agent_id;
  std::string host;
  std::string password;
  std::vector<quota_limit> limits;
  std::uint64_t created = 0;  ///< The catalog's version when it was added.
  std::uint64_t revision = 0; ///< The catalog's version when it last changed.
};

} // namespace troupe
