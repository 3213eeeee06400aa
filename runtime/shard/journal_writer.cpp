#include "runtime/shard/journal_writer.hpp"

#include "runtime/net/batch_scope.hpp"

namespace troupe {

void journal_writer::replay_and_start() {
  journal_.recover(
      [&](std::string stored) { with_replicator_([&](replicator& logs) { logs.replay(std::move(stored)); }); });
  thread_ = std::thread{[this] { run(); }};
}

void journal_writer::wake() {
  batch_scope::defer([this] {
    std::unique_lock lock{mutex_};
    has_work_ = true;
    lock.unlock();
    changed_.notify_one();
  });
}

void journal_writer::trim_before(record_number kept) {
  const std::lock_guard lock{mutex_};
  kept_ = kept;
  changed_.notify_one();
}

void journal_writer::stop() {
  std::unique_lock lock{mutex_};
  stopping_ = true;
  changed_.notify_one();
  lock.unlock();
  if (thread_.joinable())
    thread_.join();
}

bool journal_writer::append() {
  std::vector<std::shared_ptr<commit>> group;
  with_replicator_([&](replicator& logs) { group = logs.take_unwritten(); });
  if (group.empty())
    return true;
  std::vector<std::string_view> records;
  for (const auto& each : group) {
    records.push_back(each->record().bytes());
    each->number = journal_.last() + records.size();
  }
  const std::optional<error> failure = journal_.append(records);
  with_replicator_([&](replicator& logs) { failure ? logs.on_write_failed(*failure) : logs.on_written(); });
  return !failure;
}

void journal_writer::run() {
  pthread_setname_np(pthread_self(), "journal");
  for (duration pause = 0ms;;) {
    std::unique_lock lock{mutex_};
    changed_.wait_for(lock, pause, [&] { return has_work_ || kept_ || stopping_; });
    has_work_ = false;
    const auto kept = std::exchange(kept_, std::nullopt);
    const bool is_last = stopping_;
    lock.unlock();
    const bool is_written = append();
    // If the marker cannot be written, the snapshots are still good, and a later checkpoint moves it.
    if (kept)
      journal_.trim(record_number{static_cast<std::uint64_t>(*kept) - 1});
    const bool has_more = journal_.reclaim();
    if (is_last && !has_more)
      return;
    pause = has_more ? 0ms : is_written ? 1s : 100ms;
  }
}

} // namespace troupe
