#include "actors/profile/history.hpp"

#include <algorithm>

namespace troupe {
namespace {

using order = event_log::order;

/// Up to here, working a feature out again is as quick as keeping track of it.
constexpr std::size_t few_events = 64;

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

std::size_t history::memory() const {
  std::size_t bytes = events_.memory() + (archive_ ? archive_->memory() : 0);
  for (const tracker& held : trackers_)
    bytes += sizeof held + held.value.memory();
  return bytes;
}

verdict history::add(context& host, moment time, std::string_view id, std::string_view body, bool is_own) {
  // Its id may have been forgotten, so it could count twice.
  if (archive_ && time <= archive_->horizon())
    return verdict::expired;
  const verdict outcome = is_own ? events_.add_unindexed(host, time, id, body) : events_.add(host, time, id, body);
  if (outcome == verdict::applied)
    for (tracker& held : trackers_)
      if (held.span.holds(time))
        held.value.add({time, id, body});
  return outcome;
}

void history::expire(context& host, moment time) {
  if (!archive_)
    archive_ = std::make_unique<archive>();
  if (time <= archive_->horizon())
    return;
  archive_->absorb(host, events_, time);
  events_.erase_through(host, time);
  trackers_.clear();
  // Nothing is stored for such a user, so nothing may be remembered that a restart would forget.
  if (empty())
    archive_.reset();
}

bool history::fill(context& host, const feature& subject, interval span, tally& into) {
  const bool takes_one = subject.fn == function::first || subject.fn == function::last;
  events_.scan(host, span, subject.fn == function::last ? order::falling : order::rising,
               [&](const stored_event& held) {
                 into.add(held);
                 return !takes_one || into.empty();
               });
  return !archive_ || archive_->contribute(host, subject, span, into);
}

bool history::put_value(context& host, const feature& subject, moment at, moment now, packer& out) {
  const definitions& defs = host.defs();
  interval span{subject.after(at, defs.zone), at};
  bool complete = true;
  // Events past `keep` linger for a while, and an answer must not depend on how long.
  if (const moment limit = retention_limit(defs, now); span.after < limit && !archive::serves(subject, defs)) {
    complete = !archive_ || archive_->horizon() <= span.after;
    events_.scan(host, {span.after, std::min(limit, at)}, order::rising,
                 [&](const stored_event&) { return complete = false; });
    span.after = limit;
  }
  tally value{subject};
  complete = fill(host, subject, span, value) && complete;
  value.put(out);
  return complete;
}

bool history::slide(context& host, tracker& moving, interval span) {
  const interval before = std::exchange(moving.span, span);
  if (span.through < before.through || span.after < before.after || span.after >= before.through ||
      (span.after != before.after && !moving.subject->slides()))
    return false;
  events_.scan(host, {before.after, span.after}, order::rising, [&](const stored_event& leaving) {
    moving.value.remove(leaving);
    return true;
  });
  events_.scan(host, {before.through, span.through}, order::rising, [&](const stored_event& entering) {
    moving.value.add(entering);
    return true;
  });
  moving.complete = moving.complete || !archive_ || archive_->horizon() <= span.after;
  return !moving.value.spoiled();
}

bool history::put_present_value(context& host, const std::shared_ptr<const feature>& subject, moment now, packer& out) {
  if (events_.size() <= few_events && (!archive_ || archive_->empty()))
    return put_value(host, *subject, now, now, out);
  const interval span{subject->after(now, host.defs().zone), now};
  auto found =
      std::find_if(trackers_.begin(), trackers_.end(), [&](const tracker& held) { return held.subject == subject; });
  if (found == trackers_.end() || !slide(host, *found, span)) {
    tracker made{subject, span, tally{*subject, subject->slides()}, false};
    made.complete = fill(host, *subject, span, made.value);
    if (found == trackers_.end())
      found = trackers_.insert(found, std::move(made));
    else
      *found = std::move(made);
  }
  found->value.put(out);
  return found->complete;
}

void history::forget_undeclared(const definitions& defs) {
  std::size_t declared = defs.features.size();
  for (const auto& rule : defs.rules)
    declared += rule.second->when.size();
  if (trackers_.size() > declared)
    trackers_.clear();
}

} // namespace troupe
