#include "actors/pool/pool.hpp"

#include <queue>

namespace troupe {
namespace {

/// An offer that nobody claimed in this time is made to someone else.
constexpr duration offer_life = 1s;

error caller_gone() { return {error_code::busy, "the caller has gone"}; }

} // namespace

std::optional<pool::rank> pool::rank_of(const member& held) {
  if (!held.report || !held.report->is_free() || held.offer_ends != never)
    return std::nullopt;
  return rank{-held.report->full.headroom, -held.report->full.longest_run, held.last_offer,
              held.definition->terminal_no};
}

void pool::change(member& held, absl::FunctionRef<void()> edit) {
  const auto count = [&](std::int64_t sign) {
    const bool is_logged_in = held.report && held.report->logged_in;
    logged_in_ += is_logged_in ? sign : 0;
    const bool is_usable = is_logged_in && held.report->full.lasting > 0;
    usable_ += is_usable ? sign : 0;
    lent_to_high_ += is_usable && held.serves_high && !rank_of(held) ? sign : 0;
  };
  count(-1);
  if (const auto before = rank_of(held))
    free_.erase(*before);
  offers_.erase({held.offer_ends, &held});
  edit();
  if (const auto after = rank_of(held))
    free_.emplace(*after, &held);
  if (held.offer_ends != never)
    offers_.emplace(held.offer_ends, &held);
  count(1);
}

void pool::follow_catalog(context& host) {
  const definitions& defs = host.defs();
  if (std::exchange(catalog_version_, defs.version) == defs.version)
    return;
  static const agent_holdings none;
  const auto found = defs.agents.find(host.key());
  const std::set<std::string>& owned = (found == defs.agents.end() ? none : found->second).terminals;
  for (auto at = members_.begin(); at != members_.end();) {
    if (owned.contains(at->first)) {
      ++at;
      continue;
    }
    change(at->second, [&] { at->second = {}; });
    at = members_.erase(at);
  }
  for (const std::string& terminal_no : owned)
    if (member& held = members_[terminal_no]; held.definition != defs.terminals.at(terminal_no))
      change(held, [&] { held.definition = defs.terminals.at(terminal_no); });
  sharing_ = defs.pool_of(host.key());
  next_roll_call_ = instant::min();
  if (members_.empty())
    dismiss_if([](const wish&, const waiter&) {
      return error{error_code::not_found, "the agent's last terminal was removed"};
    });
}

void pool::call_roll(context& host) {
  // A report is lost if it meets a failover or a move, so whoever is not known to be free is asked again.
  bool lacks_any = false;
  for (const auto& [terminal_no, held] : members_) {
    if (!held.report || held.report->ordinary.headroom == 0)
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
    member& held = *offers_.begin()->second;
    change(held, [&] { held.offer_ends = never; });
  }
  serve(host);
  while (!deadlines_.empty() && deadlines_.begin()->first.first <= now) {
    const auto [due, line] = *deadlines_.begin();
    dismiss(line, due.second, exhaustion(host, line->first).value_or(shortage(host, line->first)));
  }
  host.wake_at(std::min({next_roll_call_, offers_.empty() ? never : offers_.begin()->first,
                         deadlines_.empty() ? never : deadlines_.begin()->first.first}));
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
  const auto is_newly_spent = [&](priority level) {
    return report.at(level).lasting == 0 && (!held.report || held.report->at(level).lasting > 0);
  };
  const bool may_exhaust = is_newly_spent(priority::normal) || is_newly_spent(priority::high);
  change(held, [&] {
    if (!held.report || held.report->claims != report.claims || !report.is_free())
      held.offer_ends = never;
    held.report = report;
  });
  if (may_exhaust)
    dismiss_if([&](const wish& wanted, const waiter&) { return exhaustion(host, wanted); });
}

void pool::enqueue(context& host, value message, reply& done) {
  const instant deadline = host.now().steady + duration_of(message.item(2));
  wish wanted = wish::read(message.item(3));
  if (members_.empty())
    refuse(error_code::not_found, "agent {} has no terminals", in_quotes(host.key()));
  if (const auto spent = exhaustion(host, wanted))
    return done(*spent);
  std::size_t& waiting = waiting_.at(static_cast<std::size_t>(wanted.level));
  if (waiting >= most_waiters)
    dismiss_if([](const wish&, const waiter& each) {
      return each.done.abandoned() ? std::optional{caller_gone()} : std::nullopt;
    });
  if (waiting >= most_waiters)
    refuse(error_code::busy, "{} callers already wait for this agent's terminals", most_waiters);
  ++waiting;
  const turn place{message.item(1).integer(), ++sequence_};
  const auto line = lines_.try_emplace(std::move(wanted)).first;
  line->second.emplace(place, waiter{deadline, std::move(done)});
  deadlines_.emplace(std::pair{deadline, place}, line);
}

bool pool::dismiss(lines::iterator line, turn place, answer outcome) {
  waiter leaving = std::move(line->second.extract(place).mapped());
  deadlines_.erase({leaving.deadline, place});
  --waiting_.at(static_cast<std::size_t>(line->first.level));
  const bool is_left = !line->second.empty();
  if (!is_left)
    lines_.erase(line);
  leaving.done(std::move(outcome));
  return is_left;
}

void pool::dismiss_if(absl::FunctionRef<std::optional<error>(const wish&, const waiter&)> outcome_for) {
  std::vector<std::tuple<lines::iterator, turn, error>> leaving;
  for (auto line = lines_.begin(); line != lines_.end(); ++line)
    for (const auto& [place, each] : line->second)
      if (auto outcome = outcome_for(line->first, each))
        leaving.emplace_back(line, place, std::move(*outcome));
  for (auto& [line, place, outcome] : leaving)
    dismiss(line, place, std::move(outcome));
}

std::int64_t pool::reserved_terminals() const {
  // The rest are never left with none.
  return std::min((usable_ * sharing_.reserved_terminals + 99) / 100, std::max<std::int64_t>(usable_ - 1, 0));
}

pool::member* pool::best_for(const wish& wanted) {
  if (wanted.level != priority::high && std::ssize(free_) + lent_to_high_ <= reserved_terminals())
    return nullptr;
  const auto would_do = [&](const member& held) {
    const capacity& able = held.report->at(wanted.level);
    return able.headroom > 0 && able.longest_run >= wanted.cost && wanted.takes(*held.definition);
  };
  if (!wanted.terminal_no.empty()) {
    const auto found = members_.find(wanted.terminal_no);
    return found != members_.end() && rank_of(found->second) && would_do(found->second) ? &found->second : nullptr;
  }
  const auto found = std::find_if(free_.begin(), free_.end(), [&](const auto& each) { return would_do(*each.second); });
  return found == free_.end() ? nullptr : found->second;
}

void pool::serve(context& host) {
  if (free_.empty())
    return;
  const auto comes_later = [](lines::iterator left, lines::iterator right) {
    return left->first.level != right->first.level ? left->first.level < right->first.level
                                                   : left->second.begin()->first > right->second.begin()->first;
  };
  std::priority_queue<lines::iterator, std::vector<lines::iterator>, decltype(comes_later)> open{comes_later};
  for (auto line = lines_.begin(); line != lines_.end(); ++line)
    open.push(line);
  while (!open.empty() && !free_.empty()) {
    const auto line = open.top();
    open.pop();
    const auto& [place, first] = *line->second.begin();
    const bool has_gone = first.done.abandoned();
    member* const best = has_gone ? nullptr : best_for(line->first);
    if (best != nullptr)
      change(*best, [&] {
        best->last_offer = ++sequence_;
        best->offer_ends = host.now().steady + offer_life;
        best->serves_high = line->first.level == priority::high;
      });
    if ((has_gone || best != nullptr) &&
        dismiss(line, place, best != nullptr ? answer{pack(best->definition->terminal_no)} : answer{caller_gone()}))
      open.push(line);
  }
}

std::optional<error> pool::exhaustion(context& host, const wish& wanted) const {
  moment returns = doomsday;
  const auto [first, end] = wanted.terminal_no.empty() ? std::pair{members_.begin(), members_.end()}
                                                       : members_.equal_range(wanted.terminal_no);
  for (auto at = first; at != end; ++at) {
    const member& held = at->second;
    // A terminal that is off the host has quota, but is of no use.
    if (!wanted.takes(*held.definition) || (held.report && !held.report->in_service))
      continue;
    if (!held.report || held.report->at(wanted.level).lasting >= wanted.cost)
      return std::nullopt;
    returns = std::min(returns, held.report->at(wanted.level).lasting_until);
  }
  if (returns == doomsday)
    return std::nullopt;
  const bool has_reserve = wanted.level != priority::high && sharing_.reserved_quota > 0;
  return error{error_code::quota_exhausted,
               fmt::format("no terminal of agent {} has quota for {} until {}{}", in_quotes(host.key()),
                           wanted.cost == 1 ? "a command" : fmt::format("{} commands", wanted.cost),
                           host.defs().zone.format(returns),
                           has_reserve ? ", beside what is kept for high priority" : ""),
               pack_map("returns_at", returns)};
}

error pool::shortage(context& host, const wish& wanted) const {
  const std::int64_t reserved = wanted.level == priority::high ? 0 : reserved_terminals();
  return {error_code::busy,
          fmt::format("no terminal of agent {} that would do came free in time; {} of {} are logged in{}",
                      in_quotes(host.key()), logged_in_, members_.size(),
                      logged_in_ == 0 ? ", and terminal.list says why"
                      : reserved > 0  ? fmt::format(", and {} kept for high priority", reserved)
                                      : "")};
}

std::size_t pool::memory() const {
  constexpr std::size_t bytes_each = 320;
  return sizeof *this + (members_.size() + deadlines_.size()) * bytes_each;
}

std::string pool::inspect(context& /*host*/) {
  std::vector<std::string_view> free;
  free.reserve(free_.size());
  for (const auto& each : free_)
    free.push_back(each.second->definition->terminal_no);
  return pack_map("terminals", members_.size(), "free", free, "offered", offers_.size(), "reserved",
                  reserved_terminals(), "waiting", deadlines_.size());
}

} // namespace troupe
