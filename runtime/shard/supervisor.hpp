#pragma once

#include "runtime/shard/commit.hpp"
#include "runtime/shard/housekeeper.hpp"
#include "runtime/shard/sweeper.hpp"

namespace troupe {

/// The actor that owns a range of shards. Its work waits in three lanes: messages go first, then a
/// slice of the journal, then a step of background work.
class supervisor {
public:
  /// Returns whether it has more to do.
  using chore = absl::AnyInvocable<bool(roster&)>;

  supervisor(const surroundings& node, stage& home, shard_range shards, std::shared_ptr<const definitions> defs);

  /// Ends its actors. Whatever comes later is dropped.
  void stop();

  /// These are safe from any thread.
  void ask(address to, std::string message, reply done);
  void post(absl::AnyInvocable<void(roster&)> work);
  void add_chore(chore work);
  /// The items must all be in its shards.
  void deliver(segment settled);
  /// Runs once all that has been delivered so far has been taken.
  void post_in_order(absl::AnyInvocable<void(roster&, shelf&)> work);
  void checkpoint(const shard_stamps& trimmed, task then);

  /// The messages and journal items that wait for an entity. For its own thread.
  std::size_t backlog_of(const address& name);

private:
  struct letter {
    address to;
    std::string message;
    reply done;
    task instead = {};
    std::uint64_t key_hash = 0;
  };
  /// Journal items, or else a task that must keep its place among them.
  struct slice {
    segment rest;
    task instead = {};
  };

  template <class Lane>
  void enqueue(Lane& lane, typename Lane::value_type work, bool may_be_brief = false);
  task_poster poster();
  /// A network thread has the supervisor take its messages there, if they are few and it has nothing else to do.
  void visit();
  void step();
  void read_letters(instant end, bool is_visit);
  /// Returns false if it has to wait for one of the scheduler's threads.
  bool read(letter& next, bool is_visit);
  /// Returns whether there is more to do.
  bool work_in_background(const clocks& now);
  void apply_some();

  const surroundings& node_;
  std::atomic<std::size_t> letter_bytes_ = 0;
  std::mutex mutex_; ///< Guards the next six.
  std::deque<letter> new_letters_;
  std::deque<slice> new_slices_;
  bool poked_ = false;
  bool is_visit_due_ = false;
  bool needs_worker_ = false; ///< Something has come that a visit may not see to.
  bool stopped_ = false;

  std::deque<letter> letters_;
  std::deque<slice> slices_;
  std::deque<chore> chores_;
  instant alarm_ = never;
  instant::duration letters_time_ = 1ms;
  seat seat_;
  shelf shelf_;
  roster actors_;
  housekeeper housekeeper_;
  sweeper sweeper_;
};

} // namespace troupe
