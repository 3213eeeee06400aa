#pragma once

#include "actors/entity.hpp"
#include "runtime/store/journal.hpp"

#include <condition_variable>
#include <deque>
#include <thread>

namespace troupe {

/// A record of the journal's tail, and whoever waits for it to be applied.
class commit {
public:
  commit(const write_batch& batch, shard_stamps& heads, front::written then);
  explicit commit(std::string recovered) : record_{std::move(recovered)} {}

  journal_record& record() { return record_; }
  std::size_t memory() const { return sizeof *this + record_.memory(); }
  void judge(std::size_t item, verdict outcome) { verdicts_[origins_[item]] = outcome; }
  /// Counts judged items down. The call that reaches zero answers, and returns true.
  bool finish(std::size_t items);
  void fail(const error& reason) { std::exchange(then_, nullptr)(reason); }

private:
  std::vector<std::uint32_t> origins_;
  std::vector<verdict> verdicts_;
  std::atomic<std::size_t> unjudged_ = 0;
  front::written then_;
  journal_record record_;
};

/// Appends batches to the journal, with one sync for all that came while the last was written. It
/// keeps the journal's tail in memory, and trims it once the supervisors have saved their actors.
class committer {
public:
  /// The supervisors. Both calls reach each of them in order.
  class outlet {
  public:
    virtual ~outlet() = default;
    /// The record stays valid until a later checkpoint has ended.
    virtual void deliver(commit& done) = 0;
    /// Asks for everything delivered so far to be saved, and `on_checkpoint` to be called then.
    virtual void checkpoint(const shard_stamps& trimmed) = 0;
  };

  committer(database& store, const database& snapshots, outlet& supervisors, std::size_t tail_limit);
  ~committer() { stop(); }

  /// Shows each record of the tail to `index`, and starts. Throws `damage`.
  void start(absl::FunctionRef<void(journal_record&)> index);
  /// Refuses what is still queued, and whatever comes later.
  void stop();

  /// The rest are safe from any thread. An urgent batch is small, and is never held back.
  void submit(write_batch batch, front::written then, bool is_urgent);
  void on_applied(std::size_t items);
  void on_checkpoint();
  /// Saves everything and trims the journal, or gives up at the deadline.
  void drain(instant deadline);
  std::size_t tail_bytes() const { return tail_bytes_; }

private:
  struct request {
    write_batch batch;
    front::written then;
  };
  struct round {
    std::size_t records;
    record_number through;
    shard_stamps floor;
  };

  void run();
  bool has_room() const;
  bool round_is_due(instant now) const;
  std::vector<request> take_group();
  void write(std::vector<request> group);
  void end_round();

  journal journal_;
  const database& snapshots_;
  outlet& supervisors_;
  std::size_t tail_limit_;
  shard_stamps heads_;
  std::deque<commit> tail_;
  std::atomic<std::size_t> tail_bytes_ = 0;
  std::optional<round> round_;
  instant next_round_;

  std::mutex mutex_; ///< Guards what follows.
  std::condition_variable changed_;
  std::condition_variable trimmed_;
  std::vector<request> urgent_;
  std::deque<request> queue_;
  std::size_t queued_bytes_ = 0;
  std::size_t unapplied_ = 0;
  bool round_saved_ = false;
  bool draining_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

} // namespace troupe
