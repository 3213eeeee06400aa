#pragma once

#include "actors/reply.hpp"
#include "schemas/cluster_state.hpp"

#include <mutex>

namespace troupe {

/// Answers `cluster.map`, and holds those who wait for a change. Safe from any thread.
class map_watch {
public:
  void ask(const cluster_state& state, const field& request, instant now, reply& done);
  /// Answers those whose time has come, which for `never` is all.
  void tick(const cluster_state& state, instant now);

private:
  struct waiter {
    std::uint64_t after;
    instant deadline;
    reply done;
  };

  std::mutex mutex_;
  std::vector<waiter> waiters_;
};

} // namespace troupe
