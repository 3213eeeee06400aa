#pragma once

#include "runtime/cluster/router.hpp"
#include "runtime/observe/warnings.hpp"

#include <absl/container/flat_hash_set.h>

#include <deque>

namespace troupe {

/// Pieces on their way to other entities' journals. What came for one since its last write travels as
/// one batch, which is sent until it is stored. Safe from any thread.
class outbox {
public:
  outbox(router& requests, warnings& problems) : requests_{requests}, problems_{problems} {}

  /// A piece with a `receipt` does not wait for `flush`. Once it is stored, that is journalled for `from`.
  void add(address to, std::string_view piece, std::string_view receipt = {}, const address& from = {});
  void flush();
  bool is_empty() const { return bytes_ == 0; }

private:
  struct item {
    std::string pieces;
    write_batch receipts;
    std::vector<std::uint64_t> marks; ///< Its own among `queued_`.
  };
  struct queue {
    std::deque<item> items;
    bool is_being_sent = false;
    bool is_urgent = false;
  };

  void send_next(const address& to);
  void take_outcome(const address& to, std::vector<item> sent, bool is_stored);

  router& requests_;
  warnings& problems_;
  std::atomic<std::size_t> bytes_ = 0; ///< Not yet stored.
  std::mutex mutex_;                   ///< Guards what follows.
  std::map<address, queue> queues_;
  absl::flat_hash_set<std::uint64_t> queued_; ///< A hash of each piece with a receipt, so that it waits here once.
  write_batch receipts_;
};

} // namespace troupe
