#include "runtime/shard/shard_log.hpp"

#include <algorithm>

namespace troupe {

stamp shard_log::head() const { return segments_.empty() ? base_ : segments_.back().items().back().place; }

std::vector<segment>::const_iterator shard_log::first_after(position place) const {
  return std::partition_point(segments_.begin(), segments_.end(),
                              [&](const segment& held) { return last_of(held) <= place; });
}

stamp shard_log::stamp_at(position place) const {
  if (place == base_.at)
    return base_;
  const auto found = std::partition_point(segments_.begin(), segments_.end(),
                                          [&](const segment& held) { return last_of(held) < place; });
  return {found->items().front().place.era, place};
}

segment shard_log::cut(const segment& held, position after, position through) {
  const position last = last_of(held);
  const auto dropped_after = [&](position place) {
    return static_cast<std::uint32_t>(std::min<std::size_t>(last - std::min(place, last), held.end - held.first));
  };
  return {held.source, held.end - dropped_after(after), held.end - dropped_after(through)};
}

bool shard_log::follows(stamp after) const {
  return after.at <= settled_ || (after.at <= head().at && stamp_at(after.at) == after);
}

void shard_log::take(const journal_run& run, const std::shared_ptr<commit>& source) {
  position same = std::max(run.after.at, settled_);
  for (const position end = std::min(run.last(), head().at); same < end && stamp_at(same + 1).era == run.era;)
    same = same + 1;
  if (same >= run.last())
    return;
  drop_after(same);
  segments_.push_back({source, run.first + static_cast<std::uint32_t>(same - run.after.at), run.end});
}

void shard_log::drop_after(position place) {
  while (!segments_.empty() && last_of(segments_.back()) > place) {
    segments_.back() = cut(segments_.back(), {}, place);
    if (segments_.back().first == segments_.back().end)
      segments_.pop_back();
  }
}

void shard_log::reset(stamp place) {
  segments_.clear();
  base_ = place;
  settled_ = place.at;
}

void shard_log::settle(position through, std::vector<segment>& out) {
  for (auto at = first_after(settled_); at != segments_.end() && settled_ < through; ++at) {
    segment newly = cut(*at, settled_, through);
    settled_ = last_of(newly);
    if (!out.empty() && out.back().source == newly.source && out.back().end == newly.first)
      out.back().end = newly.end;
    else
      out.push_back(std::move(newly));
  }
}

void shard_log::release(position through) {
  through = std::min(through, settled_);
  if (through <= base_.at)
    return;
  base_ = stamp_at(through);
  segments_.erase(segments_.begin(), first_after(through));
  if (!segments_.empty())
    segments_.front() = cut(segments_.front(), through, last_of(segments_.front()));
}

void shard_log::pack(record_builder& out, shard_id shard, position after) const {
  stamp before = stamp_at(after);
  if (after == head().at)
    out.add({shard, promised, before, settled_});
  for (auto at = first_after(after); at != segments_.end(); ++at) {
    const std::span<const journal_item> all = at->items();
    const auto items = all.last(all.back().place.at - before.at);
    out.add({shard, promised, before, settled_, items.front().place.era}, items);
    before = items.back().place;
  }
}

std::vector<std::shared_ptr<commit>> shard_log::unsettled() const {
  std::vector<std::shared_ptr<commit>> records;
  for (auto at = first_after(settled_); at != segments_.end(); ++at)
    records.push_back(at->source);
  return records;
}

} // namespace troupe
