#include "actors/profile/archive.hpp"

#include <algorithm>

namespace troupe {
namespace {

std::int64_t bucket_of(const feature& subject, moment time) {
  return subject.is_daily() ? static_cast<std::int64_t>(subject.zone.day_of(time)) : first_row.rank;
}

} // namespace

expiry expiry::read(sequence& in) {
  expiry made{moment_of(in.take()), {}, false};
  for (const value action : in.take().items())
    made.actions.emplace_back(action.text());
  made.is_only = in.take().boolean();
  return made;
}

bool archive::serves(const feature& subject, const definitions& defs) {
  return !subject.slides() && std::ranges::any_of(defs.features.aggregates(), [&](const auto& declared) {
    return declared.second->signature == subject.signature;
  });
}

void archive::restore(value saved) {
  horizon_ = moment_of(saved.item(0));
  // Before format 4, the horizon stood for the round.
  round_ = saved.item(saved.size() > 3 ? 3 : 0).integer();
  for (const value entry : saved.item(1).items())
    covered_[entry.item(0).natural()] = {moment_of(entry.item(1)), entry.item(2).integer()};
  tallies_.restore(saved.item(2));
  for (const auto [action, time] : saved.item(4).members())
    horizons_.emplace(action.text(), moment_of(time));
}

void archive::save(context& host, snapshot& out) {
  out.state.list(5).put(horizon_).list(covered_.size());
  for (const auto& [signature, covered] : covered_)
    out.state.put_list(signature, covered.after, covered.round);
  tallies_.save(host, out);
  out.state.put(round_).map(horizons_.size());
  for (const auto& [action, time] : horizons_)
    out.state.put_all(action, time);
}

moment archive::horizon(std::string_view action) const {
  const auto found = horizons_.find(action);
  return found == horizons_.end() ? horizon_ : found->second;
}

moment archive::horizon(const std::vector<std::string>& actions) const {
  moment latest = actions.empty() ? horizon_ : dawn;
  for (const std::string& action : actions)
    latest = std::max(latest, horizon(action));
  if (actions.empty())
    for (const auto& each : horizons_)
      latest = std::max(latest, each.second);
  return latest;
}

moment archive::start_of(const expiry& due) const {
  moment earliest = horizon_;
  if (due.is_only && due.actions.size() == 1)
    return horizon(due.actions.front());
  for (const auto& [action, time] : horizons_)
    earliest = due.takes(action) ? std::min(earliest, time) : earliest;
  return earliest;
}

void archive::absorb(context& host, event_log& events, const expiry& due) {
  for (const auto& [name, subject] : host.defs().features.aggregates()) {
    if (subject->slides())
      continue;
    const coverage fresh{horizon(subject->events.actions), round_};
    coverage& covered = covered_.try_emplace(subject->signature, fresh).first->second;
    if (covered.round == round_ + 1)
      continue;
    // Events that expired while the feature was not declared left a gap.
    covered = {covered.round == round_ ? covered.after : fresh.after, round_ + 1};
    absorb_feature(host, events, *subject, due);
  }
  ++round_;
  for (const std::string& action : due.actions)
    horizons_.try_emplace(action, horizon_);
  for (auto& [action, time] : horizons_)
    time = due.takes(action) ? std::max(time, due.time) : time;
  horizon_ = due.is_only ? horizon_ : std::max(horizon_, due.time);
}

void archive::absorb_feature(context& host, event_log& events, const feature& subject, const expiry& due) {
  std::map<std::int64_t, tally> buckets;
  events.scan(host, {start_of(due), due.time}, event_log::order::rising, [&](const stored_event& expired) {
    if (due.takes(expired.action()))
      buckets.try_emplace(bucket_of(subject, expired.time()), subject).first->second.add(expired);
    return true;
  });
  const std::string prefix = pack(subject.signature);
  for (auto& [bucket, added] : buckets) {
    std::vector<std::string> names;
    added.save([&](std::string_view name, std::string_view /*piece*/) { names.emplace_back(name); });
    for (const std::string& name : names)
      if (const auto before = tallies_.find(host, {bucket, prefix + name}))
        added.merge(name, *before);
    added.save([&, rank = bucket](std::string_view name, std::string_view piece) {
      const std::string key = prefix + std::string{name};
      if (tallies_.find(host, {rank, key}) != piece)
        tallies_.put(host, {{rank, key}, piece});
    });
  }
}

bool archive::contribute(context& host, const feature& subject, interval span, tally& into) {
  const moment newest = horizon(subject.events.actions);
  if (span.after >= newest)
    return true;
  const auto covered = covered_.find(subject.signature);
  if (covered == covered_.end())
    return false;
  // A tally cannot be cut in two, so one that may hold events after the span is left out.
  const std::int64_t last = bucket_of(subject, span.through);
  const bool ends_cleanly = span.through >= newest || bucket_of(subject, span.through + 1ms) != last;
  const std::string prefix = pack(subject.signature);
  tallies_.scan(host, {bucket_of(subject, span.after + 1ms)}, {ends_cleanly ? last + 1 : last},
                sorted_rows::order::rising, [&](const row& held) {
                  if (held.key.name.starts_with(prefix))
                    into.merge(held.key.name.substr(prefix.size()), held.body);
                  return true;
                });
  return ends_cleanly && covered->second.after <= span.after && covered->second.round == round_;
}

void archive::clear() {
  tallies_.clear();
  covered_.clear();
  horizons_.clear();
  horizon_ = dawn;
}

} // namespace troupe
