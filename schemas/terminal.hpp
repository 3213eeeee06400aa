#pragma once

#include "schemas/link_target.hpp"

#include <algorithm>

namespace troupe {

struct quota_limit {
  enum class period : std::uint8_t { sliding, day, month };

  /// Takes one limit or a list.
  static std::vector<quota_limit> read_all(const field& given);
  bool operator==(const quota_limit&) const = default;

  std::int64_t commands = 0;
  period per = period::sliding;
  duration window{};     ///< For a sliding limit.
  std::int64_t used = 0; ///< What was spent already when the terminal was added.
};

struct terminal_definition {
  static constexpr std::array<std::string_view, 10> keys{"terminal_no", "agent_id", "host", "account", "password",
                                                         "sign_in",     "limits",   "tags", "nodes",   "source"};

  static terminal_definition read(const field& given);
  /// Requires `wanted` to be in order.
  bool has_tags(const std::vector<std::string>& wanted) const {
    return std::includes(tags.begin(), tags.end(), wanted.begin(), wanted.end());
  }

  std::string terminal_no;
  std::string agent_id;
  std::string host;
  std::string account;
  std::string password;
  std::string sign_in; ///< The whole command, or empty.
  std::vector<quota_limit> limits;
  std::vector<std::string> tags;
  std::vector<std::string> nodes;
  source_addresses sources;
  std::uint64_t created = 0;  ///< The catalog's version when it was added.
  std::uint64_t revision = 0; ///< The catalog's version when it last changed.
};

/// Takes a whole share, such as 20%.
std::int64_t read_percent(const field& given, std::int64_t fallback);

/// How an agent's terminals are shared.
struct pool_settings {
  /// What it does not give is as in `base`.
  static pool_settings read(const field& given, pool_settings base);

  bool operator==(const pool_settings&) const = default;

  /// In percent, for callers of high priority.
  std::int64_t reserved_terminals = 0;
  std::int64_t reserved_quota = 0;
  duration max_hold = 10min;
};

} // namespace troupe
