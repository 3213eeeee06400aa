#include "actors/gateway/dead_letter.hpp"

#include "actors/stream/messages.hpp"
#include "schemas/text.hpp"

namespace troupe {

letter letter::read(value item) {
  const bool is_event = !item["event"].is_nil();
  const value replay = item["replay"];
  return {std::string{is_event ? item["event"].packed() : item["data"].text()},
          is_event,
          replay.item(0).boolean(),
          std::string{item["source"].text()},
          replay.item(1).is_nil() ? std::nullopt : std::optional{replay.item(1).natural()},
          std::string{replay.item(2).text()},
          replay.item(3).boolean(),
          moment_of(item["time"]),
          item["attempts"].natural()};
}

std::string letter::piece(std::string_view pipeline, std::string_view reason) const {
  const std::string name = pack(blob{data}, occurrence, key, attempts);
  packer item;
  item.map(8).put_all("id", fmt::format("{:016x}{:016x}", hash_of(name), hash_of(name, 1)), "pipeline", pipeline,
                      "time", arrived, "source", source, "reason", reason, "attempts", attempts + 1);
  if (is_event)
    item.put_all("event", raw{data});
  else if (is_utf8(data))
    item.put_all("data", data);
  else
    item.put_all("data", blob{data});
  item.put("replay").put_list(is_decoded, occurrence, key, is_history);
  return pack_append(arrived, {}, true, item.bytes());
}

std::string with_default(value event, std::string_view key, std::string_view packed) {
  if (!event.is_map() || !event[key].is_nil())
    return std::string{event.packed()};
  collector members;
  for (const auto [name, content] : event.members())
    if (name.text() != key)
      members.add().put_all(name, content);
  members.add().put_all(key, raw{packed});
  return members.as_map();
}

} // namespace troupe
