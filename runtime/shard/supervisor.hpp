#pragma once

#include "runtime/shard/committer.hpp"
#include "runtime/shard/housekeeper.hpp"

namespace troupe {

/// The actor that owns a range of shards. Its work waits in three lanes: messages go first, then a
/// slice of the journal, then a step of background work.
class supervisor {
public:
  /// Returns whether it has more to do.
  using chore = absl::AnyInvocable<bool(roster&)>;

  supervisor(const surroundings& node, stage& home, shard_range shards, std::shared_ptr<const definitions> defs);

  /// Before the first `post`, for recovery.
  void index(journal_item& item) { actors_.index(item); }
  /// Ends its actors. Whatever comes later is dropped.
  void stop();

  /// These are safe from any thread.
  void ask(address to, std::string message, reply done);
  void post(absl::AnyInvocable<void(roster&)> work);
  void add_chore(chore work);
  /// Takes the items of the record that are in its shards.
  void deliver(commit& done);
  void checkpoint(const shard_stamps& trimmed, task then);

  /// The messages and journal items that wait for an entity. For its own thread.
  std::size_t backlog_of(const address& name);

private:
  struct letter {
    address to;
    std::string message;
    reply done;
    task instead = {};
  };
  /// The items of a record from `next` up to `end`, or else a task that must keep its place.
  struct slice {
    commit* source;
    std::size_t first;
    std::size_t next;
    std::size_t end;
    task instead = {};
  };

  template <class Lane>
  void enqueue(Lane& lane, typename Lane::value_type work);
  void step();
  void read(letter& next);
  /// Returns whether there is more to do.
  bool work_in_background(const clocks& now);
  void apply_some();

  const surroundings& node_;
  std::atomic<std::size_t> letter_bytes_ = 0;
  std::mutex mutex_; ///< Guards the next four.
  std::deque<letter> new_letters_;
  std::deque<slice> new_slices_;
  bool poked_ = false;
  bool stopped_ = false;

  std::deque<letter> letters_;
  std::deque<slice> slices_;
  std::deque<chore> chores_;
  instant alarm_ = never;
  seat seat_;
  shelf shelf_;
  roster actors_;
  housekeeper housekeeper_;
};

} // namespace troupe
