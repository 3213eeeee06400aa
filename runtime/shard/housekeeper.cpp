#include "runtime/shard/housekeeper.hpp"

#include "schemas/limits.hpp"

namespace troupe {
namespace {

/// A checkpoint at full speed would take the processor and the disk from callers. So it is spread over this long, or
/// over the writes that fill the journal's tail, if those come sooner.
constexpr duration longest_checkpoint = 15s;
constexpr duration rest = 4ms;
constexpr int usual_saves = 16;
constexpr int saves_when_far_behind = 128;
constexpr std::size_t write_bytes = 128 * kib;

} // namespace

void housekeeper::begin_checkpoint(task then) {
  on_saved_ = std::move(then);
  next_shard_ = actors_.shards().first;
  began_ = read_steady_clock();
}

float housekeeper::lag(instant now) const {
  const float unsaved = static_cast<float>(saving_.size()) / static_cast<float>(shard_saves_ + 1);
  const float done = (static_cast<float>(next_shard_ - actors_.shards().first) - unsaved) /
                     static_cast<float>(actors_.shards().size());
  const float elapsed = std::chrono::duration<float>{now - began_} / longest_checkpoint;
  return std::max(node_.checkpoint_due.load(std::memory_order_relaxed), elapsed) - done;
}

bool housekeeper::step(instant now) {
  if (shelf_.is_full() || (on_saved_ && shelf_.unwritten_bytes() >= write_bytes))
    shelf_.flush();
  const float behind = on_saved_ ? lag(now) : 0;
  if (!on_saved_ || (behind <= 0 && now < rested_at_))
    return false;
  rested_at_ = now + rest;
  for (int left = behind > 0.02F ? saves_when_far_behind : usual_saves; on_saved_;) {
    if (shelf_.is_full()) {
      shelf_.flush();
      return !shelf_.is_full() && lag(now) > 0;
    }
    if (left == 0)
      return lag(now) > 0;
    if (!saving_.empty()) {
      if (saving_.size() % 8 == 0)
        roster::prefetch(std::span{saving_}.last(8));
      actors_.save(*saving_.back());
      saving_.pop_back();
      --left;
    } else if (next_shard_ < actors_.shards().end) {
      saving_ = actors_.take_dirty(shard_at(next_shard_++));
      shard_saves_ = saving_.size();
    } else {
      shelf_.when_written(std::exchange(on_saved_, nullptr));
    }
  }
  return false;
}

} // namespace troupe
