#pragma once

#include "runtime/shard/shard_log.hpp"
#include "schemas/cluster_state.hpp"
#include "schemas/limits.hpp"
#include "schemas/timing.hpp"

#include <deque>

namespace troupe {

/// Keeps a node's shard logs in step with the other copies, as their owner or as a copy.
///
/// An item is committed once every in-sync copy has synced it. So each of them holds all that is
/// committed, and any can take over with its own log, which it has the others adopt before it
/// serves. It does no I/O of its own, and is for one thread at a time.
class replicator {
public:
  /// What supervisors are asked to do for one shard reaches them in order. None of these calls back.
  class world {
  public:
    virtual ~world() = default;

    virtual instant now() = 0;
    /// The message may be lost, late or repeated.
    virtual void send(node_id to, std::string message) = 0;
    virtual bool can_reach(node_id peer) = 0;
    virtual void propose(std::string operation) = 0;
    /// There is something for `take_unwritten`.
    virtual void wake_writer() = 0;
    /// Everything in the journal before `summary` may go.
    virtual void trim_before(const std::shared_ptr<commit>& summary) = 0;

    /// The items stay valid until a later checkpoint has ended.
    virtual void deliver(std::span<const segment> settled) = 0;
    /// Saves all that has been delivered, and leads to `on_checkpoint`.
    virtual void checkpoint(const shard_stamps& trimmed) = 0;
    virtual void open(shard_id shard, epoch era) = 0;
    /// Has resident actors finish, and leads to `on_left`.
    virtual void leave(shard_id shard, duration grace) = 0;
    /// From this call on, the shard answers nothing.
    virtual void close(shard_id shard) = 0;
    /// Packs some of the entities that changed after `since`, and leads to `on_exported`. An empty
    /// cursor starts with a snapshot of all that has been delivered.
    virtual void export_some(shard_id shard, std::uint64_t transfer, position since, std::string cursor) = 0;
    /// Syncs them, but for those of which it has a later state, and leads to `on_installed`.
    virtual void install(shard_id shard, std::uint64_t transfer, std::string entities) = 0;
    virtual void discard(shard_id shard) = 0;
    /// Another node has committed items that this one should have, and lacks.
    virtual void found_outdated() = 0;
  };

  struct settings {
    node_id self;
    std::size_t tail_bytes;
    std::uint64_t seed;
    std::size_t shards = shard_count; ///< The simulation has fewer, and shorter times, so that rare paths run.
    duration checkpoint_every = 10s;
    duration transfer_patience = 30s;
  };

  struct figures {
    bool has_state = false;
    std::size_t tail_bytes = 0;
    std::size_t lag = 0;      ///< Items that in-sync copies of its shards have not confirmed.
    std::size_t copying = 0;  ///< Copies of its shards that are being brought into sync.
    std::size_t leaving = 0;  ///< Shards that it is handing over.
    std::size_t held = 0;     ///< Shards that it has any of.
    std::size_t unopened = 0; ///< Shards that it owns and does not serve.
  };

  replicator(world& outside, settings given);

  /// Call for each stored record in order, before anything else.
  void replay(std::string stored);
  /// For a shard whose snapshots show that. Call it before `on_state`.
  void note_torn(shard_id id) { at(id).is_torn = true; }
  void on_state(std::shared_ptr<const cluster_state> state);
  void tick();
  void receive(node_id from, value message);

  /// All the shards must be open here, under `era` if that is given, which also puts it first in line.
  void write(std::shared_ptr<const write_batch> batch, front::written then, std::optional<epoch> era = {});
  /// Has every shard finish, as for a move. Nothing opens again.
  void wind_down();
  /// Starts a checkpoint now. The tail is empty once it has ended, unless more has been written.
  void hurry_checkpoint() { next_checkpoint_ = instant::min(); }
  /// Whether anything may soon wait for a checkpoint to end.
  bool is_nearly_crowded() const { return tail_bytes_ >= settings_.tail_bytes / 8 * 7; }
  /// How much of the checkpoint should be done by now, from 0 to 1, for it to end before the tail is full.
  float checkpoint_due() const;
  /// Answers every write that waits, and refuses all that follow.
  void stop();
  /// While the disk is in trouble, writes that would have to wait for it are refused with this.
  void set_trouble(std::optional<std::string> trouble) { trouble_ = std::move(trouble); }

  /// The records to append next. One of the two calls below must follow.
  std::vector<std::shared_ptr<commit>> take_unwritten();
  void on_written();
  void on_write_failed(const error& failure);

  /// A write has been answered, so there may be room for more.
  void on_answered();
  void on_checkpoint();
  void on_left(shard_id id, epoch era);
  /// An empty cursor ends the transfer.
  void on_exported(shard_id id, std::uint64_t transfer_id, std::string_view entities, std::string_view cursor,
                   bool ends_within_entity = false);
  void on_installed(shard_id id, std::uint64_t transfer_id);

  figures measure() const;

private:
  enum class verb : std::uint8_t { append, acknowledge, reject, entities, installed, crowded };

  /// A transfer of snapshots, as either end sees it.
  struct transfer {
    std::uint64_t id;
    stamp base; ///< Where the copy's log will start.
    position since;
    std::uint64_t step = 0;
    std::string cursor = {};
  };

