#include "actors/terminal/meters.hpp"

#include <algorithm>

namespace troupe {
namespace {

instant round_up(instant time, instant::duration step) {
  const instant::duration over = (time.time_since_epoch() % step + step) % step;
  return over.count() == 0 ? time : time + (step - over);
}

} // namespace

void sliding_meter::restore(value saved, const clocks& now) {
  for (const value entry : saved.items())
    add(now.on_steady(moment_of(entry.item(0)) + 1ms), entry.item(1).integer());
}

void sliding_meter::save(packer& out, const clocks& now) const {
  // A hundredth of the window is fine enough for a restart, and keeps the record small.
  collector entries;
  for (auto at = batches_.begin(); at != batches_.end();) {
    const instant first = at->time;
    batch merged{first, 0};
    for (; at != batches_.end() && at->time <= first + window_ / 100; ++at)
      merged = {at->time, merged.commands + at->commands};
    entries.add().put_list(now.on_wall(merged.time), merged.commands);
  }
  out.put(raw{entries.as_list()});
}

void sliding_meter::add(instant time, std::int64_t commands) {
  if (commands <= 0)
    return;
  time = round_up(time, instant::duration{window_} / 2000);
  // Its place is nearly always at the end.
  auto at = batches_.end();
  while (at != batches_.begin() && std::prev(at)->time >= time)
    --at;
  (at != batches_.end() && at->time == time ? at : batches_.insert(at, {time, 0}))->commands += commands;
  total_ += commands;
}

void sliding_meter::take_back(instant time, std::int64_t commands) {
  time = round_up(time, instant::duration{window_} / 2000);
  const auto at =
      std::find_if(batches_.rbegin(), batches_.rend(), [&](const batch& held) { return held.time <= time; });
  if (at == batches_.rend() || at->time != time)
    return;
  commands = std::min(commands, at->commands);
  at->commands -= commands;
  total_ -= commands;
}

void sliding_meter::copy(const sliding_meter& other, instant now) {
  for (const batch& held : other.batches_)
    add(std::min(held.time, now), held.commands);
}

std::int64_t sliding_meter::spent(instant now) {
  for (; !batches_.empty() && batches_.front().time + window_ <= now; batches_.pop_front())
    total_ -= batches_.front().commands;
  return total_;
}

instant sliding_meter::below(std::int64_t commands) const {
  instant when = instant::min();
  std::int64_t left = total_;
  for (auto at = batches_.begin(); at != batches_.end() && left >= commands; ++at) {
    left -= at->commands;
    when = at->time + window_;
  }
  return when;
}

void calendar_meter::restore(value saved) {
  ends_ = moment_of(saved.item(0));
  spent_ = saved.item(1).integer();
  carried_ = saved.item(2).integer();
}

moment calendar_meter::end_of_period(moment time, const calendar& zone) const {
  if (time < ends_)
    return ends_;
  return monthly_ ? zone.start_of(zone.month_of(time) + 1) : zone.start_of(zone.day_of(time) + 1);
}

void calendar_meter::take_back(moment time, const calendar& zone, std::int64_t commands) {
  if (calendar_meter{monthly_}.end_of_period(time, zone) == ends_)
    spent_ -= std::min(commands, spent_);
}

void calendar_meter::add(moment time, const calendar& zone, std::int64_t commands) {
  spent_ = spent(time) + commands;
  carried_ = time < ends_ ? carried_ : 0;
  ends_ = end_of_period(time, zone);
}

} // namespace troupe
