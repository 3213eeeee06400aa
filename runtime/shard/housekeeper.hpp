#pragma once

#include "runtime/shard/roster.hpp"

namespace troupe {

/// A supervisor's background work: checkpoints, and the sweep that wakes sleepers who are overdue.
/// Each step is short, so that callers never wait long behind it.
class housekeeper {
public:
  housekeeper(const surroundings& node, roster& actors, shelf& saved) : node_{node}, actors_{actors}, shelf_{saved} {}

  /// `then` runs once every item that has been indexed so far is in a synced snapshot.
  void begin_checkpoint(const shard_stamps& trimmed, task then);
  /// Returns whether it could do more at once.
  bool step(const clocks& now);
  /// When a checkpoint that rests goes on.
  instant next_step() const { return on_saved_ ? rested_at_ : never; }

private:
  bool save_some(instant now);
  /// Returns whether any kind is due for one.
  bool begin_sweep(const clocks& now);
  bool sweep_some(const clocks& now);

  const surroundings& node_;
  roster& actors_;
  shelf& shelf_;

  task on_saved_;
  instant rested_at_;
  std::size_t next_shard_ = 0;
  std::vector<slot*> saving_;
  std::vector<stamp> trimmed_;

  std::optional<std::string> sweep_from_;
  std::vector<kind_id> due_kinds_;
  std::map<kind_id, instant> last_sweeps_;
};

} // namespace troupe