  struct arrival {
    transfer sent;
    node_id from;
    epoch era;
    bool is_last;
    bool installing = true;
  };

  /// Another copy of a shard that this node owns.
  struct follower {
    enum class stage : std::uint8_t { streaming, needs_transfer, transferring };

    node_id id;
    position acknowledged; ///< Until it is `confirmed`, only where the stream starts.
    position sent;
    instant progressed;
    stage doing = stage::streaming;
    bool confirmed = false; ///< It has answered in this epoch.
    bool required = false;  ///< Nothing commits without it.
    position told_settled = {};
    position their_settled = {};
    instant last_sent = instant::min();
    instant last_rewound = instant::min();
    std::optional<transfer> moving = {};
  };

  struct ownership {
    enum class stage : std::uint8_t { aligning, open, leaving, left, closing };

    follower* find(node_id id);

    epoch era;
    instant since;
    position inherited; ///< The log's head when it took over. An earlier owner may have committed all of that.
    stage doing = stage::aligning;
    std::optional<position> synced = {}; ///< On this node, in this epoch.
    std::vector<follower> followers = {};
    std::optional<node_list> proposed = {}; ///< Until the shard's record changes.
    instant last_proposed = instant::min();
    bool follows_restart = false;
    node_id knows_more = {};
    bool stalled = false; ///< A write would wait for a copy that is not answering.
  };

  struct shard {
    shard_log log;
    std::unique_ptr<ownership> owned;
    std::optional<arrival> incoming;
    bool dropping = false;
    bool is_torn = false; ///< A transfer has stopped within an entity, so only a whole one makes it a copy again.
  };

  /// A record on its way to the disk, and what waits for that.
  struct unwritten {
    enum class purpose : std::uint8_t { own_write, promise, copy, drop, summary };

    std::shared_ptr<commit> source;
    purpose why;
    node_id sender = {};
    std::uint64_t layout = 0;
  };
  struct request {
    std::shared_ptr<const write_batch> batch;
    front::written then;
    std::optional<epoch> era;
    instant since;
  };
  struct in_flight {
    std::shared_ptr<commit> source;
    instant since;
  };

  // Common to both roles, in replicator.cpp.
  shard& at(shard_id id) { return shards_[index_of(id)]; }
  void post(node_id to, verb action, std::string_view body, std::uint64_t layout);
  void journal(unwritten record);
  void flush();
  void start_checkpoint();
  bool is_crowded() const { return tail_bytes_ >= settings_.tail_bytes; }

  // As an owner, in replicator_owner.cpp.
  /// Returns whether the write has been answered, and so no longer counts as in flight.
  bool count_off(const in_flight& write);
  void admit();
  std::optional<error> obstacle_to(const request& asked);
  void begin_write(request asked);
  void stream(shard_id id, follower& to);
  void take_acknowledgements(node_id from, value body, std::uint64_t layout);
  void take_rejections(node_id from, value body, std::uint64_t layout);
  void advance(shard_id id);
  void take_over(shard_id id, record_builder& promises, bool follows_restart);
  void give_up(shard_id id);
  void fail_unsettled(shard_id id, const error& reason);

  // Choosing and moving copies, in replicator_moves.cpp.
  void choose_followers(shard_id id, bool layout_changed, const node_list& restarted = {});
  void tend(shard_id id, collector& assignments);
  void tend_follower(shard_id id, follower& each);
  std::optional<node_list> plan_copies(shard_id id);
  std::optional<node_list> plan_handover(shard_id id);
  void restart(shard_id id, follower& each);
  void take_installed(node_id from, value body);

  // As a copy, in replicator_copy.cpp.
  bool heeds(shard_id id, epoch era);
  void take_append(node_id from, std::string_view bytes, std::uint64_t layout);
  void take_entities(node_id from, value body, std::uint64_t layout);
  void acknowledge(const unwritten& synced);
  void drop_what_is_not_needed();

  world& world_;
  settings settings_;
  std::shared_ptr<const cluster_state> state_;
  std::vector<shard> shards_;
  instant now_;

  std::deque<request> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::deque<in_flight> in_flight_;
  std::size_t bytes_in_flight_ = 0;
  std::size_t items_in_flight_ = 0;
  std::deque<unwritten> unwritten_;
  std::size_t being_written_ = 0;
  std::optional<std::string> trouble_;
  std::map<node_id, instant> crowded_until_;
  std::map<node_id, record_builder> outgoing_;
  std::vector<segment> settled_;
  std::vector<shard_id> opened_;

  std::vector<std::shared_ptr<commit>> delivered_; ///< Since the last checkpoint began.
  std::vector<std::shared_ptr<commit>> being_saved_;
  std::uint64_t round_ = 1;
  std::shared_ptr<commit> summary_;
  shard_stamps trimmed_{};
  std::size_t tail_bytes_ = 0;
  std::size_t summarised_bytes_ = 0;
  instant next_checkpoint_;

  std::uint64_t last_transfer_;
  std::size_t transfers_ = 0;
  std::uint64_t newest_layout_ = 0; ///< That any owner has shown.
  instant next_tending_ = instant::min();
  bool winding_down_ = false;
  bool stopped_ = false;
};

} // namespace troupe
