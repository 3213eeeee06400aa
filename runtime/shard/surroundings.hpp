#pragma once

#include "actors/entity.hpp"
#include "runtime/net/network.hpp"
#include "runtime/observe/warnings.hpp"
#include "runtime/store/snapshot_writer.hpp"

namespace troupe {

/// What a supervisor needs of the rest of its node.
struct surroundings {
  const kind& kind_of(kind_id id) const;
  /// As in `profile "u1"`.
  std::string describe(const address& name) const;

  const std::vector<kind>& kinds;
  network& net;
  database& snapshots;
  warnings& problems;
  std::size_t memory; ///< For each supervisor's actors.
  duration sleep_after;

  std::function<void(address, std::string)> send;
  std::function<void(write_batch, front::written)> store;
  std::function<void(std::shared_ptr<const snapshot_batch>, std::function<void()>)> save;
  std::function<void(std::size_t items)> on_applied;
  std::atomic<bool> stopping = false;
};

} // namespace troupe
