#include "actors/profile/archive.hpp"

#include <algorithm>

namespace troupe {
namespace {

bool is_daily(const feature& subject) { return std::holds_alternative<calendar_days>(subject.span); }

std::int64_t bucket_of(const feature& subject, moment time, const calendar& zone) {
  return is_daily(subject) ? static_cast<std::int64_t>(zone.day_of(time)) : first_row.rank;
}

} // namespace

bool archive::serves(const feature& subject, const definitions& defs) {
  return !subject.slides() && std::any_of(defs.features.begin(), defs.features.end(), [&](const auto& declared) {
    return declared.second->signature == subject.signature;
  });
}

void archive::restore(value saved) {
  horizon_ = moment_of(saved.item(0));
  for (const value entry : saved.item(1).items())
    covered_[entry.item(0).natural()] = {moment_of(entry.item(1)), moment_of(entry.item(2))};
  tallies_.restore(saved.item(2));
}

void archive::save(context& host, snapshot& out) {
  out.state.list(3).put(horizon_).list(covered_.size());
  for (const auto& [signature, span] : covered_)
    out.state.put_list(signature, span.after, span.through);
  tallies_.save(host, out);
}

void archive::absorb(context& host, event_log& events, moment time) {
  for (const auto& [name, subject] : host.defs().features) {
    if (subject->slides())
      continue;
    interval& covered = covered_.try_emplace(subject->signature, interval{horizon_, horizon_}).first->second;
    if (covered.through == time)
      continue;
    // Events that expired while the feature was not declared left a gap.
    covered = {covered.through == horizon_ ? covered.after : horizon_, time};
    absorb_feature(host, events, *subject, time);
  }
  horizon_ = time;
}

void archive::absorb_feature(context& host, event_log& events, const feature& subject, moment time) {
  std::map<std::int64_t, tally> buckets;
  events.scan(host, {dawn, time}, event_log::order::rising, [&](const stored_event& expired) {
    buckets.try_emplace(bucket_of(subject, expired.time(), host.defs().zone), subject).first->second.add(expired);
    return true;
  });
  const std::string prefix = pack(subject.signature);
  for (auto& [bucket, added] : buckets) {
    if (const auto before = subject.fn == function::distinct ? std::nullopt : tallies_.find(host, {bucket, prefix}))
      added.merge({}, *before);
    added.save([&, rank = bucket](std::string_view name, std::string_view piece) {
      const std::string key = prefix + std::string{name};
      if (tallies_.find(host, {rank, key}) != piece)
        tallies_.put(host, {{rank, key}, piece});
    });
  }
}

bool archive::contribute(context& host, const feature& subject, interval span, tally& into) {
  if (span.after >= horizon_)
    return true;
  const auto covered = covered_.find(subject.signature);
  if (covered == covered_.end())
    return false;
  const calendar& zone = host.defs().zone;
  // A tally cannot be cut in two, so one that may hold events after the span is left out.
  const std::int64_t last = bucket_of(subject, span.through, zone);
  const bool ends_cleanly = span.through >= horizon_ || bucket_of(subject, span.through + 1ms, zone) != last;
  const std::string prefix = pack(subject.signature);
  tallies_.scan(host, {bucket_of(subject, span.after + 1ms, zone)}, {ends_cleanly ? last + 1 : last},
                sorted_rows::order::rising, [&](const row& held) {
                  if (held.key.name.starts_with(prefix))
                    into.merge(held.key.name.substr(prefix.size()), held.body);
                  return true;
                });
  return ends_cleanly && covered->second.after <= span.after && covered->second.through == horizon_;
}

} // namespace troupe
