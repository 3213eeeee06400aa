#pragma once

#include "runtime/shard/roster.hpp"

namespace troupe {

/// Goes through a supervisor's entities now and then. It wakes those that are overdue, and deletes heads that
/// are no longer needed. The looking is done on another thread.
class sweeper {
public:
  sweeper(const surroundings& node, roster& actors, shelf& saved, task_poster post)
      : node_{node}, actors_{actors}, shelf_{saved}, post_{std::move(post)} {}

  /// The journal holds nothing up to these places.
  void set_trimmed(const shard_stamps& trimmed) { trimmed_.assign(trimmed.begin(), trimmed.end()); }
  /// Returns whether it could do more at once.
  bool step(instant now);

private:
  void begin(instant now);
  void look();
  void drop_head(const std::string& key);

  const surroundings& node_;
  roster& actors_;
  shelf& shelf_;
  task_poster post_;
  std::vector<stamp> trimmed_;
  std::map<kind_id, instant> last_sweeps_;

  kind_id kind_{};
  std::vector<portion> portions_;
  std::span<portion> rest_;
  bool is_looking_ = false;
  std::vector<std::string> overdue_;
  std::vector<std::string> empty_heads_;
};

} // namespace troupe
