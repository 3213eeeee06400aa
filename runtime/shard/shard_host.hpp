#pragma once

#include "runtime/shard/journal_writer.hpp"
#include "runtime/shard/shipping.hpp"
#include "runtime/shard/supervisor.hpp"
#include "runtime/store/data_folder.hpp"
#include "schemas/cluster_file.hpp"

namespace troupe {

/// How many threads the actors should have.
std::size_t actor_threads();

/// A node's shards: their logs, their supervisors and their snapshots. Safe from any thread.
class shard_host final : private replicator::world {
public:
  /// What it needs of the rest of the cluster.
  struct neighbours {
    node_id self;
    std::function<void(node_id, std::string)> send;
    std::function<bool(node_id)> can_reach;
    std::function<void(std::string operation)> propose;
    std::function<void(address, std::string)> tell;
    std::function<void()> found_outdated;
    decltype(surroundings::emit) emit;
    decltype(surroundings::dial) dial;
  };

  /// Recovers the journal's tail. Nothing opens before the first `on_state`. Throws `damage`.
  shard_host(const cluster_file& settings, const std::vector<kind>& kinds, data_folder& data, stage& actors,
             warnings& problems, neighbours outside);
  ~shard_host() override;

  /// Every message that is sent after this returns meets the new definitions.
  void redefine(const definitions& before, const std::shared_ptr<const definitions>& after);
  void on_state(std::shared_ptr<const cluster_state> state);
  void set_lease(instant end) { around_.lease_end = end; }
  void receive(node_id from, value message);
  void tick();

  void ask(address to, std::string message, reply done);
  void write(std::shared_ptr<const write_batch> batch, front::written then);

  /// Lets resident actors finish.
  void wind_down(duration patience);
  void save_all(duration patience);
  /// No actor runs after this, and every open request has been answered.
  void stop();

  const surroundings& around() const { return around_; }
  supervisor& supervisor_of(shard_id shard) { return *supervisors_[index_for(shard)]; }
  const std::vector<std::unique_ptr<supervisor>>& supervisors() const { return supervisors_; }
  replicator::figures measure();
  bool is_nearly_crowded() const { return is_nearly_crowded_; }
  /// Why the disk is not taking writes, if it is not.
  std::optional<std::string> trouble() const;

private:
  instant now() override { return read_boot_clock(); }
  void send(node_id to, std::string message) override { outside_.send(to, std::move(message)); }
  bool can_reach(node_id peer) override { return outside_.can_reach(peer); }
  void propose(std::string operation) override { outside_.propose(std::move(operation)); }
  void wake_writer() override { journal_.wake(); }
  void trim_before(const std::shared_ptr<commit>& summary) override { journal_.trim_before(summary->number); }
  void deliver(std::span<const segment> settled) override;
  void checkpoint(const shard_stamps& trimmed) override;
  void open(shard_id shard, epoch era) override;
  void leave(shard_id shard, duration grace) override;
  void close(shard_id shard) override;
  void export_some(shard_id shard, std::uint64_t transfer, position since, std::string cursor) override;
  void install(shard_id shard, std::uint64_t transfer, std::string entities) override;
  void discard(shard_id shard) override;
  void found_outdated() override { outside_.found_outdated(); }

  void read_terms(shard_id shard, term_index::posting_visitor visit);
  void with_replicator(absl::FunctionRef<void(replicator&)> work);
  std::size_t index_for(shard_id shard) const { return index_of(shard) * supervisors_.size() / shard_count; }

  data_folder& data_;
  neighbours outside_;
  work_pool readers_{actor_threads()};
  term_index index_;
  surroundings around_;
  std::mutex mutex_; ///< Guards the replicator.
  replicator replicator_;
  journal_writer journal_;
  std::vector<std::unique_ptr<supervisor>> supervisors_;
  std::atomic<std::size_t> unsaved_supervisors_ = 0;
  std::atomic<bool> is_nearly_crowded_ = false;
  bool had_lease_ = false;
  shipper shipper_{data_.snapshots()};
  snapshot_writer snapshots_;
};

} // namespace troupe
