#include "actors/gateway/event_maker.hpp"

#include "actors/gateway/cells.hpp"
#include "actors/gateway/record_source.hpp"
#include "schemas/hash.hpp"
#include "schemas/text.hpp"

#include <algorithm>

namespace troupe {
namespace {

/// Empty if it is blank.
std::string read_text(value columns, const std::optional<column_source>& source) {
  if (!source || source->is_constant)
    return source ? source->text : "";
  const value given = columns[source->text];
  if (given.is_string() || given.is_nil())
    return std::string{given.text()};
  if (auto digits = whole_text(given))
    return std::move(*digits);
  refuse("{} must be text or an exact whole number", in_quotes(source->text));
}

std::string require_text(value columns, const column_source& source, std::string_view part) {
  std::string text = read_text(columns, source);
  if (text.empty())
    refuse("the {} is blank: there is nothing in {}", part, in_quotes(source.text));
  return text;
}

/// Ids are made from this, so it can never change. It does not depend on how a name or a number
/// was spelt, nor on what the definitions made of them.
std::uint64_t fingerprint(std::string_view name, value content) {
  thread_local packer plain;
  plain.clear();
  plain.put(lower_case(name));
  for (const value item : content.each()) {
    const auto reading = item.is_number() ? item.number() : read_local_number(item.text(), std::nullopt).reading;
    if (reading)
      plain.put(*reading);
    else
      plain.put(item);
  }
  return hash_of(plain.bytes());
}

} // namespace

event_maker::event_maker(const parse_definition& parse) : parse_{parse}, event_columns_{event_columns(parse)} {}

std::optional<moment> event_maker::read_time(value columns) const {
  if (!parse_.time)
    return std::nullopt;
  if (const value given = columns[parse_.time->text]; given.is_number() && parse_.time_format.empty())
    return parse_.zone.read(given);
  return parse_.zone.parse(require_text(columns, *parse_.time, "time"), parse_.time_format);
}

std::string event_maker::make_id(std::uint64_t content) {
  const std::uint32_t earlier = occurrences_[content]++;
  return earlier == 0 ? fmt::format("{:016x}", content) : fmt::format("{:016x}-{}", content, earlier);
}

std::string event_maker::make(value columns) {
  const std::string user = require_text(columns, parse_.user, "user");
  const std::string action = require_text(columns, parse_.action, "action");
  const std::string target = read_text(columns, parse_.target);
  const std::optional<moment> time = read_time(columns);
  std::string id = read_text(columns, parse_.id);

  collector attrs;
  std::uint64_t attrs_fingerprint = 0; // A sum, so that the order of columns does not count.
  for (const auto [name, content] : columns.members()) {
    if (std::find(event_columns_.begin(), event_columns_.end(), name.text()) != event_columns_.end())
      continue;
    attrs.add().put_all(name, content);
    attrs_fingerprint += id.empty() ? fingerprint(name.text(), content) : 0;
  }
  if (attrs.size() > limits::event_bytes)
    refuse("the event is larger than {} KiB", limits::event_bytes / kib);
  if (id.empty())
    id = make_id(hash_of(pack(user, action, target, time), attrs_fingerprint));

  packer out;
  out.map(4 + (target.empty() ? 0 : 1) + (time ? 1 : 0));
  out.put_all("id", id, "user", user, "action", action, "attrs", raw{attrs.as_map()});
  if (!target.empty())
    out.put_all("target", target);
  // A count of milliseconds is quickest to read, but is understood only from 1990 to 2100.
  if (time && *time > moment{24h * 365 * 21} && *time < moment{24h * 365 * 129})
    out.put_all("time", *time);
  else if (time)
    out.put_all("time", calendar{}.format(*time));
  return out.take();
}

} // namespace troupe
