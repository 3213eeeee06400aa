#include "actors/gateway/field_audit.hpp"

namespace troupe {
namespace {

bool all_numbers(value content) {
  for (const value item : content.each())
    if (!item.is_number() && !item.is_nil())
      return false;
  return true;
}

} // namespace

field_audit::field_audit(const definitions& defs) {
  for (const auto& [name, subject] : defs.features.aggregates()) {
    if (subject->by)
      probes_.push_back({name, subject.get(), &subject->by->part, nullptr});
    if (subject->of)
      probes_.push_back({name, subject.get(), &*subject->of, nullptr});
    const event_field* previous = nullptr;
    for (const condition& test : subject->events.conditions) {
      // A test for nil expects the field to be missing, and a range is two tests of one field.
      if (!test.operands.empty() && !value{test.operands.front()}.is_nil() &&
          (previous == nullptr || test.subject != *previous))
        probes_.push_back({name, subject.get(), &test.subject, &test});
      previous = &test.subject;
    }
  }
}

void field_audit::check(const stored_event& event) {
  for (probe& current : probes_) {
    const filter& wanted = current.subject->events;
    if (!(current.test != nullptr ? wanted.takes_action(event.action()) : wanted.matches(event)))
      continue;
    const value content = event.get(*current.field);
    if (content.is_nil())
      ++current.missing;
    else if (current.test != nullptr
                 ? !current.test->comparable(content)
                 : current.subject->needs_numbers() && *current.field == current.subject->of && !all_numbers(content))
      ++current.mistyped;
  }
}

void field_audit::report(warning_counts& into) const {
  for (const probe& current : probes_) {
    const auto add = [&](std::uint64_t count, std::string_view problem) {
      if (count > 0)
        into[fmt::format("feature {}: {} {}", in_quotes(current.feature_name), in_quotes(current.field->name()),
                         problem)] += count;
    };
    add(current.missing, "is missing");
    add(current.mistyped, current.test != nullptr ? "has another type than its `where` tests for" : "is not a number");
  }
}

} // namespace troupe
