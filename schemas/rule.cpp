#include "schemas/rule.hpp"

#include "schemas/definitions.hpp"

#include <mutex>

namespace troupe {
namespace {

related_event read_related(const field& given, const calendar& zone) {
  given.allow({"action", "where", "within", "same"});
  if (!given["action"])
    given["action"].fail("is required");
  related_event made{filter::read(given, zone), given["within"].length(1ms, 24h * 366), {}};
  for (const std::string& name : given["same"].ids())
    made.same.push_back(event_field::named(name));
  return made;
}

void read_once(rule_definition& made, const field& given) {
  using repetition = rule_definition::repetition;
  const std::string_view word = given.content().text();
  made.once = word == "ever" ? repetition::ever : word == "always" ? repetition::always : repetition::after_pause;
  if (made.once == repetition::after_pause && !given.content().is_number() && !parse_duration(word))
    given.fail(fmt::format("{}: ever, always, or a duration such as 7d", given ? "expected" : "is required"));
  if (made.once == repetition::after_pause)
    made.pause = given.length();
}

} // namespace

rule_definition rule_definition::read(const std::string& name, const field& given, const feature_set& declared,
                                      const calendar& zone) {
  given.allow({"action", "where", "when", "after", "unless", "once", "max_age", "emit", "batch"});
  rule_definition made{name, filter::read(given, zone), static_cast<bool>(given["action"]), given["batch"].is_set()};
  if (!made.on_events && (!made.on_batch || given["where"]))
    given["action"].fail("is required: the action, or the actions, after which the rule is tested");
  made.when = declared.read_when(given["when"], zone);
  const std::string used = declared.pack_for(names_in(made.when));
  made.features = feature_set::unpack(value{used}, zone);
  if (made.on_batch && (given["after"] || given["unless"]))
    given["batch"].fail("cannot go with `after` or `unless`, which need an event");
  if (made.on_batch &&
      std::ranges::none_of(made.features.aggregates(), [](const auto& each) { return each.second->takes_batch(); }))
    given["batch"].fail(
        "needs a `when` on a feature that takes batch rows: a count, sum or distinct count with `days`");
  for (const field& each : given["after"].one_or_many())
    made.after.push_back(read_related(each, zone));
  if (given["unless"])
    made.unless = read_related(given["unless"], zone);
  read_once(made, given["once"]);
  if (given["max_age"])
    made.max_age = given["max_age"].length();
  made.stream = given["emit"].id();
  made.packed = pack_list(name, given.content(), raw{used}, zone.name());
  return made;
}

std::shared_ptr<const rule_definition> rule_definition::unpack(std::string_view packed) {
  // One object for all threads, since profiles know a feature that they track by its address.
  static std::mutex mutex;
  static absl::flat_hash_map<std::string, std::shared_ptr<const rule_definition>> known;
  const std::lock_guard lock{mutex};
  if (const auto found = known.find(absl::string_view{packed.data(), packed.size()}); found != known.end())
    return found->second;
  if (known.size() >= 10'000)
    known.clear();
  const value parts{packed};
  const calendar zone = calendar::named(parts.item(3).text()).value_or(calendar{});
  return known[std::string{packed}] = std::make_shared<const rule_definition>(read(
             std::string{parts.item(0).text()}, field{parts.item(1)}, feature_set::unpack(parts.item(2), zone), zone));
}

} // namespace troupe
