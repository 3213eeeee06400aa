#include "runtime/shard/committer.hpp"

#include "runtime/net/batch_scope.hpp"
#include "schemas/limits.hpp"

#include <algorithm>

namespace troupe {
namespace {

constexpr std::size_t queue_limit = 256 * mib;
/// Both keep a small write from waiting long behind large ones.
constexpr std::size_t group_bytes = mib;
constexpr std::size_t most_unapplied = 16'384;
/// Under a light load, snapshots are this far behind at most.
constexpr duration round_every = 10s;

instant steady_now() { return std::chrono::steady_clock::now(); }

} // namespace

commit::commit(const write_batch& batch, shard_stamps& heads, front::written then)
    : verdicts_(batch.count()), unjudged_{batch.count()}, then_{std::move(then)}, record_{batch, heads, origins_} {}

bool commit::finish(std::size_t items) {
  if (unjudged_.fetch_sub(items) > items)
    return false;
  origins_ = std::vector<std::uint32_t>{};
  front::written then = std::exchange(then_, nullptr);
  if (std::find(verdicts_.begin(), verdicts_.end(), verdict::failed) == verdicts_.end())
    then(std::move(verdicts_));
  else
    then(error{error_code::outcome_unknown, "it is stored, but an actor could not take it; see cluster.status"});
  return true;
}

committer::committer(database& store, const database& snapshots, outlet& supervisors, std::size_t tail_limit)
    : journal_{store}, snapshots_{snapshots}, supervisors_{supervisors}, tail_limit_{tail_limit},
      heads_{journal_.floor()}, next_round_{steady_now() + round_every} {}

void committer::start(absl::FunctionRef<void(journal_record&)> index) {
  journal_.recover([&](std::string stored) {
    commit& recovered = tail_.emplace_back(std::move(stored));
    tail_bytes_ += recovered.memory();
    for (const journal_item& item : recovered.record().items())
      heads_[index_of(item.shard())] = item.place;
    index(recovered.record());
  });
  thread_ = std::thread{[this] { run(); }};
}

void committer::stop() {
  std::unique_lock lock{mutex_};
  stopping_ = true;
  changed_.notify_one();
  lock.unlock();
  if (thread_.joinable())
    thread_.join();
  queue_.insert(queue_.end(), std::move_iterator{urgent_.begin()}, std::move_iterator{urgent_.end()});
  urgent_.clear();
  for (request& left : std::exchange(queue_, {}))
    left.then(error{error_code::unavailable, "the node is stopping"});
}

void committer::submit(write_batch batch, front::written then, bool is_urgent) {
  std::unique_lock lock{mutex_};
  if (stopping_ || (!is_urgent && queued_bytes_ > queue_limit)) {
    const error reason = stopping_ ? error{error_code::unavailable, "the node is stopping"}
                                   : error{error_code::busy, "writes are coming faster than the disk takes them"};
    lock.unlock();
    return then(reason);
  }
  const bool was_empty = is_urgent ? urgent_.empty() : queue_.empty();
  if (is_urgent) {
    urgent_.push_back({std::move(batch), std::move(then)});
  } else {
    queued_bytes_ += batch.size();
    queue_.push_back({std::move(batch), std::move(then)});
  }
  lock.unlock();
  if (was_empty)
    batch_scope::defer([this] { changed_.notify_one(); });
}

void committer::on_applied(std::size_t items) {
  const std::lock_guard lock{mutex_};
  if (std::exchange(unapplied_, unapplied_ - items) >= most_unapplied)
    changed_.notify_one();
}

void committer::on_checkpoint() {
  const std::lock_guard lock{mutex_};
  round_saved_ = true;
  changed_.notify_one();
}

void committer::drain(instant deadline) {
  std::unique_lock lock{mutex_};
  draining_ = true;
  changed_.notify_one();
  trimmed_.wait_until(lock, deadline, [&] { return tail_bytes_ == 0; });
}

bool committer::has_room() const { return unapplied_ < most_unapplied && tail_bytes_ < tail_limit_; }

bool committer::round_is_due(instant now) const {
  return !round_ && !tail_.empty() && (draining_ || tail_bytes_ >= tail_limit_ / 2 || now >= next_round_);
}

std::vector<committer::request> committer::take_group() {
  std::vector<request> group = std::exchange(urgent_, {});
  for (std::size_t bytes = 0; !queue_.empty() && has_room() && bytes < group_bytes; queue_.pop_front()) {
    bytes += queue_.front().batch.size();
    queued_bytes_ -= queue_.front().batch.size();
    group.push_back(std::move(queue_.front()));
  }
  for (const request& taken : group)
    unapplied_ += taken.batch.count();
  return group;
}

void committer::run() {
  pthread_setname_np(pthread_self(), "journal");
  for (bool reclaiming = true;; reclaiming = journal_.reclaim()) {
    std::unique_lock lock{mutex_};
    changed_.wait_for(lock, reclaiming ? 0ms : 250ms, [&] {
      return stopping_ || round_saved_ || !urgent_.empty() || (!queue_.empty() && has_room()) ||
             round_is_due(steady_now());
    });
    if (stopping_)
      return;
    std::vector<request> group = take_group();
    const bool is_saved = std::exchange(round_saved_, false);
    const bool is_due = round_is_due(steady_now());
    // Waiting for a trim is pointless while snapshots cannot be written.
    const auto trouble = tail_bytes_ >= tail_limit_ ? snapshots_.trouble() : std::nullopt;
    std::deque<request> refused = trouble ? std::exchange(queue_, {}) : std::deque<request>{};
    queued_bytes_ = trouble ? 0 : queued_bytes_;
    lock.unlock();

    for (request& each : refused)
      each.then(error{error_code::unavailable, trouble.value_or("")});
    if (!group.empty())
      write(std::move(group));
    if (is_saved)
      end_round();
    if (is_due) {
      round_ = round{tail_.size(), journal_.last(), heads_};
      supervisors_.checkpoint(journal_.floor());
    }
  }
}

void committer::write(std::vector<request> group) {
  const shard_stamps heads_before = heads_;
  const std::size_t first = tail_.size();
  std::vector<std::string_view> records;
  records.reserve(group.size());
  for (request& each : group)
    records.push_back(tail_.emplace_back(each.batch, heads_, std::move(each.then)).record().bytes());
  const std::optional<error> failure = journal_.append(records);

  const batch_scope scope;
  for (std::size_t index = first; index < tail_.size(); ++index) {
    commit& written = tail_[index];
    if (failure) {
      on_applied(written.record().items().size());
      written.fail(*failure);
    } else {
      tail_bytes_ += written.memory();
      supervisors_.deliver(written);
    }
  }
  if (!failure)
    return;
  heads_ = heads_before;
  while (tail_.size() > first)
    tail_.pop_back();
}

void committer::end_round() {
  if (!round_)
    return;
  // If the marker cannot be written, the snapshots are still good, and a later round moves it.
  journal_.trim(round_->through, round_->floor);
  for (std::size_t left = round_->records; left > 0; --left, tail_.pop_front())
    tail_bytes_ -= tail_.front().memory();
  round_.reset();
  next_round_ = steady_now() + round_every;
  const std::lock_guard lock{mutex_};
  trimmed_.notify_all();
}

} // namespace troupe
