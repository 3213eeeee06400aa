#include "schemas/filter.hpp"

#include <algorithm>

namespace troupe {
namespace {

using test = condition::test;
constexpr std::array<std::string_view, 6> test_names{"eq", "ne", "lt", "lte", "gt", "gte"};

bool same_type(value left, value right) { return left.is_number() ? right.is_number() : left.kind() == right.kind(); }

bool passes(const condition& rule, value item) {
  if (rule.how == test::eq || rule.how == test::ne) {
    const auto at = std::partition_point(rule.operands.begin(), rule.operands.end(), [&](const std::string& operand) {
      return std::is_lt(compare(value{operand}, item));
    });
    return at != rule.operands.end() && std::is_eq(compare(value{*at}, item));
  }
  const value bound{rule.operands.front()};
  if (!same_type(item, bound))
    return false;
  const std::partial_ordering order = compare(item, bound);
  switch (rule.how) {
  case test::lt: return std::is_lt(order);
  case test::lte: return std::is_lteq(order);
  case test::gt: return std::is_gt(order);
  default: return std::is_gteq(order);
  }
}

std::string read_operand(const event_field& subject, const field& given, const calendar& zone) {
  if (!given || subject.which == event_field::part::attr)
    return given.scalar();
  return subject.which == event_field::part::time ? pack(given.time(zone)) : pack(given.text());
}

condition read_condition(const event_field& subject, test how, const field& given, const calendar& zone) {
  condition rule{subject, how, {}};
  const bool is_set = given.content().is_list() && (how == test::eq || how == test::ne);
  for (const field& operand : is_set ? given.items() : std::vector{given})
    rule.operands.push_back(read_operand(subject, operand, zone));
  if (how > test::ne && !value{rule.operands[0]}.is_number() && !value{rule.operands[0]}.is_string())
    given.fail("expected a number or text to compare with");
  rule.sort_operands();
  return rule;
}

} // namespace

std::partial_ordering compare(value left, value right) {
  if (!same_type(left, right))
    return left.kind() <=> right.kind();
  if (left.is_number())
    return left.number() <=> right.number();
  if (left.is_boolean())
    return left.boolean() == right.boolean() ? std::partial_ordering::equivalent
                                             : static_cast<int>(left.boolean()) <=> static_cast<int>(right.boolean());
  return left.text() <=> right.text();
}

void condition::sort_operands() {
  std::sort(operands.begin(), operands.end(), [](const std::string& left, const std::string& right) {
    return std::is_lt(compare(value{left}, value{right}));
  });
}

bool condition::holds(value found) const {
  for (const value item : found.each())
    if (passes(*this, item))
      return how != test::ne;
  return how == test::ne;
}

bool condition::comparable(value found) const {
  for (const value item : found.each())
    if (!item.is_nil() && std::none_of(operands.begin(), operands.end(), [&](const std::string& operand) {
          return value{operand}.is_nil() || same_type(value{operand}, item);
        }))
      return false;
  return true;
}

std::vector<condition> read_conditions(const field& where, const calendar& zone, bool are_names) {
  std::vector<condition> made;
  constexpr std::size_t most_fields = 64;
  if (where.content().size() > most_fields)
    where.fail(fmt::format("names more than {} fields", most_fields));
  for (const auto& [name, wanted] : where.members()) {
    const event_field subject = are_names ? event_field{event_field::part::attr, name} : event_field::named(name);
    if (!wanted.content().is_map()) {
      made.push_back(read_condition(subject, test::eq, wanted, zone));
      continue;
    }
    wanted.allow(test_names);
    if (wanted.content().size() == 0)
      wanted.fail("needs one of eq, ne, lt, lte, gt and gte");
    for (const auto& [test_name, operand] : wanted.members()) {
      const auto how = std::find(test_names.begin(), test_names.end(), test_name) - test_names.begin();
      made.push_back(read_condition(subject, static_cast<test>(how), operand, zone));
    }
  }
  std::sort(made.begin(), made.end(), [](const condition& left, const condition& right) {
    return std::pair{left.subject.name(), left.how} < std::pair{right.subject.name(), right.how};
  });
  return made;
}

interval read_period(const field& request, const calendar& zone) {
  return {request["from"] ? request["from"].time(zone) - 1ms : dawn,
          request["to"] ? request["to"].time(zone) : doomsday};
}

filter filter::read(const field& definition, const calendar& zone) {
  filter made;
  for (const field& action : definition["action"].one_or_many())
    made.actions.push_back(action.id());
  if (definition["action"] && made.actions.empty())
    definition["action"].fail("is an empty list; leave it out to take every action");
  std::sort(made.actions.begin(), made.actions.end());

  made.conditions = read_conditions(definition["where"], zone);
  return made;
}

bool filter::takes_action(std::string_view action) const {
  if (actions.size() == 1)
    return actions.front() == action;
  return actions.empty() || std::binary_search(actions.begin(), actions.end(), action);
}

std::string filter::signature() const {
  packer out;
  out.put(actions).list(conditions.size());
  for (const condition& rule : conditions) {
    out.list(3).put_all(rule.subject.name(), rule.how).list(rule.operands.size());
    for (const std::string& operand : rule.operands)
      out.put(raw{operand});
  }
  return out.take();
}

} // namespace troupe
