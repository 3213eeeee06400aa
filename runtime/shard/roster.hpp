#pragma once

#include "runtime/shard/cut.hpp"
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
  const std::shared_ptr<const definitions>& shared_defs() const { return defs_; }
  shard_range shards() const { return range_; }
  const slot_set& slots_of(shard_id shard) const { return slots_[index_of(shard) - range_.first]; }
  slot* find(const slot_name& name) const;

  /// A shard that is not open only has its items indexed and saved, as a copy needs.
  void open(shard_id shard, epoch era);
  void leave(shard_id shard, duration grace);
  void close(shard_id shard);
  /// Forgets everything of a shard that is closed.
  void discard(shard_id shard);
  /// Whether its actors may answer and act at this moment.
  bool serves(shard_id shard) const;
  bool serves_any() const;
  /// As `serves`, as of the start of the step.
  bool is_active(shard_id shard) const { return leased_ && tenancies_[index_of(shard) - range_.first].era != epoch{}; }
  /// Ends resident actors when the lease does, starts those that are due, and reports shards that have been left.
  void follow_tenure();

  /// How many entities can be fetched at once.
  static constexpr std::size_t lookahead = 16;
  /// Has the processor fetch those that will be run next. Most are not in its cache, and it can wait for many at once.
  void prefetch(std::span<const slot_guess> next) const;
  static void prefetch(std::span<slot* const> next);
  /// Has an entity do a job, waking it if need be. Returns why that failed, if it did.
  std::optional<std::string> run(const slot_name& name, job work);
  /// In a shard that is not open, it only chains the item to its entity.
  verdict apply(journal_item& item);
  /// Ends the actor as a fault would.
  void kill(const slot_name& name);
  /// Ends every actor. Nothing may be run afterwards.
  void end_all();

  /// The slots of a shard that have unsaved items. Each must then be passed to `save`.
  std::vector<slot*> take_dirty(shard_id shard);
  void save(slot& dirty);
  /// Saves what `take_dirty` would give, and leaves the list as it is.
  void save_shard(shard_id shard);
  /// Call when something else has written to the area of parked items.
  void expect_parked() { has_parked_ = true; }
  /// The same for heads that are filed under a trace.
  void expect_traced() { has_traced_ = true; }
  /// Takes at least one portion from the front, and as many as are quick to take.
  std::unique_ptr<cut> take_cut(kind_id of_kind, std::span<portion>& wanted) const;

  void fire_timers();
  /// Does a bounded amount of work. Returns whether there is more.
  bool put_idle_to_sleep();
  /// Whether that, or `follow_tenure`, should not be put off.
  bool needs_tending() const { return memory_ > room_for_actors() + node_.memory / 64 || has_changing_tenure_; }
  instant next_timer() const { return timers_.empty() ? never : timers_.begin()->first; }

  std::size_t awake() const { return awake_; }
  /// With the slots of those that sleep.
  std::size_t memory() const { return memory_ + slot_memory_; }
  /// Items that entities have asked to store, and that are not yet applied.
  std::size_t storing() const { return storing_; }

private:
  friend class hosting;

  struct queued {
    slot* held;
    instant since;
  };

  struct tenancy {
    epoch era{}; ///< 0 while it is closed.
    instant leave_by = never;
    instant move_by = never;               ///< Set first. `leave_by` follows once `awaited` is empty.
    std::vector<const slot*> awaited = {}; ///< Those that have been engaged since before that.
    bool has_left = false;
    bool needs_residents = false;
    std::size_t holding_up = 0; ///< Actors that cannot leave yet.
  };

  tenancy& tenancy_of(shard_id shard) { return tenancies_[index_of(shard) - range_.first]; }
  /// Slots cannot be put to sleep, so however many there are, they leave some.
  std::size_t room_for_actors() const { return node_.memory - std::min(slot_memory_, node_.memory / 4 * 3); }
  std::vector<slot*> slots_in(shard_id shard) const;
  void end_actor(slot& target);
  void start_residents();
  /// Sets the timers that its entities had on another node, or before a restart.
  void set_alarms(shard_id shard);
  void follow_move(shard_id shard);
  void set_engaged(slot& target, bool engaged);
  void set_holds_up(slot& target, bool holds_up);
  void store_unsaved(slot& dirty);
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
  std::vector<tenancy> tenancies_;
  bool leased_ = false;
  bool has_changing_tenure_ = false;
  std::deque<queued> awake_queue_;
  std::set<std::pair<instant, slot*>> timers_;
  instant last_alarm_;
  std::size_t awake_ = 0;
  std::size_t memory_ = 0;
  std::size_t slot_memory_ = 0;
  std::size_t storing_ = 0;
  bool has_parked_ = false;
  bool has_traced_ = false;
};

} // namespace troupe
