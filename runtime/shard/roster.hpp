#pragma once

#include "runtime/shard/shelf.hpp"
#include "runtime/shard/slot.hpp"

#include <deque>

namespace troupe {

/// The actors of one supervisor: starts them on first use, restarts those that fail, and puts
/// idle ones to sleep. For the supervisor's thread only.
class roster {
public:
  using job = absl::FunctionRef<void(entity&, context&)>;

  roster(const surroundings& node, shard_range shards, seat& home, shelf& saved, task_poster post);

  void set_time(instant now) { now_ = now; }
  void set_definitions(std::shared_ptr<const definitions> defs) { defs_ = std::move(defs); }
  const definitions& defs() const { return *defs_; }
  shard_range shards() const { return range_; }
  const slot_set& slots_of(shard_id shard) const { return slots_[index_of(shard) - range_.first]; }
  slot* find(const slot_name& name) const;
  std::vector<address> residents() const;

  /// Has an entity do a job, waking it if need be. Returns why that failed, if it did.
  std::optional<std::string> run(const slot_name& name, job work);
  /// Chains a committed item to its entity, without waking it.
  void index(journal_item& item);
  verdict apply(journal_item& item);
  /// Ends the actor as a fault would.
  void kill(const slot_name& name);
  /// Ends every actor. Nothing may be run afterwards.
  void end_all();

  /// The slots of a shard that have unsaved items. Each must then be passed to `save`.
  std::vector<slot*> take_dirty(shard_id shard);
  void save(slot& dirty);

  void fire_timers();
  /// Does a bounded amount of work. Returns whether there is more.
  bool put_idle_to_sleep();
  instant next_timer() const { return timers_.empty() ? never : timers_.begin()->first; }

  std::size_t awake() const { return awake_; }
  std::size_t memory() const { return memory_; }
  /// Items that entities have asked to store, and that are not yet applied.
  std::size_t storing() const { return storing_; }

private:
  friend class hosting;

  struct queued {
    slot* held;
    instant since;
  };

  slot& slot_for(const slot_name& name);
  std::optional<std::string> perform(slot& target, job work);
  std::optional<std::string> wake(slot& target);
  void recover(slot& target, entity& logic, context& host);
  void write_snapshot(slot& target);
  void park(slot& damaged);
  void sleep(slot& target);
  void chain(slot& target, journal_item& item);
  /// Both end a use of the slot, which may be gone afterwards.
  void note_use(slot& target);
  void settle(slot& target);
  void set_timer(slot& target, instant time);

  const surroundings& node_;
  shard_range range_;
  seat& seat_;
  shelf& shelf_;
  task_poster post_;
  std::shared_ptr<const definitions> defs_;
  instant now_;

  std::vector<slot_set> slots_;
  std::vector<std::vector<slot*>> dirty_;
  std::deque<queued> awake_queue_;
  std::set<std::pair<instant, slot*>> timers_;
  std::size_t awake_ = 0;
  std::size_t memory_ = 0;
  std::size_t storing_ = 0;
  bool has_parked_ = false;
};

} // namespace troupe
