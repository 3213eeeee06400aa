#include "schemas/feature_set.hpp"

#include "schemas/hash.hpp"
#include "schemas/json.hpp"

namespace troupe {
namespace {

/// So that a feature is never made from others so deeply that a stack would overflow.
constexpr std::size_t most_inputs = 200;

declared_feature read_stages(const field& given, const calendar& zone) {
  given.allow({"stages", "emit", "every"});
  stage_list made;
  std::vector<std::string> inputs;
  for (const auto& [stage, when] : given["stages"].members()) {
    if (!made.stages.empty() && made.stages.back().second.empty())
      when.fail(fmt::format("could never be reached, since {} before it has no conditions",
                            in_quotes(made.stages.back().first)));
    for (std::string& name : names_in(made.stages.emplace_back(stage, read_conditions(when, zone, true)).second))
      inputs.push_back(std::move(name));
  }
  if (made.stages.empty())
    given["stages"].fail("is empty: it maps each stage to its conditions on features");
  if (given["emit"])
    made.stream = given["emit"].id();
  if (given["every"])
    made.every = given["every"].length(1s, 24h);
  return {std::move(made), std::move(inputs), {}};
}

declared_feature read_declared(const std::string& name, const field& given, const calendar& zone) {
  if (given["stages"])
    return read_stages(given, zone);
  if (given["compute"]) {
    given.allow({"compute"});
    const formula sum{given["compute"]};
    return {sum, sum.names(), {}};
  }
  std::vector<std::string_view> keys{feature::keys.begin(), feature::keys.end()};
  keys.insert(keys.end(), {"compute", "stages"});
  given.allow(keys);
  feature made = feature::read(given, zone);
  made.view = made.takes_batch() ? hash_of(name, made.signature) : 0;
  return {std::make_shared<const feature>(std::move(made)), {}, {}};
}

void check_test(const declared_feature& tested, const condition& test, const field& given) {
  const auto* aggregate = tested.aggregate();
  if (aggregate != nullptr && (*aggregate)->by)
    given.fail("has a value for each group of its `by`, and cannot be tested; declare one with a `where`");
  const auto* list = std::get_if<stage_list>(&tested.form);
  if (list == nullptr) {
    if ((aggregate == nullptr || (*aggregate)->gives_number()) && !test.comparable(value{pack(0).c_str()}))
      given.fail("is a number, and would never pass a test for anything else");
    return;
  }
  if (test.how > condition::test::ne)
    given.fail("is a stage, which has no order; give one, a list, or {ne: ...}");
  for (const std::string& operand : test.operands) {
    const value wanted{operand};
    if (!wanted.is_nil() &&
        std::ranges::none_of(list->stages, [&](const auto& each) { return each.first == wanted.text(); }))
      given.fail(unknown_in(list->stages, "stage", text_of(wanted)));
  }
}

/// A feature that gives events' times or targets is tested as a `where` would test those.
void adapt_operands(const declared_feature& tested, condition& test) {
  const feature* subject = tested.aggregate() != nullptr ? tested.aggregate()->get() : nullptr;
  if (subject == nullptr || !subject->of || subject->of->which == event_field::part::attr ||
      (subject->gives_number() && !subject->needs_numbers()))
    return;
  for (std::string& operand : test.operands) {
    const value given{operand};
    try {
      if (subject->of->which == event_field::part::time && given.is_string())
        operand = pack(subject->zone.parse(given.text()));
      else if (subject->of->which != event_field::part::time && given.is_number())
        operand = pack(text_of(given));
    } catch (const refusal&) {
      // It is no time, and stays text.
    }
  }
  test.sort_operands();
}

} // namespace

std::vector<std::string> names_in(const std::vector<condition>& when) {
  std::vector<std::string> names;
  names.reserve(when.size());
  for (const condition& test : when)
    names.push_back(test.subject.attr_name);
  return names;
}

feature_set feature_set::unpack(value packed, const calendar& zone) {
  feature_set made;
  for (const auto [name, written] : packed.members())
    made.define(std::string{name.text()}, field{written}, zone);
  for (const auto [name, written] : packed.members())
    made.link(std::string{name.text()}, field{written}, zone);
  return made;
}

const declared_feature& feature_set::define(const std::string& name, const field& given, const calendar& zone) {
  declared_feature& made = all_.emplace(name, read_declared(name, given, zone)).first->second;
  made.written = given.content().packed();
  if (const auto* aggregate = made.aggregate())
    aggregates_.emplace_back(name, *aggregate);
  if (const auto* list = std::get_if<stage_list>(&made.form); list != nullptr && !list->stream.empty())
    announced_.push_back(name);
  return made;
}

void feature_set::link(const std::string& name, const field& given, const calendar& zone) {
  declared_feature& checked = all_.at(name);
  std::size_t index = 0;
  for (const auto& stage : given["stages"].members())
    std::get<stage_list>(checked.form).stages[index++].second = read_when(stage.second, zone);
  for (const std::string& input : given["compute"] ? checked.inputs : std::vector<std::string>{}) {
    const auto found = all_.find(input);
    if (found == all_.end())
      given["compute"].fail(unknown_in(all_, "feature", input));
    const auto* aggregate = found->second.aggregate();
    if (aggregate != nullptr ? (*aggregate)->by || (*aggregate)->gives_list()
                             : std::holds_alternative<stage_list>(found->second.form))
      given["compute"].fail(fmt::format("feature {} is not a number", in_quotes(input)));
  }
  const std::set<std::string> inputs = with_inputs(checked.inputs);
  if (inputs.contains(name))
    given.fail("is made from itself");
  if (inputs.size() > most_inputs)
    given.fail(fmt::format("is made from more than {} features", most_inputs));
}

std::vector<condition> feature_set::read_when(const field& when, const calendar& zone) const {
  std::vector<condition> tests = read_conditions(when, zone, true);
  for (condition& test : tests) {
    const std::string& name = test.subject.attr_name;
    if (!all_.contains(name))
      when[name].fail(unknown_in(all_, "feature", name));
    adapt_operands(named(name), test);
    check_test(named(name), test, when[name]);
  }
  return tests;
}

std::set<std::string> feature_set::with_inputs(std::vector<std::string> names) const {
  std::set<std::string> found;
  while (!names.empty()) {
    const auto next = all_.find(names.back());
    names.pop_back();
    if (next != all_.end() && found.insert(next->first).second)
      names.insert(names.end(), next->second.inputs.begin(), next->second.inputs.end());
  }
  return found;
}

std::string feature_set::pack_for(std::vector<std::string> names) const {
  collector used;
  for (const std::string& name : with_inputs(std::move(names)))
    used.add().put_all(name, raw{named(name).written});
  return used.as_map();
}

} // namespace troupe
