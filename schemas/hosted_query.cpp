#include "schemas/hosted_query.hpp"

#include "schemas/digest.hpp"

namespace troupe {
namespace {

std::variant<script, http_target> read_logic(const field& given) {
  if (given["url"]) {
    given.allow({"url", "headers", "timeout", "version", "events", "features"});
    return http_target::read(given, "url", 5s);
  }
  given.allow({"lua", "url", "version", "events", "features"});
  if (!given["lua"])
    given.fail("needs `lua`, the body of a function of `user`, or the `url` of a service");
  return script{given["lua"], "user"};
}

} // namespace

hosted_query hosted_query::read(const field& given, const feature_set& declared, const calendar& zone) {
  const std::string_view written = given.content().packed();
  hosted_query made{given["version"] ? given["version"].id() : id_from(written).substr(0, 8), read_logic(given)};
  made.written = written;
  for (const field& each : given["features"].one_or_many())
    if (!declared.all().contains(each.id()))
      each.fail(unknown_in(declared.all(), "feature", each.id()));
  made.features = given["features"].ids();
  if (const field events = given["events"]) {
    events.allow({"action", "where", "window", "days", "ago", "limit"});
    made.events.emplace(feature{function::count, filter::read(events, zone), zone}).read_span(events);
    if (events["limit"])
      made.limit = static_cast<std::size_t>(events["limit"].whole(1, limits::events_per_page));
  }
  return made;
}

} // namespace troupe
