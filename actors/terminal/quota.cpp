#include "actors/terminal/quota.hpp"

#include <algorithm>

namespace troupe {
namespace {

using period = quota_limit::period;

/// It costs less to wait one of these out after a crash than to store it.
bool is_brief(const quota_limit& limit) { return limit.per == period::sliding && limit.window <= 1s; }

} // namespace

void quota::open_window(duration window, instant now) {
  sliding_meter fullest{window};
  for (const auto& other : windows_) {
    sliding_meter candidate{window};
    candidate.copy(other.second, now);
    if (candidate.spent(now) > fullest.spent(now))
      fullest = std::move(candidate);
  }
  windows_.emplace(window, std::move(fullest));
}

void quota::configure(const std::vector<quota_limit>& limits, std::uint64_t created, const calendar& zone,
                      const clocks& now) {
  zone_ = zone;
  limits_ = limits;
  for (const quota_limit& limit : limits_) {
    if (limit.per == period::sliding && !windows_.contains(limit.window))
      open_window(limit.window, now.steady);
    const std::string seed = pack(limit.used, created);
    if (limit.used == 0 || std::exchange(seeded_[pack(limit.per, limit.window)], seed) == seed)
      continue;
    if (limit.per == period::sliding) {
      sliding_meter& meter = windows_.at(limit.window);
      meter.add(now.steady, limit.used - meter.spent(now.steady));
    } else {
      calendar_meter& meter = calendar_for(limit.per);
      meter.add(now.wall, zone_, std::max<std::int64_t>(limit.used - meter.spent(now.wall), 0));
    }
  }
  for (auto at = windows_.begin(); at != windows_.end();) {
    const bool in_force = std::any_of(limits_.begin(), limits_.end(),
                                      [&](const quota_limit& limit) { return limit.window == at->first; });
    at = in_force || at->second.spent(now.steady) > 0 ? std::next(at) : windows_.erase(at);
  }
}

std::int64_t quota::left(const quota_limit& limit, const clocks& now) {
  const std::int64_t spent = limit.per == period::sliding ? windows_.at(limit.window).spent(now.steady) + in_flight_
                                                          : calendar_for(limit.per).spent(now.wall);
  return std::max<std::int64_t>(limit.commands - spent, 0);
}

std::string quota::describe(const clocks& now) {
  collector described;
  for (const quota_limit& limit : limits_) {
    const std::string per = limit.per == period::sliding ? format_duration(limit.window)
                            : limit.per == period::day   ? "day"
                                                         : "month";
    described.add().put_map("commands", limit.commands, "per", per, "left", left(limit, now));
  }
  return described.as_list();
}

headroom quota::room(const clocks& now, std::int64_t reserved, std::int64_t cost) {
  headroom found;
  for (const quota_limit& limit : limits_) {
    const std::int64_t usable = unreserved(limit, reserved);
    const std::int64_t unspent = std::max<std::int64_t>(left(limit, now) - (limit.commands - usable), 0);
    found.now = std::min(found.now, unspent);
    if (limit.per == period::sliding) {
      sliding_meter& meter = windows_.at(limit.window);
      found.soon = limit.window > longest_quota_wait ? std::min(found.soon, unspent) : found.soon;
      found.slides_open = std::max(found.slides_open, meter.below(usable - cost + 1));
      if (const std::int64_t spent = meter.spent(now.steady); spent > 0)
        found.grows = std::min(found.grows, meter.below(spent));
      continue;
    }
    const moment ends = calendar_for(limit.per).end_of_period(now.wall, zone_);
    // The wall clock may be set meanwhile, so it is looked at again within a minute.
    found.grows = std::min({found.grows, now.on_steady(ends), now.steady + 1min});
    if (unspent < found.lasting || (unspent == found.lasting && ends > found.lasting_until)) {
      found.lasting = unspent;
      found.lasting_until = ends;
    }
  }
  return found;
}

void quota::spend(const clocks& now, std::int64_t cost) {
  in_flight_ = cost;
  daily_.add(now.wall, zone_, cost);
  monthly_.add(now.wall, zone_, cost);
}

void quota::settle(const clocks& now, duration lateness) {
  const std::int64_t cost = std::exchange(in_flight_, 0);
  for (auto& window : windows_)
    window.second.add(now.steady + lateness, cost);
  daily_.may_count_until(now.wall + lateness, cost);
  monthly_.may_count_until(now.wall + lateness, cost);
}

void quota::take_back(const clocks& then, std::int64_t cost) {
  for (auto& window : windows_)
    window.second.take_back(then.steady, cost);
  daily_.take_back(then.wall, zone_, cost);
  monthly_.take_back(then.wall, zone_, cost);
}

std::int64_t quota::block() const {
  std::int64_t commands = limits_.empty() ? 0 : unlimited;
  for (const quota_limit& limit : limits_)
    if (!is_brief(limit))
      commands = std::min(commands, std::max<std::int64_t>(limit.commands / 100, 1));
  return commands;
}

void quota::save(packer& out, const clocks& now, credit ahead) const {
  out.list(7).put_all(ahead.commands, ahead.until);
  daily_.save(out);
  monthly_.save(out);
  out.list(windows_.size());
  for (const auto& [window, meter] : windows_) {
    const auto limit = std::find_if(limits_.begin(), limits_.end(),
                                    [length = window](const quota_limit& held) { return held.window == length; });
    out.list(3).put_all(window, limit != limits_.end() && is_brief(*limit) ? limit->commands : 0);
    meter.save(out, now);
  }
  out.map(seeded_.size());
  for (const auto& [per, seed] : seeded_)
    out.put_all(blob{per}, blob{seed});
  out.put(in_flight());
}

void quota::restore(value saved, const calendar& zone, const clocks& now, duration host_timeout,
                    std::int64_t late_cost) {
  const credit ahead{saved.item(0).integer(), moment_of(saved.item(1))};
  const std::int64_t lost = ahead.commands == unlimited ? 0 : ahead.commands;
  const moment last_sent = std::min(now.wall, ahead.until);
  daily_.restore(saved.item(2));
  monthly_.restore(saved.item(3));
  const bool was_in_flight = saved.item(6).boolean();
  const bool was_open = ahead.commands > 0 || was_in_flight;
  if (was_open)
    for (calendar_meter* meter : {&daily_, &monthly_}) {
      meter->may_count_until(last_sent + host_timeout, late_cost);
      meter->add(last_sent, zone, lost);
    }

  for (const value entry : saved.item(4).items()) {
    const duration window = duration_of(entry.item(0));
    const std::int64_t brief_limit = entry.item(1).integer();
    sliding_meter& meter = windows_.try_emplace(window, window).first->second;
    // Another machine's clock cannot be trusted to a fraction of a second.
    if (brief_limit == 0)
      meter.restore(entry.item(2), now);
    else if (!was_open)
      for (const value sent : entry.item(2).items())
        meter.add(std::max(now.steady, now.on_steady(moment_of(sent.item(0)) + 1ms)), sent.item(1).integer());
    if (!was_open)
      continue;
    // One of them may still be on its way to the host.
    const instant sent = brief_limit > 0 ? now.steady : now.on_steady(last_sent);
    meter.add(sent, (brief_limit > 0 ? brief_limit : lost + (was_in_flight ? late_cost : 0)) - late_cost);
    meter.add(sent + host_timeout, late_cost);
  }
  for (const auto [per, seed] : saved.item(5).members())
    seeded_.emplace(per.text(), seed.text());
}

} // namespace troupe
