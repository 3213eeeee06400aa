#pragma once

#include "runtime/cluster/control.hpp"
#include "runtime/cluster/router.hpp"
#include "runtime/shard/replicator.hpp"
#include "tests/simulation/airline.hpp"

namespace troupe::simulation {

class simulated_shards;

/// One run of a node: the real control and router, with a simulated clock and links round them.
class process final : public std::enable_shared_from_this<process>, private control::world, private router::world {
public:
  static void start(universe& all, machine& home, airline& host);
  /// Whatever was not synced is lost.
  static void crash(universe& all, machine& home);

  process(universe& all, machine& home, airline& host);
  ~process() override;

  /// Runs `action` after the delay, or after a pause, unless the process has ended.
  void later(duration delay, std::function<void()> action);
  instant now() override;
  std::uint64_t random() override;
  bool can_reach(node_id peer) override;
  bool has_lease() { return now() < lease_end_; }
  void send_replication(node_id to, const std::string& message);

  control& agreement() { return control_; }
  router& requests() { return router_; }
  simulated_shards& shards() { return *shards_; }
  const std::shared_ptr<const cluster_state>& published() const { return published_; }

private:
  struct waiting_ask {
    address to;
    std::string message;
    reply done;
  };

  void send(const std::string& name, std::string message) override;
  bool store(const stored_values& changes) override;
  void publish(const std::shared_ptr<const cluster_state>& state) override;
  void set_lease(instant end) override { lease_end_ = end; }
  void end(control::ending why) override;

  void send(node_id to, std::string message) override;
  void ask_here(address to, std::string message, reply done) override;
  void write_here(std::shared_ptr<const write_batch> batch, front::written then) override;
  void call_here(std::string_view /*question*/, reply /*done*/) override {}

  /// Null if the message would not arrive.
  process* reachable(std::string_view name);
  void send_unreliably(std::string_view name, const std::function<void(process&)>& deliver);
  void lose_link(node_id peer);
  void tick();

  universe& all_;
  machine& home_;
  airline& host_;
  instant lease_end_ = instant::min();
  std::shared_ptr<const cluster_state> published_;
  control control_;
  router router_;
  std::unique_ptr<simulated_shards> shards_;
  std::deque<waiting_ask> asks_;
  std::map<std::uint64_t, std::function<void()>> actions_; ///< Here, so that what they hold ends with the process.
  std::uint64_t last_action_ = 0;
};

} // namespace troupe::simulation
