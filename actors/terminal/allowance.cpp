#include "actors/terminal/allowance.hpp"

#include "actors/terminal/ledger.hpp"
#include "actors/terminal/messages.hpp"

#include <deque>

namespace troupe {
namespace {

/// A message is a list of one of these, a count, and then a patience or the times of a grant.
enum class allowance_verb : std::uint8_t { spend, take_back, describe };

class allowance final : public entity {
public:
  void restore(std::string_view state) override { stored_ = state; }
  verdict apply(context& /*host*/, std::string_view item) override {
    stored_ = item;
    return verdict::applied;
  }
  void save(context& /*host*/, snapshot& out) override { out.state.put(raw{stored_}); }

  void attend(context& host) override {
    follow_catalog(host);
    const clocks now = host.now();
    is_leaving_ = host.leave_by() != never;
    instant next = never;
    while (!waiters_.empty() && (!waiters_.front().done.is_awaited() || settle_first(host, next)))
      waiters_.pop_front();
    // `next` is set only while the first waits for quota, which may be for longer than those behind it will.
    if (next != never)
      next = std::min(next, dismiss_late(host));
    const bool needs_credit = !waiters_.empty() && ledger_.wants_credit(now, waiters_.front().commands);
    const bool has_finished = !is_wanted() && ledger_.has_open_credit();
    if (!is_storing_ && now.steady >= store_retry_ && (needs_credit || has_finished || ledger_.is_stale())) {
      packer item;
      ledger_.prepare(item, now, needs_credit ? std::optional{waiters_.front().commands} : std::nullopt);
      is_storing_ = true;
      host.store(item.bytes());
    }
    host.wake_at(store_retry_ > now.steady ? std::min(next, store_retry_) : next);
  }

  void handle(context& host, value message, reply& done) override {
    follow_catalog(host);
    const std::int64_t commands = message.item(1).integer();
    const auto verb = enum_of<allowance_verb>(message.item(0));
    if (verb == allowance_verb::describe)
      return done(ledger_.limits().describe(host.now()));
    if (verb == allowance_verb::spend && waiters_.size() >= most_waiters)
      refuse(error_code::busy, "{} requests already wait for this service's quota", most_waiters);
    if (verb == allowance_verb::spend) {
      waiters_.push_back(
          {commands, host.now().steady + duration_of(message.item(2)), message.item(3).natural(), std::move(done)});
      earliest_deadline_ = std::min(earliest_deadline_, waiters_.back().deadline);
      return attend(host);
    }
    if (const value grant = message.item(2); grant.item(0).natural() == life_) {
      ledger_.limits().take_back({moment_of(grant.item(1)), instant{instant::duration{grant.item(2).integer()}}},
                                 commands);
    }
    done.acknowledge();
    attend(host);
  }

  void on_stored(context& host, const std::optional<error>& failure) override {
    ledger_.on_stored(!failure);
    is_storing_ = false;
    store_retry_ = failure ? host.now().steady + 500ms : instant::min();
    for (; failure && !waiters_.empty(); waiters_.pop_front())
      waiters_.front().done(not_now("the service's quota cannot be stored: " + failure->message));
    attend(host);
  }

  bool resident() const override { return is_wanted() || is_storing_; }
  std::size_t memory() const override { return sizeof *this + stored_.size() + waiters_.size() * sizeof(waiter); }
  std::string inspect(context& host) override {
    return pack_map("limits", raw{ledger_.limits().describe(host.now())}, "waiting", waiters_.size());
  }

private:
  static constexpr std::size_t most_waiters = 10'000;

  struct waiter {
    std::int64_t commands;
    instant deadline;
    std::uint64_t lease; ///< A hash, or 0.
    reply done;
  };

  bool is_wanted() const { return !limits_.empty() && !is_leaving_; }

  void follow_catalog(context& host) {
    const definitions& defs = host.defs();
    if (life_ == 0) {
      life_ = host.random() | 1U;
      if (!stored_.empty())
        ledger_.limits().restore(value{stored_}, defs.zone, host.now(), 0ms, 1);
    }
    static const service_definition removed;
    const auto found = defs.services.find(host.key());
    const service_definition& current = found == defs.services.end() ? removed : *found->second;
    if (current.limits == limits_)
      return;
    limits_ = current.limits;
    ledger_.limits().configure(limits_, current.created, defs.zone, host.now());
    ledger_.void_credit();
  }

  /// Commands that are queued under the same lease were meant to follow it, and are refused with it.
  void turn_away(waiter& first, const error& reason) {
    first.done(reason);
    if (first.lease != 0)
      for (waiter& each : waiters_)
        if (&each != &first && each.lease == first.lease && each.deadline >= first.deadline)
          each.done(reason);
  }

