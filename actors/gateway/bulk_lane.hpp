#pragma once

#include "actors/entity.hpp"
#include "schemas/joint_failure.hpp"

#include <deque>
#include <mutex>

namespace troupe {

/// Where events wait that are not core. Only a few are let on to the journal and the supervisors at once, so
/// that whatever comes after them there has little to wait for. Safe from any thread.
class bulk_lane {
public:
  static error overloaded();

  /// As `front::write`, but a failure may leave some of the items stored.
  void write(front& node, write_batch batch, front::written then);
  /// Call often. With `is_last`, all that waits is let through.
  void advance(front& node, bool is_last = false);

  std::size_t backlog() const { return backlog_; }
  bool is_full() const;

private:
  struct job {
    write_batch batch;
    front::written then;
    std::size_t sent = 0;
    std::size_t answered = 0;
    std::vector<verdict> verdicts = {};
    joint_failure failure = {};
  };

  /// Requires the lock.
  std::size_t most_under_way() const;
  void note_time(instant::duration taken);
  void take_outcome(front& node, job& whole, std::size_t first, std::size_t count,
                    const result<std::vector<verdict>>& outcome);

  std::atomic<std::size_t> backlog_ = 0; ///< Items not yet answered.
  std::atomic<std::size_t> bytes_ = 0;
  std::mutex mutex_; ///< Guards what follows, and the jobs.
  std::deque<std::shared_ptr<job>> waiting_;
  std::size_t under_way_ = 0;
  instant::duration quickest_ = {}; ///< Of recent slices: what a commit takes when it waits for no other.
  instant::duration quickest_lately_ = instant::duration::max();
  std::size_t timed_ = 0;
  bool is_advancing_ = false;
};

} // namespace troupe
