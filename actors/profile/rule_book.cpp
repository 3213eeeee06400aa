#include "actors/profile/rule_book.hpp"

#include "actors/profile/feature_reader.hpp"
#include "actors/stream/messages.hpp"
#include "schemas/digest.hpp"

namespace troupe {
namespace {

using repetition = rule_definition::repetition;

constexpr std::size_t most_waits = 1000;
/// How many events back a step of a sequence is looked for.
constexpr int deepest_search = 10'000;
/// Nodes' clocks may differ by this, and an event that one has timed still counts for the next.
constexpr duration clock_slack = 1min;
constexpr duration delivery_patience = 5s;

bool is_related(const related_event& wanted, const stored_event& candidate, const stored_event& cause) {
  return candidate.id() != cause.id() && wanted.takes.matches(candidate) &&
         std::all_of(wanted.same.begin(), wanted.same.end(),
                     [&](const event_field& part) { return same(candidate.get(part), cause.get(part)); });
}

/// Each step is within its time of the next. The latest that fits need not be the one that leads
/// furthest back, so all that fit are kept.
bool follows_sequence(context& host, history& past, const rule_definition& rule, const stored_event& cause) {
  using place = std::pair<moment, std::string>;
  std::vector<place> later{{cause.time(), std::string{cause.id()}}}; // Newest first.
  for (auto step = rule.after.rbegin(); step != rule.after.rend() && !later.empty(); ++step) {
    const bool is_first = std::next(step) == rule.after.rend();
    std::vector<place> found;
    auto nearest = later.begin();
    int left = deepest_search;
    const interval span{later.back().first - step->within - 1ms, later.front().first};
    past.events().scan(host, span, event_log::order::falling, [&](const stored_event& held) {
      while (std::next(nearest) != later.end() && std::next(nearest)->first >= held.time() &&
             std::next(nearest)->second != held.id())
        ++nearest;
      if (nearest->second != held.id() && nearest->first - held.time() <= step->within &&
          is_related(*step, held, cause))
        found.emplace_back(held.time(), held.id());
      return --left > 0 && (!is_first || found.empty());
    });
    later = std::move(found);
  }
  return !later.empty();
}

} // namespace

void rule_book::restore(value saved) {
  rewards_ = saved.item(1).natural();
  latest_ = moment_of(saved.item(2));
  for (const auto [name, time] : saved.item(3).members())
    paid_.emplace_back(name.text(), moment_of(time));
  for (const value each : saved.item(4).items())
    bytes_ +=
        waits_
            .emplace(moment_of(each.item(0)), wait{std::string{each.item(1).text()}, moment_of(each.item(2)),
                                                   std::string{each.item(3).text()}, std::string{each.item(4).text()}})
            ->second.bytes();
  for (const value each : saved.item(5).items())
    bytes_ +=
        (owed_[each.item(0).natural()] = {std::string{each.item(1).text()}, std::string{each.item(2).text()}}).bytes();
  for (const auto [name, last] : saved.item(6).members())
    stages_.emplace(name.text(), last.packed());
}

void rule_book::save(packer& out) const {
  out.list(7).put_all(owed_.empty() ? next_deadline() : moment{}, rewards_, latest_).map(paid_.size());
  for (const auto& [name, time] : paid_)
    out.put_all(name, time);
  out.list(waits_.size());
  for (const auto& [due, each] : waits_)
    out.put_list(due, blob{each.rule}, each.time, each.id, blob{each.body});
  out.list(owed_.size());
  for (const auto& [number, each] : owed_)
    out.put_list(number, each.stream, blob{each.item});
  out.map(stages_.size());
  for (const auto& [name, last] : stages_)
    out.put_all(name, raw{last});
}

std::size_t rule_book::memory() const { return sizeof *this + paid_.capacity() * sizeof paid_[0] + bytes_; }

bool rule_book::may_pay(const rule_definition& rule, moment at) const {
  const auto last = std::find_if(paid_.begin(), paid_.end(), [&](const auto& each) { return each.first == rule.name; });
  return last == paid_.end() || rule.once == repetition::always ||
         (rule.once == repetition::after_pause && at >= last->second + rule.pause);
}

void rule_book::pay_if_earned(context& host, history& past, const rule_definition& rule, const stored_event& cause,
                              moment at) {
  // An event from a fast clock must not put the next reward off, nor bring it forward.
  const moment paid_at = rule.unless ? at : std::min(cause.time(), latest_);
  feature_reader figures{
      host, past, rule.features, {at, at, at == latest_, rule.unless ? std::nullopt : std::optional{cause.time()}}};
  if (!may_pay(rule, paid_at) || !figures.meets(rule.when))
    return;
  const auto last = std::find_if(paid_.begin(), paid_.end(), [&](const auto& each) { return each.first == rule.name; });
  if (last == paid_.end())
    paid_.emplace_back(rule.name, paid_at);
  else
    last->second = std::max(last->second, paid_at);
  const std::string name = pack(rule.name, host.key(), rule.once == repetition::ever ? "" : cause.id());
  packer item;
  item.map(4).put_all("id", id_from(name), "rule", rule.name, "user", host.key(), "event");
  cause.put(item, host.key());
  owe(rule.stream, item.take());
}

void rule_book::owe(std::string_view stream, std::string item) {
  bytes_ += (owed_[++rewards_] = {std::string{stream}, std::move(item)}).bytes();
}

value rule_book::stage(std::string_view feature_name) const {
  const auto found = stages_.find(feature_name);
  return found == stages_.end() ? value{} : value{found->second};
}

void rule_book::enter_stage(context& host, moment time, std::string_view feature_name, value next,
                            std::string_view stream) {
  latest_ = std::max(latest_, time);
  const value last = stage(feature_name);
  if (same(last, next))
    return;
  owe(stream, pack_map("id", id_from(pack(feature_name, host.key(), time, rewards_)), "feature", feature_name, "user",
                       host.key(), "from", last, "to", next, "time", time));
  stages_[std::string{feature_name}] = next.packed();
}

void rule_book::forget_all_but_payments() {
  waits_.clear();
  owed_.clear();
  stages_.clear();
  bytes_ = 0;
}

void rule_book::test(context& host, history& past, value rules, const stored_event& added, moment arrived) {
  const moment newest = past.events().edge(host, event_log::order::falling).value_or(arrived);
  latest_ = std::max({latest_, arrived, std::min(newest, arrived + clock_slack)});
  for (const value packed : rules.items()) {
    const auto rule = rule_definition::unpack(packed.text());
    if ((rule->once == repetition::ever && !may_pay(*rule, latest_)) || !follows_sequence(host, past, *rule, added))
      continue;
    if (!rule->unless)
      pay_if_earned(host, past, *rule, added, std::max(latest_, added.time()));
    else if (waits_.size() < most_waits)
      bytes_ +=
          waits_
              .emplace(added.time() + rule->unless->within, wait{std::string{packed.text()}, added.time(),
                                                                 std::string{added.id()}, std::string{added.body()}})
              ->second.bytes();
  }
}

void rule_book::pass_deadline(context& host, history& past, moment time, value rule_names) {
  for (; !waits_.empty() && waits_.begin()->first <= time; waits_.erase(waits_.begin())) {
    const auto& [due, ended] = *waits_.begin();
    bytes_ -= ended.bytes();
    const auto rule = rule_definition::unpack(ended.rule);
    const stored_event cause{ended.time, ended.id, ended.body};
    bool stands = false;
    for (const value name : rule_names.items())
      stands = stands || name.text() == rule->name;
    past.events().scan(host, {ended.time - 1ms, due}, event_log::order::rising, [&](const stored_event& held) {
      return stands = stands && !is_related(*rule->unless, held, cause);
    });
    if (stands)
      pay_if_earned(host, past, *rule, cause, due);
  }
}

void rule_book::note_delivered(std::uint64_t number) {
  if (const auto found = owed_.extract(number))
    bytes_ -= found.mapped().bytes();
}

instant rule_book::deliver(context& host) {
  if (owed_.empty())
    return never;
  const clocks now = host.now();
  // The oldest is due again first. Until then, only those at the end can be new.
  const bool is_overdue = owed_.begin()->second.next_try <= now.steady;
  auto first = owed_.end();
  while (first != owed_.begin() && (is_overdue || std::prev(first)->second.next_try == instant::min()))
    --first;
  for (; first != owed_.end(); ++first) {
    first->second.next_try = now.steady + delivery_patience;
    host.deliver({stream_kind_id, first->second.stream},
                 pack_append(now.wall, host.key(), true, first->second.item, latest_),
                 pack(profile_item::delivered, first->first));
  }
  return owed_.begin()->second.next_try;
}

std::string rule_book::inspect() const {
  collector paid;
  for (const auto& [name, time] : paid_)
    paid.add().put_map("rule", name, "time", time);
  return pack_map("paid", raw{paid.as_list()}, "waiting", waits_.size(), "undelivered", owed_.size());
}

} // namespace troupe