  static error at_limit(context& host) {
    return {error_code::busy, fmt::format("service {} is at its limit", in_quotes(host.key()))};
  }

  /// Returns the next deadline.
  instant dismiss_late(context& host) {
    if (host.now().steady < earliest_deadline_)
      return earliest_deadline_;
    earliest_deadline_ = never;
    for (waiter& each : waiters_)
      if (each.deadline > host.now().steady)
        earliest_deadline_ = std::min(earliest_deadline_, each.deadline);
      else if (each.done.is_awaited())
        turn_away(each, at_limit(host));
    return earliest_deadline_;
  }

  /// Returns whether the first waiter has been answered. If not, `next` is when to look again.
  bool settle_first(context& host, instant& next) {
    waiter& first = waiters_.front();
    const clocks now = host.now();
    const headroom room = ledger_.limits().room(now, 0, first.commands);
    if (is_leaving_) {
      first.done(not_now("the service's quota is moving to another node"));
    } else if (room.lasting < first.commands) {
      turn_away(first, error{error_code::quota_exhausted,
                             fmt::format("the quota of service {} is spent until {}", in_quotes(host.key()),
                                         host.defs().zone.format(room.lasting_until)),
                             pack_map("returns_at", room.lasting_until)});
    } else if (first.done.abandoned() ||
               (room.now < first.commands && std::max(room.slides_open, now.steady) >= first.deadline)) {
      turn_away(first, at_limit(host));
    } else if (room.now >= first.commands && ledger_.covers(now, first.commands)) {
      ledger_.spend(now, first.commands);
      ledger_.limits().settle(now);
      first.done(pack_list(life_, now.wall, now.steady.time_since_epoch().count()));
    } else {
      next = room.now < first.commands ? std::min(room.grows, first.deadline) : never;
      return false;
    }
    return true;
  }

  std::string stored_;
  ledger ledger_;
  std::vector<quota_limit> limits_;
  std::deque<waiter> waiters_;
  std::uint64_t life_ = 0; ///< Names this start, whose clock its grants were timed by.
  instant earliest_deadline_ = never;
  instant store_retry_ = instant::min();
  bool is_storing_ = false;
  bool is_leaving_ = false;
};

std::vector<std::string> limited_services(const definitions& before, const definitions& after) {
  std::vector<std::string> names;
  for (const definitions* each : {&before, &after})
    for (const auto& [name, service] : each->services)
      if (!service->limits.empty())
        names.push_back(name);
  return names;
}

std::int64_t commands_sent(const answer& outcome, std::int64_t most) {
  if (!may_have_sent(outcome))
    return 0;
  const std::string& told = outcome ? *outcome : outcome.error().details;
  const value sent = told.empty() ? value{} : value{told}["sent"];
  return sent.is_nil() ? most : sent.integer();
}

} // namespace

bool may_have_sent(const answer& outcome) {
  return outcome || outcome.error().code == error_code::incomplete ||
         outcome.error().code == error_code::outcome_unknown;
}

std::string allowance_question() { return pack_list(allowance_verb::describe); }

void within_allowance(front& node, const service_definition& caller, std::int64_t commands, duration patience,
                      starter start, reply done, std::string_view lease) {
  if (caller.limits.empty())
    return start(std::move(done));
  if (std::any_of(caller.limits.begin(), caller.limits.end(),
                  [&](const auto& limit) { return limit.commands < commands; }))
    return done(error{error_code::bad_request, fmt::format("{} commands at once are more than a limit of service {}",
                                                           commands, in_quotes(caller.name))});
  const address keeper{allowance_kind_id, caller.name};
  const departure gone = done.caller();
  auto on_grant = [&node, keeper, commands, start = std::move(start), done = std::move(done)](answer grant) mutable {
    if (!grant)
      return done(std::move(grant));
    const departure still_there = done.caller();
    done.mark_doubtful();
    start(reply{[&node, keeper, commands, grant = std::move(*grant), done = std::move(done)](answer outcome) mutable {
                  if (const std::int64_t unsent = commands - commands_sent(outcome, commands); unsent > 0)
                    node.ask(keeper, pack_list(allowance_verb::take_back, unsent, raw{grant}), reply{});
                  done(std::move(outcome));
                },
                still_there});
  };
  node.ask(keeper, pack_list(allowance_verb::spend, commands, patience, lease.empty() ? 0 : hash_of(lease)),
           reply{std::move(on_grant), gone});
}

kind allowance_kind() {
  return {.id = allowance_kind_id,
          .name = "allowance",
          .make = [] { return std::unique_ptr<entity>{std::make_unique<allowance>()}; },
          .affected = limited_services,
          .is_once_only =
              [](value message) { return enum_of<allowance_verb>(message.item(0)) == allowance_verb::take_back; }};
}

} // namespace troupe
