#include "actors/profile/profile.hpp"

#include "actors/profile/feature_reader.hpp"
#include "actors/profile/intent.hpp"
#include "actors/profile/reads.hpp"
#include "schemas/digest.hpp"

namespace troupe {
namespace {

using order = event_log::order;

/// An older event is a part of an import, in the middle of which a user's stage means nothing.
constexpr duration freshness = 1h;

} // namespace

std::optional<moment> profile::alarm(std::string_view state) {
  sequence saved{state};
  // A spare value, the events, their ids, the archive and the usage.
  for (int skipped = 0; skipped < 5; ++skipped)
    saved.take();
  return rule_book::alarm_in(saved.take());
}

bool profile::may_set_alarm(std::string_view item) {
  const value first{item};
  switch (enum_of<profile_item>(first)) {
  case profile_item::arrival:
  case profile_item::batch: return first.next().next().size() > 0;
  case profile_item::usage:
  case profile_item::caller:
  case profile_item::deadline:
  case profile_item::stage: return true;
  default: return false;
  }
}

bool profile::terms_in(std::string_view item, term_visitor visit) {
  value at{item};
  const auto type = enum_of<profile_item>(at);
  if (type != profile_item::arrival && type != profile_item::event)
    return type == profile_item::expiry || type == profile_item::erasure;
  for (int before_body = type == profile_item::arrival ? 5 : 3; before_body > 0; --before_body)
    at = at.next();
  if (const std::string_view target = stored_event{{}, {}, {at.start(), item.end()}}.target(); !target.empty())
    visit(target);
  return false;
}

void profile::each_term(context& host, term_visitor visit) {
  if (!usage_)
    history_.events().scan(host, {dawn, doomsday}, order::rising, [&](const stored_event& held) {
      if (!held.target().empty())
        visit(held.target());
      return true;
    });
}

rule_book& profile::rules() {
  if (!rules_)
    rules_ = std::make_unique<rule_book>();
  return *rules_;
}

void profile::restore(std::string_view state) {
  sequence saved{state};
  saved.take();
  history_.restore(saved);
  if (const value usage = saved.take(); !usage.is_nil()) {
    usage_ = std::make_unique<usage_book>();
    usage_->restore(usage);
  }
  if (const value book = saved.take(); !book.is_nil())
    rules().restore(book);
  changed_at_ = optional_moment_of(saved.take()).value_or(dawn);
  history_.restore_more(saved);
  if (!saved.done())
    erased_ = std::make_unique<erasure>(
        erasure{moment_of(saved.take()), moment_of(saved.take()), saved.take().natural(), saved.take().natural()});
}

void profile::save(context& host, snapshot& out) {
  out.state.put(std::nullopt);
  history_.save(host, out);
  usage_ ? usage_->save(host, out) : void(out.state.put(std::nullopt));
  rules_ ? rules_->save(out.state) : void(out.state.put(std::nullopt));
  out.state.put(changed_at_);
  if (history_.has_more() || erased_)
    history_.save_more(host, out);
  if (erased_)
    out.state.put_all(erased_->asked, erased_->through, erased_->salt, erased_->nonce);
  if (history_.empty() && erased_ && !(rules_ && rules_->has_work()))
    out.salt = erased_->salt;
  else if (history_.empty() && !usage_ && !rules_)
    out.state.clear();
}

moment profile::changed_at(context& host) {
  // Before format 4 it was not stored.
  return changed_at_ != dawn ? changed_at_ : history_.events().edge(host, order::falling).value_or(dawn);
}

verdict profile::add_event(context& host, const stored_event& added, value rules, moment arrived, bool is_own) {
  if (erased_ && added.time() <= (added.has_own_time() ? erased_->through : erased_->asked))
    return verdict::erased;
  const verdict outcome = history_.add(host, added, is_own);
  if (outcome != verdict::applied)
    return outcome;
  changed_at_ = std::max(changed_at_, arrived);
  if (is_owner_ && !is_own)
    history_.keep_up(host, arrived);
  test_rules(host, rules, added, arrived);
  if (is_owner_ && added.time() >= arrived - freshness)
    store(host, next_stage(host));
  return outcome;
}

void profile::test_rules(context& host, value tested, const stored_event& cause, moment arrived) {
  if (tested.size() == 0)
    return;
  history_.forget_undeclared(host.defs());
  rules().test(host, history_, tested, cause, arrived);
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

verdict profile::apply_batch(context& host, sequence in) {
  const moment arrived = moment_of(in.take());
  const value tested = in.take();
  const std::string_view feature_name = in.take().text();
  const std::uint64_t view = in.take().natural();
  const value rows = in.take();
  verdict outcome = verdict::repeated;
  std::size_t erased_rows = 0;
  for (const value each : rows.items())
    if (erased_ && moment_of(each.item(1)) <= erased_->through)
      ++erased_rows;
    else if (history_.put_row(host, view, enum_of<day>(each.item(0)), each.item(2)))
      outcome = verdict::applied;
  if (outcome == verdict::applied) {
    changed_at_ = std::max(changed_at_, arrived);
    event cause;
    cause.action = "batch";
    cause.target = feature_name;
    packer body;
    cause.pack_body(body);
    test_rules(host, tested, {arrived, id_from(pack(arrived, view, rows)), body.bytes()}, arrived);
    if (is_owner_)
      store(host, next_stage(host));
  }
  return erased_rows == rows.size() ? verdict::erased : outcome;
}

verdict profile::amend(context& host, sequence in) {
  const moment arrived = moment_of(in.take());
  const moment time = moment_of(in.take());
  const std::string_view id = in.take().text();
  const value own = in.take();
  if (!history_.amend(host, time, id, own, in.take()))
    return verdict::repeated;
  changed_at_ = std::max(changed_at_, arrived);
  return verdict::applied;
}

verdict profile::erase(context& host, sequence in) {
  const moment asked = moment_of(in.take());
  const std::uint64_t nonce = in.take().natural();
  if (erased_ && erased_->nonce == nonce)
    return verdict::repeated;
  const bool was_known = !history_.empty();
  if (!erased_)
    erased_ = std::make_unique<erasure>(erasure{dawn, dawn, nonce, nonce});
  // An event from a fast clock must not come back either.
  const moment newest = history_.events().edge(host, order::falling).value_or(dawn);
  *erased_ = {std::max(asked, erased_->asked), std::max({asked, newest, erased_->through}), erased_->salt, nonce};
  history_.clear();
  changed_at_ = dawn;
  if (rules_)
    rules_->forget_all_but_payments();
  return was_known ? verdict::applied : verdict::repeated;
}

verdict profile::apply(context& host, std::string_view item) {
  sequence in{item};
  verdict outcome = verdict::applied;
  switch (const auto type = enum_of<profile_item>(in.take())) {
  case profile_item::event:
  case profile_item::arrival: {
    const moment arrived = type == profile_item::arrival ? moment_of(in.take()) : dawn;
    const value tested = type == profile_item::arrival ? in.take() : value{};
    outcome = add_event(host, {moment_of(in.take()), in.take().text(), in.rest()}, tested, arrived, false);
    break;
  }
  case profile_item::expiry: history_.expire(host, expiry::read(in)); break;
  case profile_item::usage:
  case profile_item::caller: apply_usage(host, item); break;
  case profile_item::batch: outcome = apply_batch(host, in); break;
  case profile_item::amendment: outcome = amend(host, in); break;
  case profile_item::erasure: outcome = erase(host, in); break;
  case profile_item::stage: {
    const moment time = moment_of(in.take());
    const std::string_view feature_name = in.take().text();
    if (const value next = in.take(); !erased_ || !history_.empty() || next.is_nil())
      rules().enter_stage(host, time, feature_name, next, in.take().text());
    break;
  }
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

void profile::store(context& host, const std::optional<std::string>& item) {
  if (item && !std::exchange(is_storing_, true))
    host.store(*item);
}

void profile::attend(context& host) {
  is_owner_ = true;
  tend_rules(host);
  store(host, next_stage(host));
  if (const auto due = is_storing_ ? std::nullopt : history_.next_expiry(host))
    store(host, due->item());
}

bool profile::is_overdue(context& host) { return history_.next_expiry(host) || next_stage(host); }

std::optional<std::string> profile::next_stage(context& host) {
  const feature_set& declared = host.defs().features;
  if (declared.announced().empty() || is_storing_ || usage_)
    return std::nullopt;
  const moment now = host.now().wall;
  history_.forget_undeclared(host.defs());
  feature_reader figures{host, history_, declared, {now, now, is_owner_}};
  for (const std::string& name : declared.announced()) {
    packer next;
    figures.put(declared.named(name), next);
    if (!same(value{next.bytes()}, rules_ ? rules_->stage(name) : value{}))
      return pack(profile_item::stage, now, name, raw{next.bytes()},
                  std::get<stage_list>(declared.named(name).form).stream);
  }
  return std::nullopt;
}

void profile::tend_rules(context& host) {
  if (!rules_)
    return;
  const instant next_delivery = rules_->deliver(host);
  const auto deadline = rules_->next_deadline();
  if (!deadline)
    return host.wake_at(next_delivery);
  const clocks now = host.now();
  if (*deadline <= now.wall && !is_storing_) {
    std::vector<std::string_view> names;
    for (const auto& rule : host.defs().rules)
      names.emplace_back(rule.first);
    store(host, pack(profile_item::deadline, now.wall, names));
  }
  // If the store fails, it is tried again then.
  host.wake_at(std::min(next_delivery, *deadline <= now.wall ? now.steady + 1s : now.on_steady(*deadline)));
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
  const auto reader = [&]() -> const service_definition& { return host.defs().service(message.item(2).text()); };
  switch (enum_of<profile_verb>(message.item(0))) {
  case profile_verb::get: return done(get_features(host, history_, request, reader()));
  case profile_verb::query: return done(query_feature(host, history_, request));
  case profile_verb::events: return done(list_events(host, history_, request, reader()));
  case profile_verb::intent: return done(guess_intent(host, history_, request, reader()));
  case profile_verb::usage: return done(usage_ ? usage_->answer_for(host, message.item(1)) : pack_list());
  }
}

std::string profile::inspect(context& host) {
  const std::string present = get_features(host, history_, field{value{}}, *service_definition::anonymous());
  event_log& events = history_.events();
  return pack_map("events", events.size(), "oldest", events.edge(host, order::rising), "newest",
                  events.edge(host, order::falling), "features", value{present}["features"], "rules",
                  raw{rules_ ? rules_->inspect() : pack(std::nullopt)}, "erased_at",
                  erased_ ? std::optional{erased_->asked} : std::nullopt);
}

} // namespace troupe
