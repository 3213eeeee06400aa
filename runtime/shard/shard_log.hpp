#pragma once

#include "runtime/shard/commit.hpp"

namespace troupe {

/// The end of one shard's log on one node. Settled items are committed, and have been handed to
/// the supervisor. The rest are known only here, so a new owner can replace them.
class shard_log {
public:
  stamp head() const;
  position settled() const { return settled_; }
  /// The item before the first that is still held.
  position base() const { return base_.at; }
  /// Requires a place from `base` to `head`.
  stamp stamp_at(position place) const;

  /// Whether the log is the same as its sender's, up to and including `after`.
  bool follows(stamp after) const;
  /// Adds the items that it lacks, in place of any that differ. Requires `follows(run.after)`.
  void take(const journal_run& run, const std::shared_ptr<commit>& source);
  void drop_after(position place);
  void reset(stamp place);

  /// Adds the newly settled items to `out`.
  void settle(position through, std::vector<segment>& out);
  /// Lets go of the settled items up to `through`.
  void release(position through);
  /// Adds runs for everything after `after`, or one empty run if there is nothing.
  void pack(record_builder& out, shard_id shard, position after) const;
  /// The records that hold unsettled items.
  std::vector<std::shared_ptr<commit>> unsettled() const;

  epoch promised{};

private:
  static position last_of(const segment& held) { return held.items().back().place.at; }
  /// The part of `held` after `after`, up to and including `through`.
  static segment cut(const segment& held, position after, position through);
  std::vector<segment>::const_iterator first_after(position place) const;

  stamp base_{};
  position settled_{};
  std::vector<segment> segments_;
};

} // namespace troupe
