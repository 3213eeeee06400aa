#pragma once

#include "schemas/cluster_state.hpp"

struct raft;
struct raft_event;
struct raft_message;
struct raft_update;

namespace troupe {

/// Values by key. Among changes, an empty value deletes its key.
using stored_values = std::map<std::string, std::string>;

/// The raft library, with no I/O: messages and the time go in. What it has put in `writes` must be
/// synced before anything in `outbox` is sent, or anything that it has committed is acted on.
class consensus {
public:
  struct server {
    bool operator==(const server&) const = default;

    node_id id;
    bool votes;
  };
  /// A log entry, or else a whole state that replaces all before it.
  struct decision {
    std::uint64_t index;
    std::string bytes;
    bool is_state = false;
  };

  /// Replaces any log in `stored` with one that starts at `state`, and in which `self` alone votes.
  static void found(stored_values& stored, node_id self, const cluster_state& state);
  /// Marks every key of the log in `stored` as deleted.
  static void forget(stored_values& stored);
  /// The state and every later entry in `stored`, committed or not.
  static std::vector<decision> read_all(const stored_values& stored);

  consensus(node_id self, const stored_values& stored, instant now, unsigned seed);
  consensus(const consensus&) = delete;
  consensus& operator=(const consensus&) = delete;
  ~consensus();

  void tick(instant now);
  void receive(node_id from, value message, instant now);
  /// Both do nothing unless it leads. A new set of servers may differ from the last in one only.
  void submit(std::string_view command);
  void reconfigure(const std::vector<server>& wanted);
  /// Has another voter lead.
  void hand_over(node_id to);
  /// Drops the log up to the last decision, whose outcome is `state`.
  void compact(std::string state);

  /// Adds to `changes` the deletion of all that it has stored.
  void erase_all(stored_values& changes);

  node_id leader() const;
  std::vector<server> servers() const;
  /// The index of the entry that holds `servers`.
  std::uint64_t servers_index() const;
  /// Whether it leads, has committed in its own term, and has no change of servers under way.
  bool is_steady_leader() const;
  std::uint64_t last_index() const { return log_.empty() ? snapshot_.index : log_.rbegin()->first; }
  /// Whether a server keeps saying that it lacks entries which it has confirmed.
  bool has_forgotten(node_id peer) const { return denials_.contains(peer) && denials_.at(peer).count >= 30; }
  std::size_t log_size() const { return log_.size(); }

  stored_values writes;
  std::vector<std::pair<node_id, std::string>> outbox;
  std::vector<decision> decided;

private:
  struct entry {
    std::uint64_t term;
    int type;
    std::string bytes;
  };
  struct snapshot {
    std::uint64_t index = 0;
    std::uint64_t term = 0;
    std::uint64_t servers_index = 0;
    std::string servers = {};
    std::string state = {};
  };

  static snapshot read_snapshot(value packed);
  static std::string pack_snapshot(const snapshot& taken);
  void step(raft_event& event);
  void store_entries(const raft_update& update);
  void append(int type, std::string_view bytes);
  void install(snapshot sent);
  void take_committed();
  void erase_entries(std::uint64_t first, std::uint64_t end);

  // In consensus_messages.cpp.
  void queue(const raft_message& message);
  void receive_vote_request(raft_message& message);
  void receive_entries(raft_message& message, value fields);
  void receive_snapshot(raft_message& message, value fields);
  void step_message(raft_message& message);

  node_id self_;
  std::unique_ptr<raft> raft_;
  instant now_;
  instant last_led_ = instant::min();
  std::map<std::uint64_t, entry> log_;
  /// In a row, and spaced out, since a burst of late messages proves nothing.
  struct denials {
    int count = 0;
    instant last = instant::min();
  };
  std::map<node_id, denials> denials_;
  snapshot snapshot_;
  snapshot applied_; ///< Without its state.
};

} // namespace troupe
