#pragma once

#include "tests/simulation/process.hpp"

namespace troupe::simulation {

/// The real replicator and terminal of one process, over a simulated disk and simulated supervisors.
class simulated_shards final : private replicator::world {
public:
  simulated_shards(universe& all, machine& home, airline& host);
  ~simulated_shards() override;

  replicator& logs() { return logs_; }
  const entity_table& entities() const { return entities_; }
  bool has_trouble() const { return has_trouble_; }
  void tick();
  void ask(const address& to, const std::string& message, reply& done);

private:
  class terminal_host;

  instant now() override { return self_.now(); }
  void send(node_id to, std::string message) override { self_.send_replication(to, message); }
  bool can_reach(node_id peer) override { return self_.can_reach(peer); }
  void propose(std::string operation) override;
  void wake_writer() override;
  void trim_before(const std::shared_ptr<commit>& summary) override;
  void deliver(std::span<const segment> settled) override;
  void checkpoint(const shard_stamps& trimmed) override;
  void open(shard_id shard, epoch era) override;
  void leave(shard_id shard, duration grace) override;
  void close(shard_id shard) override;
  void export_some(shard_id shard, std::uint64_t transfer, position since, std::string cursor) override;
  void install(shard_id shard, std::uint64_t transfer, std::string entities) override;
  void discard(shard_id shard) override;
  void found_outdated() override { report("a copy had committed more than its owner"); }

  /// As a supervisor would: a little later, and in order.
  void in_order(std::function<void()> work);
  void write_journal();
  verdict apply(const journal_item& item);
  bool serves(shard_id shard);

  universe& all_;
  machine& home_;
  process& self_;
  airline& host_;
  entity_table entities_;
  std::deque<std::function<void()>> lane_;
  std::array<epoch, shards> gates_{};
  std::array<epoch, shards> open_in_{};
  bool is_writing_ = false;
  bool has_trouble_ = false;
  replicator logs_;
  std::unique_ptr<terminal_host> terminal_;
};

} // namespace troupe::simulation
