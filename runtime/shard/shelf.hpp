#pragma once

#include "runtime/shard/surroundings.hpp"

namespace troupe {

/// Runs a task on a supervisor's thread. Safe from any thread.
using task = absl::AnyInvocable<void()>;
using task_poster = std::function<void(task)>;

/// One supervisor's view of the snapshots. What it has put can be read back at once, though it is
/// written later, one batch at a time.
class shelf {
public:
  shelf(const surroundings& node, task_poster post) : node_{node}, post_{std::move(post)} {}

  /// Throws `damage`.
  std::optional<std::string> get(const std::string& key) const;
  bool has_pending(const std::string& key) const { return pending(key) != nullptr; }
  /// All that is put between two calls of `flush` is written atomically. Empty content deletes.
  void put(std::string key, std::string content);
  /// Some may have been deleted since, or be there twice. Throws `damage`.
  std::vector<std::string> keys_with(const std::string& prefix) const;
  /// Deletes every key with the prefix. Throws `damage`.
  void erase_all(const std::string& prefix);
  /// Runs `then` once all that has been put so far is synced.
  void when_written(task then);
  /// Hands over what was put, unless the writer is still busy with the batch before.
  void flush();

  bool is_full() const;
  std::size_t unwritten_bytes() const { return filling_bytes_; }

private:
  const std::string* pending(const std::string& key) const;

  const surroundings& node_;
  task_poster post_;
  snapshot_batch filling_;
  std::size_t filling_bytes_ = 0;
  std::shared_ptr<const snapshot_batch> writing_;
  std::vector<task> await_filling_;
  std::vector<task> await_writing_;
};

} // namespace troupe
