#pragma once

#include "runtime/shard/replicator.hpp"
#include "runtime/store/journal.hpp"

#include <condition_variable>
#include <thread>

namespace troupe {

/// Appends a replicator's records on a thread of its own, with one sync for all that came while
/// the last were written.
class journal_writer {
public:
  /// Runs something on the replicator, which it locks meanwhile.
  using access = std::function<void(absl::FunctionRef<void(replicator&)>)>;

  /// Both throw `damage`.
  journal_writer(database& store, access with_replicator)
      : journal_{store}, with_replicator_{std::move(with_replicator)} {}
  void replay_and_start();
  ~journal_writer() { stop(); }

  /// These are safe from any thread.
  void wake();
  void trim_before(record_number kept);
  /// Finishes any trim that is due.
  void stop();

private:
  void run();
  bool append();

  journal journal_;
  access with_replicator_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_work_ = false;
  std::optional<record_number> kept_;
  bool stopping_ = false;
  std::thread thread_;
};

} // namespace troupe
