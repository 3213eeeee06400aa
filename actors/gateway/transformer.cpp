#include "actors/gateway/transformer.hpp"

#include "actors/gateway/cells.hpp"
#include "schemas/json.hpp"

namespace troupe {
namespace {

std::string key_of(event& subject, const event_field& by) {
  if (by.which == event_field::part::target)
    return std::string{subject.target};
  if (by.which == event_field::part::action)
    return std::string{subject.action};
  const attr* found = subject.find(by.attr_name);
  if (found == nullptr)
    return by.attr_name == "user" ? std::string{subject.user} : std::string{};
  if (found->content.is_string())
    return std::string{found->content.text()};
  return whole_text(found->content).value_or(to_json(found->content));
}

/// The event's own attrs win over the table's.
bool look_up(event& subject, const lookup_step& step, const lookup_table& table) {
  const value cells = table.row(key_of(subject, step.by));
  auto column = table.columns().begin();
  for (const value cell : cells.items()) {
    if (!cell.is_nil())
      subject.add({*column, cell, true});
    ++column;
  }
  return !cells.is_nil();
}

void split(event& subject, const split_step& step) {
  attr* found = subject.find(step.attr);
  if (found == nullptr || found->content.is_nil() || found->content.is_list())
    return;
  collector pieces;
  // A cell with one piece may have been taken for a number already.
  if (!found->content.is_string())
    pieces.add().put(found->content);
  for (const std::string_view piece : split_text(found->content.text(), step.separator))
    put_cell(pieces.add(), piece);
  found->content = value{subject.keep(pieces.as_list())};
}

} // namespace

transformer::transformer(const definitions& defs, const field& pipeline) : defs_{defs} {
  if (pipeline)
    pipeline_ = named_in(defs.pipelines, "pipeline", pipeline.id()).get();
}

void transformer::apply(event& subject) {
  if (pipeline_ == nullptr)
    return;
  for (const auto& step : pipeline_->transform) {
    const auto* lookup = std::get_if<lookup_step>(&step);
    if (lookup == nullptr)
      split(subject, std::get<split_step>(step));
    else if (!look_up(subject, *lookup, *named_in(defs_.tables, "table", lookup->table)))
      ++misses_[lookup];
  }
}

void transformer::report(warning_counts& into) const {
  for (const auto& [step, count] : misses_)
    into[fmt::format("table {} has no row for the event's {}", in_quotes(step->table), printable(step->by.name()))] +=
        count;
}

} // namespace troupe
