#include "actors/profile/profile.hpp"

#include "schemas/limits.hpp"

#include <charconv>

namespace troupe {
namespace {

using order = event_log::order;

/// Events expire together, a little after they are due, so that expiry costs little.
bool is_overdue(moment oldest, const definitions& defs, moment now) {
  return defs.keep && oldest <= now - *defs.keep - std::min<duration>(*defs.keep / 8, 1h);
}

/// One query goes to many users in a row, and is read once.
const feature& read_query(const field& request, const calendar& zone) {
  thread_local std::string last_request;
  thread_local feature last;
  std::string current = pack(request.content(), zone.name());
  if (current != last_request) {
    last = feature::read(request, zone);
    last_request = std::move(current);
  }
  return last;
}

/// A cursor is the time and the id of the last event given, with a colon between them.
std::pair<moment, std::string> read_cursor(const field& given) {
  const std::string text = given.text();
  std::int64_t time = 0;
  const char* const rest = std::from_chars(text.data(), text.data() + text.size(), time).ptr;
  if (rest == text.data() || *rest != ':')
    given.fail("is not one that profile.events gave");
  return {moment{duration{time}}, {rest + 1, text.data() + text.size()}};
}

} // namespace

std::optional<moment> profile::alarm(std::string_view state) {
  sequence saved{state};
  // The oldest time, the events, their ids, the archive and the usage.
  for (int skipped = 0; skipped < 5; ++skipped)
    saved.take();
  return rule_book::alarm_in(saved.take());
}

bool profile::may_set_alarm(std::string_view item) {
  const auto type = enum_of<profile_item>(value{item});
  return type != profile_item::event && type != profile_item::expiry && type != profile_item::delivered;
}

bool profile::overdue(std::string_view state, const definitions& defs, moment now) {
  const auto oldest = optional_moment_of(value{state});
  return oldest && is_overdue(*oldest, defs, now);
}

void profile::restore(std::string_view state) {
  sequence saved{state};
  saved.take(); // The oldest time, for `overdue`.
  history_.restore(saved);
  if (const value usage = saved.take(); !usage.is_nil()) {
    usage_ = std::make_unique<usage_book>();
    usage_->restore(usage);
  }
  if (const value rules = saved.take(); !rules.is_nil()) {
    rules_ = std::make_unique<rule_book>();
    rules_->restore(rules);
  }
}

void profile::save(context& host, snapshot& out) {
  out.state.put(history_.events().edge(host, order::rising));
  history_.save(host, out);
  const bool has_rules = rules_ != nullptr;
  if (usage_)
    usage_->save(host, out);
  else if (has_rules)
    out.state.put(std::nullopt);
  if (has_rules)
    rules_->save(out.state);
  if (history_.empty() && !usage_ && !has_rules)
    out.state.clear();
}

verdict profile::add_event(context& host, const stored_event& added, value rules, moment arrived, bool is_own) {
  const verdict outcome = history_.add(host, added.time(), added.id(), added.body(), is_own);
  if (outcome != verdict::applied || rules.size() == 0)
    return outcome;
  if (!rules_)
    rules_ = std::make_unique<rule_book>();
  history_.forget_undeclared(host.defs());
  rules_->test(host, history_, rules, added, arrived);
  return outcome;
}

void profile::apply_usage(context& host, std::string_view pieces) {
  if (!usage_)
    usage_ = std::make_unique<usage_book>();
  for (sequence in{pieces}; !in.done();) {
    if (enum_of<profile_item>(in.take()) == profile_item::caller) {
      usage_->add_caller(in.take().text());
      continue;
    }
    const moment time = moment_of(in.take());
    const std::string_view id = in.take().text();
    const std::string_view body = in.take().text();
    const auto date = enum_of<day>(in.take());
    if (add_event(host, {time, id, body}, in.take(), time, true) == verdict::applied)
      usage_->add(host, date, {time, id, body});
  }
}

verdict profile::apply(context& host, std::string_view item) {
  sequence in{item};
  verdict outcome = verdict::applied;
  switch (enum_of<profile_item>(in.take())) {
  case profile_item::event: {
    const moment time = moment_of(in.take());
    const std::string_view id = in.take().text();
    return history_.add(host, time, id, in.rest());
  }
  case profile_item::live_event: {
    const moment arrived = moment_of(in.take());
    const value rules = in.take();
    outcome = add_event(host, {moment_of(in.take()), in.take().text(), in.rest()}, rules, arrived, false);
    break;
  }
  case profile_item::expiry: history_.expire(host, moment_of(in.take())); break;
  case profile_item::usage:
  case profile_item::caller: apply_usage(host, item); break;
  case profile_item::deadline:
    if (const moment time = moment_of(in.take()); rules_)
      rules_->pass_deadline(host, history_, time, in.take());
    break;
  case profile_item::delivered:
    if (rules_)
      rules_->note_delivered(in.take().natural());
  }
  if (is_owner_)
    tend_rules(host);
  return outcome;
}

void profile::attend(context& host) {
  is_owner_ = true;
  tend_rules(host);
  expire_events(host);
}

void profile::tend_rules(context& host) {
  if (!rules_)
    return;
  const instant next_delivery = rules_->deliver(host);
  const auto deadline = rules_->next_deadline();
  if (!deadline)
    return host.wake_at(next_delivery);
  const clocks now = host.now();
  if (*deadline <= now.wall && !std::exchange(is_storing_, true)) {
    std::vector<std::string_view> names;
    for (const auto& rule : host.defs().rules)
      names.emplace_back(rule.first);
    host.store(pack(profile_item::deadline, now.wall, names));
  }
  // If the store fails, it is tried again then.
  host.wake_at(std::min(next_delivery, *deadline <= now.wall ? now.steady + 1s : now.on_steady(*deadline)));
}

void profile::expire_events(context& host) {
  if (!host.defs().keep || is_storing_)
    return;
  const moment now = host.now().wall;
  const auto oldest = history_.events().edge(host, order::rising);
  if (!oldest || !is_overdue(*oldest, host.defs(), now))
    return;
  moment newest = *oldest;
  int left = 2000; // More would hold up the supervisor's other actors.
  history_.events().scan(host, {dawn, retention_limit(host.defs(), now)}, order::rising, [&](const stored_event& due) {
    newest = due.time();
    return --left > 0;
  });
  is_storing_ = true;
  host.store(pack(profile_item::expiry, newest));
}

void profile::on_stored(context& host, const std::optional<error>& failure) {
  is_storing_ = false;
  if (!failure)
    attend(host);
}

void profile::handle(context& host, value message, reply& done) {
  if (done.unheard())
    return;
  const field request{message.item(1)};
  switch (enum_of<profile_verb>(message.item(0))) {
  case profile_verb::get: return done(get(host, request, host.defs().service(message.item(2).text())));
  case profile_verb::query: return done(query(host, request));
  case profile_verb::events: return done(list_events(host, request, host.defs().service(message.item(2).text())));
  case profile_verb::usage: return done(usage_ ? usage_->answer_for(host, message.item(1)) : pack_list());
  }
}

std::string profile::get(context& host, const field& request, const service_definition& reader) {
  const definitions& defs = host.defs();
  const field given_at = request["at"];
  const std::optional<moment> at = given_at ? std::optional{given_at.time(defs.zone)} : std::nullopt;
  by_name<feature> chosen;
  const field names = request["features"];
  for (const field& name : names.one_or_many())
    chosen.emplace(name.id(), named_in(defs.features, "feature", name.id()));
  const by_name<feature>& wanted = names ? chosen : defs.features;

  history_.forget_undeclared(defs);
  packer values;
  values.reserve(wanted.size() * 32);
  values.map(wanted.size());
  std::vector<std::string> partial;
  for (const auto& [name, subject] : wanted) {
    values.put(name);
    if (!reader.mask.empty() && reader.hides(*subject))
      values.put(std::nullopt);
    else if (!(at ? history_.put_value(host, *subject, *at, host.now().wall, values)
                  : history_.put_present_value(host, subject, host.now().wall, values)))
      partial.push_back(name);
  }
  packer out;
  out.reserve(values.size() + 32);
  out.map(partial.empty() ? 2 : 3).put_all("known", !history_.empty(), "features", raw{values.bytes()});
  if (!partial.empty())
    out.put_all("partial", partial);
  return out.take();
}

std::string profile::query(context& host, const field& request) {
  const feature& subject = read_query(request, host.defs().zone);
  packer out;
  const bool complete =
      history_.put_value(host, subject, moment_of(request["at"].content()), host.now().wall, out.list(2));
  return out.put(complete).take();
}

std::string profile::list_events(context& host, const field& request, const service_definition& reader) {
  const calendar& zone = host.defs().zone;
  const filter wanted = filter::read(request, zone);
  if (reader.hides(wanted))
    refuse(error_code::denied, "where: names an attr that is masked for service {}", in_quotes(reader.name));
  const auto most =
      static_cast<std::size_t>(request["limit"] ? request["limit"].whole(1, limits::events_per_page) : 100);
  const moment after = std::max(request["from"] ? request["from"].time(zone) - 1ms : dawn,
                                retention_limit(host.defs(), host.now().wall));
  std::pair<moment, std::string> end{request["to"] ? request["to"].time(zone) + 1ms : doomsday, {}};
  if (request["cursor"])
    end = std::min(end, read_cursor(request["cursor"]));

  collector page;
  std::string last;
  std::optional<std::string> cursor;
  history_.events().scan_back(host, after, end.first, end.second, [&](const stored_event& held) {
    if (!wanted.matches(held))
      return true;
    if (page.count() == most || page.size() > 4 * mib) {
      cursor = last;
      return false;
    }
    held.put(page.add(), host.key(), reader.mask);
    last = fmt::format("{}:{}", held.time().time_since_epoch().count(), held.id());
    return true;
  });
  return pack_map("events", raw{page.as_list()}, "cursor", cursor);
}

std::string profile::inspect(context& host) {
  const std::string present = get(host, field{value{}}, *service_definition::anonymous());
  event_log& events = history_.events();
  return pack_map("events", events.size(), "oldest", events.edge(host, order::rising), "newest",
                  events.edge(host, order::falling), "features", value{present}["features"], "rules",
                  raw{rules_ ? rules_->inspect() : pack(std::nullopt)});
}

} // namespace troupe
