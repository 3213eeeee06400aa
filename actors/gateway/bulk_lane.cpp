#include "actors/gateway/bulk_lane.hpp"

#include <thread>

namespace troupe {
namespace {

constexpr std::size_t slice_items = 128;
constexpr std::size_t most_slices = 64;
/// Past either, callers are told `busy`.
constexpr std::size_t most_backlog = 16'000;
constexpr std::size_t most_bytes = 16 * mib;

} // namespace

error bulk_lane::overloaded() {
  return {error_code::busy, "events are coming faster than the node stores them, and only core actions go ahead"};
}

bool bulk_lane::is_full() const { return backlog_ >= most_backlog || bytes_ >= most_bytes; }

std::size_t bulk_lane::most_under_way() const {
  // One slice at a time leaves two cores half idle, which is what keeps the rest quick. A slow commit is mostly
  // spent waiting, so more can overlap.
  static const std::size_t core_pairs = std::max(std::thread::hardware_concurrency() / 2, 1U);
  return slice_items *
         std::min(core_pairs * std::max<std::size_t>(static_cast<std::size_t>(quickest_ / 1ms), 1), most_slices);
}

void bulk_lane::write(front& node, write_batch batch, front::written then) {
  backlog_ += batch.count();
  bytes_ += batch.size();
  auto added = std::make_shared<job>(std::move(batch), std::move(then));
  added->verdicts.resize(added->batch.count());
  {
    const std::lock_guard lock{mutex_};
    waiting_.push_back(std::move(added));
  }
  advance(node);
}

void bulk_lane::advance(front& node, bool is_last) {
  std::unique_lock lock{mutex_};
  // One thread at a time, so that the slices keep their order.
  if (std::exchange(is_advancing_, true))
    return;
  // The last of the journal's room is for core actions and terminals.
  while (!waiting_.empty() && (is_last || (under_way_ < most_under_way() && !node.is_crowded()))) {
    const std::shared_ptr<job> whole = waiting_.front();
    const std::size_t first = whole->sent;
    const std::size_t count = std::min(slice_items, whole->batch.count() - first);
    under_way_ += count;
    if (whole->sent += count; whole->sent == whole->batch.count())
      waiting_.pop_front();
    const std::optional<error> failure = whole->failure.whole();
    lock.unlock();
    auto then = [this, &node, whole, first, count,
                 began = node.now().steady](const result<std::vector<verdict>>& outcome) {
      if (outcome)
        note_time(node.now().steady - began);
      take_outcome(node, *whole, first, count, outcome);
    };
    write_batch slice;
    for (std::size_t index = first; index < first + count; ++index)
      slice.add_from(whole->batch, index);
    failure ? then(*failure) : node.write(std::move(slice), then);
    lock.lock();
  }
  is_advancing_ = false;
}

void bulk_lane::note_time(instant::duration taken) {
  constexpr std::size_t slices_a_round = 500;
  const std::lock_guard lock{mutex_};
  quickest_ = std::min(quickest_, taken);
  quickest_lately_ = std::min(quickest_lately_, taken);
  if (++timed_ % slices_a_round == 0)
    quickest_ = std::exchange(quickest_lately_, instant::duration::max());
}

void bulk_lane::take_outcome(front& node, job& whole, std::size_t first, std::size_t count,
                             const result<std::vector<verdict>>& outcome) {
  std::unique_lock lock{mutex_};
  under_way_ -= count;
  backlog_ -= count;
  whole.failure.add(outcome);
  if (outcome)
    std::ranges::copy(*outcome, &whole.verdicts[first]);
  whole.answered += count;
  const bool is_done = whole.answered == whole.batch.count();
  lock.unlock();
  advance(node);
  if (!is_done)
    return;
  bytes_ -= whole.batch.size();
  const std::optional<error> failure = whole.failure.whole();
  failure ? whole.then(*failure) : whole.then(std::move(whole.verdicts));
}

} // namespace troupe
