#pragma once

#include "actors/stream/item_log.hpp"
#include "actors/stream/messages.hpp"
#include "actors/stream/range_set.hpp"

#include <absl/container/flat_hash_set.h>

namespace troupe {

/// How far some readers have got in a stream. What they have acknowledged is stored. What they have
/// only been given is not, so after a restart it comes again.
class consumer_group {
public:
  consumer_group(std::uint64_t generation, std::int64_t start) : generation_{generation} { done_.add(0, start); }
  static consumer_group read(value saved);
  std::string packed() const { return pack_list(generation_, raw{done_.packed()}, dropped_); }

  /// The first item that it has not acknowledged.
  std::int64_t position() const { return done_.next_gap(0); }
  /// Both ignore a receipt of another generation.
  void acknowledge(std::uint64_t generation, const range_set& items, std::int64_t end);
  void release(std::uint64_t generation, const range_set& items);
  /// The items before `first` are about to expire.
  void skip_to(context& host, item_log& log, std::int64_t first);

  /// The answer to a read. Nothing if it would have no item, unless `must_answer`. A user whose items
  /// are with one reader is passed over for the others.
  std::optional<std::string> take(context& host, item_log& log, const stream_read& asked, bool must_answer);
  /// Has overdue items come again. Returns when the next will be.
  instant expire(instant now);
  std::string describe(context& host, item_log& log, std::string_view name) const;

private:
  struct open_batch {
    range_set items;
    instant deadline;
    std::vector<std::uint64_t> users; ///< Hashes.
  };

  void close_if(absl::FunctionRef<bool(const open_batch&)> is_over);

  std::uint64_t generation_; ///< Changes with each seek.
  range_set done_;
  std::int64_t dropped_ = 0;
  std::int64_t fruitless_before_ = 0; ///< A read that ends by here finds nothing until a batch is closed.
  std::vector<open_batch> open_;
  absl::flat_hash_set<std::uint64_t> busy_users_;
};

} // namespace troupe
