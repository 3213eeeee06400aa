#pragma once

#include "schemas/link_target.hpp"
#include "schemas/pattern.hpp"

namespace troupe {

/// A command that troupe sends of its own accord, and how to judge the reply.
struct host_step {
  /// May hold {terminal_no}, {agent_id}, {account}, {password} and {sign_in}. Absent for the
  /// driver's own login or keep-alive, which is no command.
  std::optional<std::string> send;
  std::optional<pattern> expect; ///< Without it, any reply will do.
  std::optional<pattern> denied;
  std::optional<pattern> retry;
  std::int64_t cost = 1;
  std::int64_t rounds = 1; ///< How often a reset may be sent before it gets the reply that it expects.
};

struct host_definition {
  static host_definition read(const field& given);

  /// What the host charges for a command, in units of quota.
  std::int64_t cost_of(std::string_view command) const;
  std::int64_t highest_cost() const;
  bool guards(std::string_view command) const { return guarded && guarded->found_in_command(command); }

  std::string driver;
  link_target link;
  duration timeout{};
  duration gap{};    ///< From a reply to the next command.
  duration settle{}; ///< Replies that follow each other within this are one.
  std::int64_t reconnects_per_second = 0;
  std::int64_t login_attempts = 0;

  std::optional<pattern> greeting;
  duration greeting_wait{}; ///< For a greeting that may not come.
  std::optional<host_step> handshake;
  std::vector<host_step> login;
  std::optional<host_step> reset;
  std::optional<host_step> logout;
  std::optional<host_step> keepalive;
  duration keepalive_every{};

  std::vector<pattern> errors;
  std::optional<pattern> interim;
  std::optional<pattern> signed_out;
  std::optional<pattern> over_quota;
  duration over_quota_pause{};
  std::optional<pattern> more_pages;
  std::string next_page; ///< Empty if the host has no paging.

  std::vector<std::pair<pattern, std::int64_t>> costs;
  std::optional<pattern> guarded;
  std::optional<pattern> verb;
  bool audits_commands = false;

  /// For the `line` driver.
  std::string line_end;
  std::string encoding; ///< Empty for UTF-8.
  std::optional<pattern> prompt;
  std::optional<pattern> last_line;

  /// For the `eterm` driver.
  std::string mac;
  std::string client_version;

  std::uint64_t revision = 0;
};

constexpr duration longest_timeout = 1h;

} // namespace troupe
