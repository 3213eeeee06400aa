#include "actors/profile/history.hpp"

#include <algorithm>

namespace troupe {
namespace {

using order = event_log::order;

/// Up to here, working a feature out again is as quick as keeping track of it.
constexpr std::size_t few_events = 64;
/// From here, working them all out would take longer than a read should.
constexpr std::size_t many_events = 4096;
/// More would hold up the supervisor's other actors.
constexpr int events_an_expiry = 2000;
constexpr char batch_tag = 'b';

} // namespace

void history::restore(sequence& saved) {
  events_.restore(saved);
  if (const value archived = saved.take(); !archived.is_nil()) {
    archive_ = std::make_unique<archive>();
    archive_->restore(archived);
  }
}

void history::save(context& host, snapshot& out) {
  events_.save(host, out);
  if (archive_)
    archive_->save(host, out);
  else
    out.state.put(std::nullopt);
}

void history::restore_more(sequence& saved) {
  events_.restore_marks(saved.take());
  if (const value rows = saved.take(); !rows.is_nil()) {
    batch_ = std::make_unique<sorted_rows>(batch_tag);
    batch_->restore(rows);
  }
}

void history::save_more(context& host, snapshot& out) {
  events_.save_marks(out.state);
  if (batch_)
    batch_->save(host, out);
  else
    out.state.put(std::nullopt);
}

bool history::is_known_at(context& host, moment at) {
  if (events_.edge(host, order::rising).value_or(doomsday) <= at)
    return true;
  const auto has_day = [&](sorted_rows& by_day) {
    bool is_found = false;
    by_day.scan(host, first_row, {host.defs().zone.day_of(at) + 1 - day{}}, order::rising,
                [&](const row&) { return !(is_found = true); });
    return is_found;
  };
  return (archive_ && has_day(archive_->tallies())) || (batch_ && has_day(*batch_));
}

std::size_t history::memory() const {
  std::size_t bytes =
      events_.memory() + (archive_ ? archive_->memory() : 0) + (batch_ ? sizeof *batch_ + batch_->memory() : 0);
  for (const tracker& held : trackers_)
    bytes += sizeof held + held.value.memory();
  return bytes;
}

verdict history::add(context& host, const stored_event& added, bool is_own) {
  // Its id may have been forgotten, so it could count twice.
  if (archive_ && added.time() <= archive_->horizon(added.action()))
    return verdict::expired;
  const verdict outcome = is_own ? events_.add_unindexed(host, added.time(), added.id(), added.body())
                                 : events_.add(host, added.time(), added.id(), added.body());
  if (outcome == verdict::applied)
    for (tracker& held : trackers_)
      if (held.span.holds(added.time()) && !has_row(host, *held.subject, added.time()))
        held.value.add(added);
  return outcome;
}

bool history::amend(context& host, moment time, std::string_view id, value own, value looked_up) {
  trackers_.clear();
  return events_.amend(host, time, id, own, looked_up);
}

bool history::put_row(context& host, std::uint64_t view, day date, value figure) {
  if (!batch_)
    batch_ = std::make_unique<sorted_rows>(batch_tag);
  const std::string name = pack(view);
  const row_key key{date - day{}, name};
  if (batch_->find(host, key).value_or(value{}.packed()) == figure.packed())
    return false;
  figure.is_nil() ? batch_->erase(host, key) : batch_->put(host, {key, figure.packed()});
  std::erase_if(trackers_, [&](const tracker& held) { return held.subject->view == view; });
  return true;
}

std::optional<expiry> history::next_expiry(context& host) {
  const retention& keep = host.defs().keep;
  const auto find_due = [&](retention::length kept, expiry due) -> std::optional<expiry> {
    const moment limit = retention::limit(kept, host.now().wall);
    // Events expire together, a little after they are due, so that expiry costs little.
    const moment overdue = limit - std::min<duration>(kept.value_or(0ms) / 8, 1h);
    int left = events_an_expiry;
    events_.scan(host, {archive_ ? archive_->start_of(due) : dawn, limit}, order::rising,
                 [&](const stored_event& held) {
                   if (due.time == dawn && held.time() > overdue)
                     return false;
                   // After a long run of other actions the horizon moves too, so that they are not gone through again.
                   if (--left == 0 || due.takes(held.action()))
                     due.time = held.time();
                   return left > 0;
                 });
    return due.time != dawn ? std::optional{std::move(due)} : std::nullopt;
  };
  if (!keep.shortest())
    return std::nullopt;
  expiry rest{dawn, {}, false};
  for (const auto& [action, kept] : keep.by_action) {
    if (auto due = find_due(kept, {dawn, {action}, true}))
      return due;
    rest.actions.push_back(action);
  }
  return find_due(keep.usual, std::move(rest));
}

void history::expire(context& host, const expiry& due) {
  if (!archive_)
    archive_ = std::make_unique<archive>();
  const interval span{archive_->start_of(due), due.time};
  if (span.through <= span.after)
    return;
  archive_->absorb(host, events_, due);
  events_.erase(host, span, [&](const stored_event& held) { return due.takes(held.action()); });
  trackers_.clear();
  // Nothing is stored for such a user, so nothing may be remembered that a restart would forget.
  if (empty())
    archive_->clear();
}

void history::clear() {
  events_.clear();
  trackers_.clear();
  if (archive_)
    archive_->clear();
  if (batch_)
    batch_->clear();
}

void history::scan(context& host, interval span, order direction, moment now, event_log::visitor visit) {
  const retention& keep = host.defs().keep;
  const moment limit = retention::limit(keep.shortest(), now);
  events_.scan(host, span, direction, [&](const stored_event& held) {
    return (held.time() <= limit && keep.has_passed(held.action(), held.time(), now)) || visit(held);
  });
}

bool history::is_whole(context& host, const feature& subject, interval span, moment now) {
  const retention& keep = host.defs().keep;
  bool is_whole = !archive_ || archive_->horizon(subject.events.actions) <= span.after;
  const moment limit = retention::limit(keep.shortest(subject.events.actions), now);
  events_.scan(host, {span.after, std::min(limit, span.through)}, order::rising, [&](const stored_event& held) {
    return is_whole = is_whole && !keep.has_passed(held.action(), held.time(), now);
  });
  return is_whole;
}

void history::each_row(context& host, const feature& subject, interval span,
                       absl::FunctionRef<void(interval, value)> visit) {
  if (!batch_ || subject.view == 0)
    return;
  const calendar& zone = subject.zone;
  const std::string name = pack(subject.view);
  batch_->scan(host, {zone.day_of(span.after + 1ms) - day{}}, {zone.day_of(span.through) + 1 - day{}}, order::rising,
               [&](const row& held) {
                 if (const day date{held.key.rank}; held.key.name == name)
                   visit({zone.start_of(date) - 1ms, zone.start_of(date + 1) - 1ms}, value{held.body});
                 return true;
               });
}

bool history::has_row(context& host, const feature& subject, moment time) {
  bool is_found = false;
  each_row(host, subject, {time - 1ms, time}, [&](interval, value) { is_found = true; });
  return is_found;
}

bool history::fill_live(context& host, const feature& subject, interval span, std::optional<moment> now, tally& into) {
  if (span.after >= span.through)
    return true;
  const order direction = wants_newest(subject.fn) ? order::falling : order::rising;
  const auto add = [&](const stored_event& held) {
    into.add(held);
    return !into.is_settled();
  };
  if (now) {
    scan(host, span, direction, *now, add);
    return is_whole(host, subject, span, *now);
  }
  events_.scan(host, span, direction, add);
  return !archive_ || archive_->contribute(host, subject, span, into);
}

bool history::fill(context& host, const feature& subject, interval span, std::optional<moment> now, tally& into) {
  bool complete = true;
  moment after = span.after;
  each_row(host, subject, span, [&](interval replaced, value figure) {
    complete =
        fill_live(host, subject, {std::exchange(after, replaced.through), replaced.after}, now, into) && complete;
    into.add_figure(figure);
  });
  return fill_live(host, subject, {after, span.through}, now, into) && complete;
}

bool history::put_value(context& host, const feature& subject, moment at, moment now, packer& out) {
  const definitions& defs = host.defs();
  const interval span = subject.span_at(at);
  const bool is_past_keep =
      span.after < retention::limit(defs.keep.shortest(subject.events.actions), now) && !archive::serves(subject, defs);
  tally value{subject};
  const bool complete = fill(host, subject, span, is_past_keep ? std::optional{now} : std::nullopt, value);
  value.put(span.through, out);
  return complete;
}

bool history::slide(context& host, tracker& moving, interval span) {
  const interval before = std::exchange(moving.span, span);
  const feature& subject = *moving.subject;
  if (span.through < before.through || span.after < before.after || span.after >= before.through ||
      (span.after != before.after && !subject.slides()) ||
      (archive_ && archive_->horizon(subject.events.actions) > before.through))
    return false;
  events_.scan(host, {before.after, span.after}, order::rising, [&](const stored_event& leaving) {
    moving.value.remove(leaving);
    return true;
  });
  events_.scan(host, {before.through, span.through}, order::rising, [&](const stored_event& entering) {
    if (!has_row(host, subject, entering.time()))
      moving.value.add(entering);
    return true;
  });
  moving.complete = moving.complete || !archive_ || archive_->horizon(subject.events.actions) <= span.after;
  return !moving.value.spoiled();
}

bool history::put_present_value(context& host, const std::shared_ptr<const feature>& subject, moment now, packer& out) {
  if (events_.size() <= few_events && (!archive_ || archive_->empty()))
    return put_value(host, *subject, now, now, out);
  const interval span = subject->span_at(now);
  auto found =
      std::find_if(trackers_.begin(), trackers_.end(), [&](const tracker& held) { return held.subject == subject; });
  if (found == trackers_.end() || !slide(host, *found, span)) {
    tracker made{subject, span, tally{*subject, subject->slides()}, false};
    made.complete = fill(host, *subject, span, std::nullopt, made.value);
    if (found == trackers_.end())
      found = trackers_.insert(found, std::move(made));
    else
      *found = std::move(made);
  }
  found->value.put(span.through, out);
  return found->complete;
}

void history::keep_up(context& host, moment now) {
  if (events_.size() % many_events != 0)
    return;
  forget_undeclared(host.defs());
  packer unread;
  for (const auto& each : host.defs().features.aggregates()) {
    const auto held = std::ranges::find(trackers_, each.second, &tracker::subject);
    const interval span = each.second->span_at(now);
    if (held == trackers_.end() && events_.size() == many_events)
      put_present_value(host, each.second, now, unread);
    // To start again here would cost more with each event that it has.
    else if (held != trackers_.end() && span.through > held->span.through && !slide(host, *held, span))
      trackers_.erase(held);
  }
}

void history::forget_undeclared(const definitions& defs) {
  std::size_t declared = defs.features.aggregates().size();
  for (const auto& rule : defs.rules)
    declared += rule.second->features.aggregates().size();
  if (trackers_.size() > declared)
    trackers_.clear();
}

} // namespace troupe
