#pragma once

#include "runtime/shard/supervisor.hpp"
#include "runtime/store/data_folder.hpp"
#include "schemas/cluster_file.hpp"

namespace troupe {

/// A node's shards: their supervisors, its journal and its snapshots. Safe from any thread.
class shard_host final : private committer::outlet {
public:
  /// Recovers the journal's tail. Resident actors start with the first `redefine`. Throws `damage`.
  shard_host(const cluster_file& settings, const std::vector<kind>& kinds, data_folder& data, network& net,
             warnings& problems, const std::shared_ptr<const definitions>& defs);
  ~shard_host() override;

  void ask(address to, std::string message, reply done);
  void write(write_batch batch, front::written then) { committer_.submit(std::move(batch), std::move(then), false); }
  /// Every message that is sent after this returns meets the new definitions.
  void redefine(const definitions& before, const std::shared_ptr<const definitions>& after);

  /// Lets resident actors finish, and saves everything. Each of the two gets `patience`.
  void wind_down(duration patience);
  /// No actor runs after this, and every open request has been answered.
  void stop();

  const surroundings& around() const { return around_; }
  supervisor& supervisor_of(std::string_view key) { return *supervisors_[index_for(shard_of(key))]; }
  const std::vector<std::unique_ptr<supervisor>>& supervisors() const { return supervisors_; }
  std::size_t tail_bytes() const { return committer_.tail_bytes(); }

private:
  void deliver(commit& done) override;
  void checkpoint(const shard_stamps& trimmed) override;
  std::size_t index_for(shard_id shard) const { return index_of(shard) * supervisors_.size() / shard_count; }
  /// Has each resident actor stop, and counts those that are not done.
  std::size_t stop_residents();

  surroundings around_;
  stage stage_;
  committer committer_;
  std::vector<std::unique_ptr<supervisor>> supervisors_;
  std::atomic<std::size_t> unsaved_supervisors_ = 0;
  snapshot_writer writer_;
};

} // namespace troupe
