#include "actors/profile/reads.hpp"

#include "actors/profile/cursor.hpp"
#include "actors/profile/feature_reader.hpp"
#include "schemas/limits.hpp"

namespace troupe {

asked_feature::asked_feature(const field& request, const definitions& defs) : declared_{defs.features} {
  if (!request["feature"]) {
    own_ = feature::read(request, defs.zone);
    return;
  }
  name_ = request["feature"].id();
  const auto* aggregate = declared_.named(name_).aggregate();
  const bool is_daily = aggregate != nullptr && (*aggregate)->is_daily();
  for (const std::string_view key : feature::keys)
    if (request[key] && (!is_daily || (key != "days" && key != "ago")))
      request[key].fail("cannot go with `feature`; only one that has `days` can be given other `days`, or `ago`");
  if (is_daily)
    own_.emplace(**aggregate).read_span(request);
}

void asked_feature::check_visible_to(const service_definition& reader) const {
  own_ ? reader.check_may_see(*own_) : reader.check_may_see(declared_, name_);
}

void asked_feature::put(context& host, history& past, moment at, packer& out) const {
  const moment now = host.now().wall;
  out.list(2);
  out.put(own_ ? past.put_value(host, *own_, at, now, out)
               : feature_reader{host, past, declared_, {at, now}}.put(declared_.named(name_), out));
}

void check_query_size(const field& request) {
  for (const auto [key, content] : request.content().members())
    if (key.text() != "users" && content.packed().size() > limits::query_bytes)
      request[key.text()].fail(fmt::format("is larger than {}", format_bytes(limits::query_bytes)));
}

std::string get_features(context& host, history& past, const field& request, const service_definition& reader) {
  const definitions& defs = host.defs();
  const field at = request["at"];
  const field names = request["features"];
  const moment now = host.now().wall;
  past.forget_undeclared(defs);
  packer values;
  values.reserve(defs.features.all().size() * 32);
  const std::vector<std::string> partial =
      feature_reader{host, past, defs.features, {at ? at.time(defs.zone) : now, now, !at}}.put_map(
          names ? std::optional{names.ids()} : std::nullopt, reader, values);
  packer out;
  out.reserve(values.size() + 32);
  out.map(partial.empty() ? 2 : 3).put_all("known", !past.empty(), "features", raw{values.bytes()});
  if (!partial.empty())
    out.put_all("partial", partial);
  return out.take();
}

std::string query_feature(context& host, history& past, const field& request) {
  packer out;
  asked_feature{request, host.defs()}.put(host, past, moment_of(request["at"].content()), out);
  return out.take();
}

std::string list_events(context& host, history& past, const field& request, const service_definition& reader) {
  const definitions& defs = host.defs();
  const filter wanted = filter::read(request, defs.zone);
  reader.check_may_see(wanted);
  const auto most =
      static_cast<std::size_t>(request["limit"] ? request["limit"].whole(1, limits::events_per_page) : 100);
  const interval period = read_period(request, defs.zone);
  std::pair<moment, std::string> end{period.through + 1ms, {}};
  if (request["cursor"])
    end = std::min(end, read_cursor(request["cursor"]));

  collector page;
  std::string last;
  std::optional<std::string> cursor;
  past.events().scan_back(host, period.after, end.first, end.second, [&](const stored_event& held) {
    if (!wanted.matches(held) || defs.keep.has_passed(held.action(), held.time(), host.now().wall))
      return true;
    if (page.count() == most || page.size() > limits::read_bytes) {
      cursor = last;
      return false;
    }
    held.put(page.add(), host.key(), reader.mask);
    last = make_cursor(held.time(), held.id());
    return true;
  });
  return pack_map("events", raw{page.as_list()}, "cursor", cursor);
}

} // namespace troupe
