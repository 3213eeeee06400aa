#pragma once

#include "runtime/store/database.hpp"

#include <absl/container/btree_map.h>

#include <condition_variable>
#include <functional>
#include <thread>

namespace troupe {

/// Values by key, written together. An empty value deletes its key.
using snapshot_batch = absl::btree_map<std::string, std::string>;

void put_batch(database::changes& out, const snapshot_batch& batch);

/// Writes snapshots on a thread of its own. A batch is tried until it is written.
class snapshot_writer {
public:
  explicit snapshot_writer(database& store);
  /// Gives up on what is not written. The journal still has it.
  ~snapshot_writer();

  /// `then` runs on the writer's thread once the batch is synced.
  void submit(std::shared_ptr<const snapshot_batch> batch, std::function<void()> then);

private:
  struct job {
    std::shared_ptr<const snapshot_batch> batch;
    std::function<void()> then;
  };

  void run();

  database& store_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<job> queue_;
  bool stopping_ = false;
  std::thread thread_;
};

} // namespace troupe
