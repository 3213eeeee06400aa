#pragma once

#include "runtime/cluster/links.hpp"
#include "runtime/cluster/outbox.hpp"
#include "runtime/cluster/outlinks.hpp"
#include "runtime/cluster/own_records.hpp"
#include "runtime/cluster/router.hpp"
#include "runtime/shard/shard_host.hpp"

namespace troupe {

/// What a node knows of its cluster at one moment.
struct cluster_view {
  std::shared_ptr<const cluster_state> state = std::make_shared<const cluster_state>(); ///< It may be old, or empty.
  catalog definitions = {};
  bool is_joined = false; ///< Its start is recorded, and it has applied its file.
  node_id leader = {};
  node_list voters = {};
  std::vector<std::string> missing_founders = {};
};

/// A node as a member of its cluster: its control, links, router and shards, joined up and given
/// real clocks, disks and sockets. Safe from any thread.
class running_member final : private control::world, private router::world {
public:
  struct options {
    recovery recovers;
    std::function<void(std::string_view question, reply done)> on_call;
    /// The node must be stopped. Called at most once, on a thread of the member's own.
    std::function<void(control::ending)> on_end;
  };
  /// Gives an operation, or nothing if there is none to make. It may throw a refusal.
  using planner = std::function<std::string(const cluster_view&)>;

  /// Throws a refusal, or `damage`.
  running_member(const cluster_file& file, const node_settings& self, const std::vector<kind>& kinds, network& net,
                 warnings& problems, options given);
  ~running_member() override { stop(); }

  /// Starts to take part. Throws a refusal.
  void start();
  /// Call often, from one thread.
  void tick();
  /// Gives its shards to the others, as far as they can take them.
  void hand_over();
  void stop();

  node_id id() const { return id_; }
  const std::string& name() const { return self_.name; }
  std::shared_ptr<const cluster_view> view() const;
  bool has_lease() const { return shards_.around().has_lease(); }
  bool can_reach(node_id peer) override;
  /// Answers once the change has reached every node that is up.
  void change(planner plan, control::completion done);

  router& requests() { return router_; }
  outbox& pieces() { return outbox_; }
  shard_host& shards() { return shards_; }
  data_folder& data() { return data_; }
  /// Not the one that fills copies, so that no backup makes a transfer start again.
  shipper& backups() { return backups_; }

private:
  enum class channel : std::uint8_t { replication, requests, relay };

  instant now() override { return read_boot_clock(); }
  std::uint64_t random() override;
  void send(const std::string& name, std::string message) override { links_.send_control(name, message); }
  bool store(const stored_values& changes) override { return records_.store(changes); }
  void publish(const std::shared_ptr<const cluster_state>& state) override;
  void set_lease(instant end) override;
  void end(control::ending why) override;

  void send(node_id to, std::string message) override { send_data(to, channel::requests, message); }
  void ask_here(address to, std::string message, reply done) override;
  void write_here(std::shared_ptr<const write_batch> batch, front::written then) override;
  void call_here(std::string_view question, reply done) override { options_.on_call(question, std::move(done)); }

  void on_control_thread(absl::AnyInvocable<void()> work);
  /// Hands the shards over while the disk is in trouble. With damaged snapshots it also drops them.
  void tend_storage();
  void tick_control();
  void apply_file();
  void update_view(absl::FunctionRef<void(cluster_view&)> edit);
  void follow_members(const cluster_state& before, const cluster_state& after);
  void send_data(node_id to, channel which, std::string_view message);
  void take_data(const std::string& sender, std::string_view messages);

  const cluster_file& file_;
  const node_settings& self_;
  warnings& problems_;
  options options_;
  data_folder data_;
  own_records records_;
  shipper backups_{data_.snapshots()};
  mutable std::mutex view_mutex_; ///< Guards the next two.
  std::shared_ptr<const cluster_view> view_ = std::make_shared<const cluster_view>();
  std::map<node_id, std::string> strangers_; ///< Senders that have joined in a state that this node has yet to see.
  std::atomic<bool> has_ended_ = false;
  bool is_applying_file_ = false;
  bool is_being_refilled_ = false;
  bool is_published_ = false;

  network control_thread_{1, "control", network::duty::sole};
  control control_;
  node_id id_;
  stage stage_{actor_threads()};
  router router_;
  outbox outbox_{router_, problems_};
  outlinks outlinks_;
  links links_;
  shard_host shards_;
};

} // namespace troupe
