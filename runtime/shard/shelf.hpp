#pragma once

#include "runtime/shard/surroundings.hpp"

#include <bitset>

namespace troupe {

/// Runs a task on a supervisor's thread. Safe from any thread.
using task = absl::AnyInvocable<void()>;
using task_poster = std::function<void(task)>;

/// Batches that the store may not have yet, the newer first. Either may be null.
using pending_batches = std::array<const snapshot_batch*, 2>;

/// Null if they have no such key.
const std::string* find_pending(pending_batches batches, const std::string& key);
void each_pending(pending_batches batches, const std::string& prefix,
                  absl::FunctionRef<void(const snapshot_batch::value_type&)> visit);
/// Some may have been deleted since, or be there twice. Throws `damage`.
std::vector<std::string> keys_in(const database::view& stored, pending_batches batches, const std::string& prefix);

/// One supervisor's view of the snapshots. What it has put can be read back at once, though it is
/// written later, one batch at a time.
class shelf {
public:
  shelf(const surroundings& node, task_poster post) : node_{node}, post_{std::move(post)} {}

  /// Throws `damage`.
  std::optional<std::string> get(const std::string& key) const;
  bool has_pending(const std::string& key) const { return find_pending(pending(), key) != nullptr; }
  /// All that is put between two calls of `flush` is written atomically. Empty content deletes.
  void put(std::string key, std::string content);
  std::vector<std::string> keys_with(const std::string& prefix) const {
    return keys_in(database::view{node_.snapshots}, pending(), prefix);
  }
  /// Copies what has been put for a shard's entities since the last batch was handed over.
  void copy_filling(shard_id shard, snapshot_batch& into) const;
  const std::shared_ptr<const snapshot_batch>& writing() const { return writing_; }
  /// Deletes every key with the prefix. Throws `damage`.
  void erase_all(const std::string& prefix);
  /// Runs `then` once all that has been put so far is synced.
  void when_written(task then);
  /// Hands over what was put, unless the writer is still busy with the batch before.
  void flush();

  bool is_full() const;
  std::size_t unwritten_bytes() const { return filling_bytes_; }

private:
  pending_batches pending() const { return {&filling_, writing_.get()}; }

  const surroundings& node_;
  task_poster post_;
  snapshot_batch filling_;
  std::size_t filling_bytes_ = 0;
  /// The shards that each batch has keys of. A checkpoint is at few at a time, so most reads need look in neither.
  std::bitset<shard_count> filling_shards_;
  std::bitset<shard_count> writing_shards_;
  std::shared_ptr<const snapshot_batch> writing_;
  std::vector<task> await_filling_;
  std::vector<task> await_writing_;
};

} // namespace troupe
