#pragma once

#include "tests/simulation/universe.hpp"

#include <set>

namespace troupe::simulation {

/// The reservation host of the one terminal. It reports each breach of what terminals promise.
class airline {
public:
  static const definitions& defs();
  static const address& terminal();

  struct link {
    epoch era;
    std::string work_area = {};
  };

  void take(link& from, const std::string& command, instant now);
  /// For a command whose caller was told that it was not sent.
  void forbid(const std::string& command);

private:
  epoch newest_login_{};
  std::deque<instant> arrivals_;
  std::set<std::string> seen_;
};

/// A key whose shard is one of the few that the simulation has.
std::string key_like(std::string_view start, std::size_t shard);

} // namespace troupe::simulation
