#pragma once

#include "actors/profile/usage_book.hpp"
#include "actors/terminal/exchange_record.hpp"

#include <deque>

namespace troupe {

/// With the terminal's passwords starred out, in whatever case a host may echo them.
std::string without_secrets(std::string_view text, const terminal_definition& terminal);

/// What the caller's profile is told of a command. Nothing in it can hold a password.
usage_entry usage_of(const host_definition& remote, std::string_view command, bool is_secret);

/// Where a terminal's exchanges are told: in their callers' profiles, and to whoever follows it.
class audit {
public:
  void note(context& host, const terminal_definition& terminal, const host_definition& remote, std::string_view service,
            const exchange_record& ended);
  /// Answers `terminal.follow`.
  std::string follow(instant now, std::optional<std::uint64_t> after);

private:
  struct watch {
    instant until;
    std::deque<std::string> traffic = {}; ///< Packed. The last is number `count_` - 1.
    std::size_t bytes = 0;
  };

  std::uint64_t next_id_ = 0;
  std::uint64_t count_ = 0;
  std::set<std::string, std::less<>> callers_;
  std::unique_ptr<watch> watch_;
};

} // namespace troupe
