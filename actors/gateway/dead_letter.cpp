#include "actors/gateway/dead_letter.hpp"

#include "actors/gateway/event_maker.hpp"
#include "actors/gateway/intake.hpp"
#include "actors/stream/messages.hpp"
#include "schemas/digest.hpp"
#include "schemas/json.hpp"
#include "schemas/text.hpp"

namespace troupe {
namespace {

/// So that the letter goes when its user is erased. Empty if it is too broken to tell.
std::string user_in(const letter& failed, const definitions& defs, std::string_view pipeline) {
  if (failed.is_event)
    return text_of(value{failed.data}["user"]).substr(0, limits::id_bytes);
  try {
    const parse_definition& parse = pipeline_named(defs, std::string{pipeline}).parse;
    const auto first = records_in(failed.data, parse, value{})->next();
    return first && first->problem.empty() ? event_maker{parse}.user_in(*first).substr(0, limits::id_bytes) : "";
  } catch (const refusal&) {
    return {};
  }
}

} // namespace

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
          item["attempts"].natural(),
          std::string{replay.item(4).packed()}};
}

std::string scope_of(const service_definition& writer) {
  return writer.only_user.empty() && writer.actions.empty() ? pack(std::nullopt)
                                                            : pack_list(writer.name, writer.only_user, writer.actions);
}

std::shared_ptr<const service_definition> writer_with(value scope) {
  if (scope.is_nil())
    return service_definition::anonymous();
  auto made = std::make_shared<service_definition>();
  made->name = scope.item(0).text();
  made->only_user = scope.item(1).text();
  made->actions = field{scope.item(2)}.ids();
  return made;
}

std::string letter::piece(const definitions& defs, std::string_view pipeline, std::string_view reason) const {
  const std::string name = pack(blob{data}, occurrence, key, attempts);
  packer item;
  item.map(8).put_all("id", id_from(name), "pipeline", pipeline, "time", arrived, "source", source, "reason", reason,
                      "attempts", attempts + 1);
  if (is_event)
    item.put_all("event", raw{data});
  else if (is_utf8(data))
    item.put_all("data", data);
  else
    item.put_all("data", blob{data});
  item.put("replay").put_list(is_decoded, occurrence, key, is_history, raw{scope});
  // A record may be one that is being read again, from before its user was erased.
  return pack_append(arrived, user_in(*this, defs, pipeline), true, item.bytes(), dawn);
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
