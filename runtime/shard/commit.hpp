#pragma once

#include "actors/entity.hpp"

namespace troupe {

constexpr std::string_view stored_but_not_taken = "it is stored, but an actor could not take it; see cluster.status";

/// A journal record in memory, and whoever waits for its items to be applied.
class commit {
public:
  commit(const write_batch& batch, absl::FunctionRef<run_head(shard_id)> head_for, front::written then);
  /// Nobody waits for it.
  explicit commit(std::string stored) : record_{std::move(stored)} {}

  journal_record& record() { return record_; }
  std::size_t memory() const { return sizeof *this + record_.memory(); }
  bool is_awaited() const { return awaited_; }

  /// The rest are safe from any thread. The first of `finish` and `fail` to answer is the one that counts.
  void judge(std::size_t item, verdict outcome);
  /// Counts judged items down, and answers at zero. Returns whether it did.
  bool finish(std::size_t items);
  void fail(error reason);

  /// For the replicator: the last checkpoint that it is kept in memory for.
  std::uint64_t held_for_round = 0;
  /// For the journal's writer.
  record_number number{};

private:
  std::vector<std::uint32_t> origins_;
  std::vector<verdict> verdicts_;
  std::atomic<std::size_t> unjudged_ = 0;
  std::atomic<bool> awaited_ = false;
  front::written then_;
  journal_record record_;
};

/// Some neighbouring items of a record.
struct segment {
  std::span<journal_item> items() const { return std::span{source->record().items()}.subspan(first, end - first); }

  std::shared_ptr<commit> source;
  std::uint32_t first;
  std::uint32_t end;
};

} // namespace troupe
