#pragma once

#include "runtime/cluster/identity.hpp"
#include "runtime/cluster/steward.hpp"

#include <absl/functional/any_invocable.h>

namespace troupe {

/// A node's part in what the cluster agrees on: founding and joining, the raft log, and leases.
/// It does no I/O of its own, and is for one thread.
class control {
public:
  enum class ending : std::uint8_t {
    removed,   ///< By `cluster.remove`.
    outdated,  ///< The folder is behind what the cluster remembers of it, or has been replaced.
    incapable, ///< The node cannot use the cluster's definitions.
    ahead,     ///< The cluster was recovered from a node that knew less than this one.
    recovered, ///< The cluster has started a new log, which the node must start again to follow.
  };

  class world {
  public:
    virtual ~world() = default;

    /// On a clock that runs on while the machine sleeps.
    virtual instant now() = 0;
    virtual std::uint64_t random() = 0;
    /// The message may be lost, late or repeated.
    virtual void send(const std::string& name, std::string message) = 0;
    /// Returns whether the changes are synced.
    virtual bool store(const stored_values& changes) = 0;
    /// Starts once this start of the node is recorded. A lease that follows rests on this state.
    virtual void publish(const std::shared_ptr<const cluster_state>& state) = 0;
    virtual void set_lease(instant end) = 0;
    /// Nothing more comes of this control.
    virtual void end(ending why) = 0;
  };

  struct settings {
    node_description self;
    std::vector<node_description> founders; ///< Itself too.
    std::size_t copies;
    duration replace_after;
    std::size_t new_copies = 0;     ///< If not 0, what the cluster's `copies` becomes.
    cluster_state first_state = {}; ///< If it founds the cluster. It has the catalog, and no members.
    bool accepts_loss = false;      ///< Of shards that no survivor has.
    std::size_t longest_log = 256;
    std::vector<std::string> survivors = {}; ///< If not empty, the cluster goes on with these alone.
  };

  /// Gives an operation for the state, or nothing if there is none to make. It may throw a refusal.
  using planner = std::function<std::string(const cluster_state&)>;
  using completion = absl::AnyInvocable<void(const std::optional<error>&)>;

  /// What the control of `self` would have stored, had it founded a cluster of one with that state.
  static stored_values found_alone(cluster_state first, const node_description& self, std::uint64_t id_seed,
                                   std::uint64_t cluster_seed);

  /// Throws a refusal.
  control(world& outside, settings given, stored_values stored);

  void tick();
  void receive(const std::string& from, value message);
  /// Tries once, and says nothing of the outcome.
  void propose(const std::string& operation);
  /// Plans again until an operation takes effect, and answers once every member that is up has applied it.
  void request(planner plan, completion done);
  void set_flag(member_flag which, bool on) { own_flags_[which] = on; }
  /// Ends it, because its folder was `removed` from the cluster, or else is out of date.
  void disown(bool removed);
  /// Syncs what the calls above have changed, and only then lets anyone know of it.
  void flush();

  const identity& self() const { return identity_; }
  /// Null until it has been sent one. It may be old.
  const std::shared_ptr<const cluster_state>& state() const { return state_; }
  node_id leader() const { return raft_ ? raft_->leader() : node_id{}; }
  const node_list& voters() const { return watch_.voters(); }
  /// The founders that it has not heard from, while there is no cluster yet.
  std::vector<std::string> missing_founders() const;

private:
  enum class verb : std::uint8_t { beat, answer, raft, propose, relay, disown };

  struct pending {
    planner plan;
    completion done;
    instant deadline;
    std::string operation = {};
    instant sent = instant::min();
    bool may_commit = false;
    std::optional<std::uint64_t> applied_at = {};
  };
  struct greeting {
    identity sender;
    instant heard;
  };

  /// Makes a state that has its members the first of a log, and gives them the shards.
  static void lay_out(cluster_state& first);

  const cluster_state& known_state() const;
  void remember_identity();
  void start_raft();
  void restart_log(const cluster_state* first);
  void note_own_record();
  bool has_all_survivors() const;
  void found_if_due();
  void recover();
  void adopt(const identity& peer);
  bool admits(const std::string& from, const identity& sender);
  void handle(const identity& sender, verb action, value body);
  void post(const std::string& name, verb action, std::string_view body);
  void post_or_relay(node_id to, verb action, std::string_view body);
  void forward(std::uint64_t request_id, const std::string& operation);
  void keep_membership();
  void lead();
  void drive_requests();
  bool advance(std::uint64_t request_id, pending& asked);
  void apply_decisions();
  void send_heartbeats();

  world& world_;
  settings settings_;
  stored_values stored_; ///< What raft starts from, until it has.
  stored_values writes_;
  identity identity_;
  identity stored_identity_;
  watch watch_;
  steward steward_;
  std::optional<consensus> raft_;
  std::shared_ptr<const cluster_state> state_;
  std::shared_ptr<const cluster_state> published_;
  std::map<std::string, greeting> greetings_;
  std::vector<std::pair<std::string, std::string>> outbox_;
  std::map<std::uint64_t, pending> requests_; ///< In order of arrival.
  std::uint64_t last_request_;
  std::map<std::uint64_t, instant> proposed_; ///< By the operation's hash.
  std::map<member_flag, bool> own_flags_;
  instant next_beat_ = instant::min();
  instant store_retry_ = instant::min();
  instant failing_since_ = never;
  bool disowned_ = false;
};

} // namespace troupe
