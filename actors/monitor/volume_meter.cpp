#include "actors/monitor/volume_meter.hpp"

#include "actors/monitor/volume.hpp"

namespace troupe {

std::uint32_t volume_meter::tally::place_of(std::string_view action, moment time) {
  // A live batch has only a few rows. One of old events, in any order, just gets more.
  constexpr std::size_t most_compared = 8;
  const std::int64_t step = volume_step_of(time);
  for (std::size_t back = 1; back <= std::min(rows_.size(), most_compared); ++back)
    if (const row& each = rows_[rows_.size() - back]; each.step == step && each.action == action)
      return static_cast<std::uint32_t>(rows_.size() - back);
  rows_.push_back({std::string{action}, step});
  return static_cast<std::uint32_t>(rows_.size() - 1);
}

void volume_meter::add(const tally& counted, moment now) {
  const std::int64_t oldest = volume_step_of(now - volume_kept);
  const std::lock_guard lock{mutex_};
  for (const tally::row& each : counted.rows_) {
    if (each.count == 0)
      continue;
    counts& own = counts_of(actions_, each.action);
    own.total += each.count;
    if (each.step >= oldest)
      own.unsent[each.step] += each.count;
  }
}

void volume_meter::flush(front& node, bool is_last) {
  const instant now = node.now().steady;
  if (now < next_flush_ && !is_last)
    return;
  next_flush_ = now + 2s;
  std::map<std::int64_t, packer> days;
  {
    const std::lock_guard lock{mutex_};
    for (auto& [action, own] : actions_)
      for (const auto& [step, count] : std::exchange(own.unsent, {}))
        days[step / volume_steps_a_day].put_list(action, step, count);
  }
  for (const auto& [date, pieces] : days)
    node.emit(volume_address(date), pieces.bytes());
}

void volume_meter::measure(measurements& out) {
  const std::lock_guard lock{mutex_};
  for (const auto& [action, own] : actions_)
    out.push_back({"troupe_events_total",
                   "New events that came through this node.",
                   static_cast<double>(own.total),
                   {{"action", action}}});
}

} // namespace troupe
