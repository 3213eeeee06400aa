#include "schemas/feature.hpp"

#include "schemas/hash.hpp"

namespace troupe {

feature feature::read(const field& definition, const calendar& zone) {
  constexpr std::array<std::string_view, 8> names{"count", "sum", "avg", "min", "max", "distinct", "first", "last"};
  const std::size_t chosen = definition["fn"].choice("function", names);
  feature made{static_cast<function>(chosen), {}, filter::read(definition, zone), all_time{}, 0};

  const field of = definition["of"];
  if (of)
    made.of = event_field::named(of.id());
  else if (made.fn != function::count)
    of.fail(fmt::format("is required for {}: target, time, action or an attr", names.at(chosen)));
  if (made.needs_numbers() && made.of && made.of->which != event_field::part::attr &&
      made.of->which != event_field::part::time)
    of.fail(fmt::format("{} needs numbers, and {} is text", names.at(chosen), made.of->name()));

  if (definition["window"] && definition["days"])
    definition["days"].fail("a feature has one span: window or days, not both");
  if (const field window = definition["window"])
    made.span = sliding_window{window.length()};
  if (const field days = definition["days"])
    made.span = calendar_days{days.whole(1, 36'525)};

  made.signature = hash_of(pack(made.fn, made.of ? made.of->name() : "", raw{made.events.signature()},
                                made.span.index(), definition["days"] ? zone.name() : ""));
  return made;
}

moment feature::after(moment at, const calendar& zone) const {
  if (const auto* window = std::get_if<sliding_window>(&span))
    return at - window->length;
  if (const auto* days = std::get_if<calendar_days>(&span))
    return zone.start_of(zone.day_of(at) + (1 - days->count)) - 1ms;
  return dawn;
}

} // namespace troupe
