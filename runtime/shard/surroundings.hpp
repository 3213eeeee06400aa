#pragma once

#include "actors/entity.hpp"
#include "runtime/net/network.hpp"
#include "runtime/observe/warnings.hpp"
#include "runtime/shard/pacer.hpp"
#include "runtime/shard/term_index.hpp"
#include "runtime/shard/work_pool.hpp"
#include "runtime/store/snapshot_writer.hpp"

namespace troupe {

/// What a supervisor needs of the rest of its node.
struct surroundings {
  const kind& kind_of(kind_id id) const;
  /// What a snapshot of that state says of its next alarm, packed. Empty if it has none.
  std::string alarm_of(kind_id id, std::string_view state) const;
  bool has_lease() const { return read_boot_clock() < lease_end.load(); }
  /// As in `profile "u1"`.
  std::string describe(const address& name) const;

  const std::vector<kind>& kinds;
  std::function<std::shared_ptr<stream>(const link_target&, std::shared_ptr<stream_handler>)> dial;
  database& snapshots;
  term_index& index;
  work_pool& readers; ///< For cuts.
  warnings& problems;
  std::size_t memory; ///< For each supervisor's actors.
  duration sleep_after;

  std::function<void(address, std::string)> send;
  /// With a receipt, which is for the last address, it goes at once.
  std::function<void(address, std::string_view piece, std::string_view receipt, const address&)> emit;
  std::function<void(write_batch, epoch, front::written)> store;
  std::function<void(std::shared_ptr<const snapshot_batch>, std::function<void()>)> save;
  std::function<void()> on_answered;
  std::function<void(shard_id, epoch)> on_left;

  mutable pacer turns = {};
  mutable std::atomic<int> surveys = 0;
  /// Set once a snapshot has failed its checksum, or is missing a part.
  mutable std::atomic<bool> is_damaged = false;
  /// How much of a checkpoint should be done by now, from 0 to 1.
  std::atomic<float> checkpoint_due = 0;
  /// Both are set from other threads, and take effect at once.
  std::atomic<instant> lease_end = instant::min();
  std::array<std::atomic<epoch>, shard_count> open_in = {}; ///< 0 for a shard that is closed.
};

} // namespace troupe
