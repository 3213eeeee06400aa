#include "schemas/feature.hpp"

#include "schemas/hash.hpp"

namespace troupe {
namespace {

constexpr std::array<std::string_view, 17> function_names{
    "count",           "sum", "avg",    "min",      "max",         "distinct", "first",          "last",
    "approx_distinct", "top", "recent", "quantile", "active_days", "streak",   "longest_streak", "days_since_first",
    "days_since_last"};
constexpr std::int64_t most_days = 36'525;

void read_fields(feature& made, const field& definition) {
  const std::string_view name = function_names.at(static_cast<std::size_t>(made.fn));
  const field of = definition["of"];
  if (of && made.counts_days())
    of.fail(fmt::format("is not for {}, which looks at the days of events", name));
  if (of)
    made.of = event_field::named(of.id());
  else if (made.fn != function::count && !made.counts_days())
    of.fail(fmt::format("is required for {}: target, time, action or an attr", name));
  if (made.needs_numbers() && made.of && made.of->which != event_field::part::attr &&
      made.of->which != event_field::part::time)
    of.fail(fmt::format("{} needs numbers, and {} is text", name, made.of->name()));
  if (const field by = definition["by"])
    made.by = grouping::named(by.id());
}

void read_parameters(feature& made, const field& definition) {
  const auto only_for = [&](std::string_view key, bool suits, std::string_view functions) {
    if (definition[key] && !suits)
      definition[key].fail(fmt::format("is only for {}", functions));
    return definition[key];
  };
  if (const field limit = only_for("limit", made.gives_list(), "top and recent"))
    made.limit = static_cast<std::size_t>(limit.whole(1, 1000));
  if (const field q = only_for("q", made.fn == function::quantile, "quantile"))
    made.q = q.real(0, 1);
  if (const field half_life =
          only_for("half_life", made.fn <= function::avg || made.fn == function::top, "count, sum, avg and top"))
    made.half_life = half_life.length();
}

} // namespace

grouping grouping::named(std::string_view name) {
  const unit in = name == "day" ? unit::day : name == "hour" ? unit::hour : unit::none;
  return {event_field::named(in == unit::none ? name : "time"), in};
}

feature feature::read(const field& definition, const calendar& zone) {
  feature made{static_cast<function>(definition["fn"].choice("function", function_names)),
               filter::read(definition, zone), zone};
  read_fields(made, definition);
  read_parameters(made, definition);
  made.read_span(definition);
  packer traits;
  traits.put_all(made.fn, made.of ? made.of->name() : "", raw{made.events.signature()}, made.span.index(),
                 made.is_daily() || made.counts_days() ? zone.name() : "");
  if (made.by || made.half_life)
    traits.put_all(made.by ? made.by->part.name() : "", made.half_life);
  if (made.by && made.by->in != grouping::unit::none)
    traits.put_all(made.by->in, zone.name());
  made.signature = hash_of(traits.bytes());
  return made;
}

void feature::read_span(const field& definition) {
  if (definition["window"] && definition["days"])
    definition["days"].fail("a feature has one span: window or days, not both");
  if (const field window = definition["window"])
    span = sliding_window{window.length()};
  if (const field days = definition["days"])
    span = calendar_days{days.whole(1, most_days)};
  if (definition["ago"])
    ago = definition["ago"].length(0ms, 24h * most_days);
  if (is_daily() && ago % 24h != 0ms)
    definition["ago"].fail("must be whole days, such as 7d, for a feature with `days`");
}

interval feature::span_at(moment at) const {
  if (const auto* days = std::get_if<calendar_days>(&span)) {
    const day last = zone.day_of(at) + -(ago / 24h);
    return {zone.start_of(last + (1 - days->count)) - 1ms, ago == 0ms ? at : zone.start_of(last + 1) - 1ms};
  }
  const auto* window = std::get_if<sliding_window>(&span);
  return {window != nullptr ? at - ago - window->length : dawn, at - ago};
}

} // namespace troupe
