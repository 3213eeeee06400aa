#pragma once

#include "runtime/shard/roster.hpp"

namespace troupe {

/// Saves a supervisor's actors for a checkpoint. Each step is short, so that callers never wait long behind it.
class housekeeper {
public:
  housekeeper(const surroundings& node, roster& actors, shelf& saved) : node_{node}, actors_{actors}, shelf_{saved} {}

  /// `then` runs once every item that has been indexed so far is in a synced snapshot.
  void begin_checkpoint(task then);
  /// Returns whether it could do more at once.
  bool step(instant now);
  /// When a checkpoint that rests goes on.
  instant next_step() const { return on_saved_ ? rested_at_ : never; }

private:
  /// How far it is behind an even pace, as a share of the checkpoint.
  float lag(instant now) const;

  const surroundings& node_;
  roster& actors_;
  shelf& shelf_;

  task on_saved_;
  instant began_;
  instant rested_at_;
  std::size_t next_shard_ = 0;
  std::vector<slot*> saving_;
  std::size_t shard_saves_ = 0; ///< How many those were at first.
};

} // namespace troupe
