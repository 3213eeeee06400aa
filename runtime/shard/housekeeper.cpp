#include "runtime/shard/housekeeper.hpp"

#include "schemas/limits.hpp"

namespace troupe {
namespace {

constexpr int saves_a_step = 128;
/// A checkpoint at full speed takes the processor and the disk from callers.
constexpr int unhurried_saves_a_step = 32;
constexpr duration unhurried_rest = 2ms;
constexpr std::size_t unhurried_write_bytes = 128 * kib;

} // namespace

void housekeeper::begin_checkpoint(task then) {
  on_saved_ = std::move(then);
  next_shard_ = actors_.shards().first;
}

bool housekeeper::step(instant now) {
  const bool hurries = node_.needs_room;
  if (shelf_.is_full() || (on_saved_ && !hurries && shelf_.unwritten_bytes() >= unhurried_write_bytes))
    shelf_.flush();
  if (!on_saved_ || (!hurries && now < rested_at_))
    return false;
  rested_at_ = now + unhurried_rest;
  for (int left = hurries ? saves_a_step : unhurried_saves_a_step; on_saved_; --left) {
    if (left == 0 || shelf_.is_full())
      return hurries && left < saves_a_step;
    if (!saving_.empty()) {
      actors_.save(*saving_.back());
      saving_.pop_back();
    } else if (next_shard_ < actors_.shards().end) {
      saving_ = actors_.take_dirty(shard_at(next_shard_++));
    } else {
      shelf_.when_written(std::exchange(on_saved_, nullptr));
    }
  }
  return false;
}

} // namespace troupe
