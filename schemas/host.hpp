#pragma once

#include "schemas/endpoint.hpp"

#include <memory>

namespace re2 {
class RE2;
}

namespace troupe {

/// A regular expression that is searched for.
class pattern {
public:
  explicit pattern(const field& given);
  bool found_in(std::string_view text) const;

private:
  std::shared_ptr<const re2::RE2> compiled_;
};

/// A command that troupe sends of its own accord, and how to judge the reply.
struct host_step {
  std::string send;              ///< May hold {terminal_no}, {agent_id} and {password}.
  std::optional<pattern> expect; ///< Without it, any reply will do.
  std::optional<pattern> denied;
  std::optional<pattern> retry;
};

struct host_definition {
  static host_definition read(const field& given);

  enum class protocol : std::uint8_t { line };

  protocol driver = protocol::line;
  endpoint address;
  duration timeout = 5s;
  std::vector<host_step> login;
  std::optional<host_step> reset;
  std::optional<host_step> logout;
  std::optional<host_step> keepalive;
  duration keepalive_every{};
  std::uint64_t revision = 0;
};

constexpr duration longest_timeout = 1h;

} // namespace troupe
