#include "actors/stream/projection.hpp"

namespace troupe {
namespace {

void put_masked(packer& out, value map, std::span<const std::string> hidden, bool holds_attrs) {
  collector shown;
  for (const auto [key, content] : map.members())
    if (!holds_attrs && content.is_map())
      put_masked(shown.add().put(key), content, hidden, key.text() == "attrs");
    else if (!holds_attrs || std::find(hidden.begin(), hidden.end(), key.text()) == hidden.end())
      shown.add().put_all(key, content);
  out.put(raw{shown.as_map()});
}

value source_in(value item, std::string_view source) {
  const value event = item["event"].is_map() ? item["event"] : item;
  if (source.starts_with("event."))
    return source_in(event, source.substr(6));
  if (source.starts_with("attrs."))
    return event["attrs"][source.substr(6)];
  for (const value holder : {item, event})
    if (const value found = holder[source]; !found.is_nil())
      return found;
  return event["attrs"][source];
}

} // namespace

void put_item(packer& out, value item, const projection& fields, std::span<const std::string> hidden) {
  packer masked;
  if (!hidden.empty()) {
    put_masked(masked, item, hidden, false);
    item = value{masked.bytes()};
  }
  if (fields.empty()) {
    out.put(item);
    return;
  }
  out.map(fields.size());
  for (const auto& [name, source] : fields)
    out.put_all(name, source_in(item, source));
}

} // namespace troupe
