#include "actors/pool/pool.hpp"

#include <algorithm>

namespace troupe {
namespace {

/// An offer that nobody claimed in this time is made to someone else.
constexpr duration offer_life = 1s;

} // namespace

void pool::change(const std::string& terminal_no, member& held, absl::FunctionRef<void()> edit) {
  const auto rank_of = [&]() -> std::optional<rank> {
    if (!held.report || !held.report->free || held.offer_ends != never)
      return std::nullopt;
    return rank{-held.report->headroom, -held.report->longest_run, held.last_offer, terminal_no};
  };
  if (const auto before = rank_of())
    free_.erase(*before);
  offers_.erase({held.offer_ends, terminal_no});
  edit();
  if (const auto after = rank_of())
    free_.insert(*after);
  if (held.offer_ends != never)
    offers_.emplace(held.offer_ends, terminal_no);
}

void pool::follow_catalog(context& host) {
  const definitions& defs = host.defs();
  if (std::exchange(catalog_version_, defs.version) == defs.version)
    return;
  static const std::set<std::string> none;
  const auto found = defs.terminals_by_agent.find(host.key());
  const std::set<std::string>& owned = found == defs.terminals_by_agent.end() ? none : found->second;
  for (auto at = members_.begin(); at != members_.end();) {
    if (owned.contains(at->first)) {
      ++at;
      continue;
    }
    change(at->first, at->second, [&] { at->second = {}; });
    at = members_.erase(at);
  }
  for (const std::string& terminal_no : owned)
    members_.try_emplace(terminal_no);
  next_roll_call_ = instant::min();
  while (members_.empty() && !waiters_.empty())
    dismiss(waiters_.begin(), error{error_code::not_found, "the agent's last terminal was removed"});
}

void pool::call_roll(context& host) {
  // A report is lost if it meets a failover or a move, so whoever is not known to be free is asked again.
  bool lacks_any = false;
  for (const auto& [terminal_no, held] : members_) {
    if (!held.report || !held.report->free)
      host.send({terminal_kind_id, terminal_no}, pack_list(terminal_verb::report));
    lacks_any = lacks_any || !held.report;
  }
  next_roll_call_ = members_.empty() ? never : host.now().steady + (lacks_any ? 200ms : 1s);
}

void pool::attend(context& host) {
  follow_catalog(host);
  const instant now = host.now().steady;
  if (now >= next_roll_call_)
    call_roll(host);
  while (!offers_.empty() && offers_.begin()->first <= now) {
    const std::string terminal_no = offers_.begin()->second;
    member& held = members_.at(terminal_no);
    change(terminal_no, held, [&] { held.offer_ends = never; });
  }
  serve(host);
  while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
    const auto late = waiters_.find(deadlines_.begin()->second);
    dismiss(late, exhaustion(host, late->second.commands).value_or(shortage(host)));
  }
  host.wake_at(std::min({next_roll_call_, offers_.empty() ? never : offers_.begin()->first,
                         deadlines_.empty() ? never : deadlines_.begin()->first}));
}

void pool::handle(context& host, value message, reply& done) {
  follow_catalog(host);
  if (enum_of<pool_verb>(message.item(0)) == pool_verb::report)
    take_report(host, terminal_report::read(message.item(1)));
  else
    enqueue(host, message, done);
  attend(host);
}

void pool::take_report(context& host, const terminal_report& report) {
  const auto found = members_.find(report.terminal_no);
  if (found == members_.end())
    return;
  member& held = found->second;
  change(found->first, held, [&] {
    if (!held.report || held.report->claims != report.claims || !report.free)
      held.offer_ends = never;
    held.report = report;
  });
  if (report.lasting > 0)
    return;
  if (const auto spent = exhaustion(host, 1))
    while (!waiters_.empty())
      dismiss(waiters_.begin(), *spent);
}

void pool::enqueue(context& host, value message, reply& done) {
  const instant deadline = host.now().steady + duration_of(message.item(2));
  const std::int64_t commands = message.item(3).integer();
  if (members_.empty())
    refuse(error_code::not_found, "agent {} has no terminals", in_quotes(host.key()));
  if (const auto spent = exhaustion(host, commands))
    return done(*spent);
  if (waiters_.size() >= most_waiters)
    for (auto at = waiters_.begin(); at != waiters_.end();)
      at = at->second.done.abandoned() ? dismiss(at, shortage(host)) : std::next(at);
  if (waiters_.size() >= most_waiters)
    refuse(error_code::busy, "{} callers already wait for this agent's terminals", most_waiters);
  const turn place{message.item(1).integer(), ++sequence_};
  waiters_.emplace(place, waiter{deadline, commands, std::move(done)});
  deadlines_.emplace(deadline, place);
}

std::map<pool::turn, pool::waiter>::iterator pool::dismiss(std::map<turn, waiter>::iterator at, answer outcome) {
  at->second.done(std::move(outcome));
  deadlines_.erase({at->second.deadline, at->first});
  return waiters_.erase(at);
}

void pool::serve(context& host) {
  for (auto at = waiters_.begin(); at != waiters_.end() && !free_.empty();) {
    if (at->second.done.abandoned()) {
      at = dismiss(at, error{error_code::busy, "the caller has gone"});
      continue;
    }
    // A long run does not keep shorter ones from a terminal whose quota it could not use.
    const auto best = std::find_if(free_.begin(), free_.end(),
                                   [&](const rank& held) { return -std::get<1>(held) >= at->second.commands; });
    if (best == free_.end()) {
      ++at;
      continue;
    }
    const std::string terminal_no = std::get<std::string>(*best);
    member& held = members_.at(terminal_no);
    change(terminal_no, held, [&] {
      held.last_offer = ++sequence_;
      held.offer_ends = host.now().steady + offer_life;
    });
    at = dismiss(at, pack(terminal_no));
  }
}

std::optional<error> pool::exhaustion(context& host, std::int64_t commands) const {
  moment returns = doomsday;
  for (const auto& [terminal_no, held] : members_) {
    // A terminal that is off the host has quota, but is of no use.
    if (!held.report || (held.report->lasting >= commands && held.report->in_service))
      return std::nullopt;
    if (held.report->in_service)
      returns = std::min(returns, held.report->lasting_until);
  }
  if (returns == doomsday)
    return std::nullopt;
  return error{error_code::quota_exhausted,
               fmt::format("no terminal of agent {} has quota for {} until {}", in_quotes(host.key()),
                           commands == 1 ? "a command" : fmt::format("{} commands", commands),
                           host.defs().zone.format(returns)),
               pack_map("returns_at", returns)};
}

error pool::shortage(context& host) const {
  const auto logged_in = std::count_if(members_.begin(), members_.end(), [](const auto& entry) {
    return entry.second.report && entry.second.report->logged_in;
  });
  return {error_code::busy,
          fmt::format("no terminal of agent {} came free in time; {} of {} are logged in{}", in_quotes(host.key()),
                      logged_in, members_.size(), logged_in == 0 ? ", and terminal.list says why" : "")};
}

std::size_t pool::memory() const {
  constexpr std::size_t bytes_each = 256;
  return sizeof *this + (members_.size() + waiters_.size()) * bytes_each;
}

std::string pool::inspect(context& /*host*/) {
  std::vector<std::string> free;
  free.reserve(free_.size());
  for (const rank& held : free_)
    free.push_back(std::get<std::string>(held));
  return pack_map("terminals", members_.size(), "free", free, "offered", offers_.size(), "waiting", waiters_.size());
}

} // namespace troupe
