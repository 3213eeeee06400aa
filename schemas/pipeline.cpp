#include "schemas/pipeline.hpp"

#include "schemas/hash.hpp"
#include "schemas/text.hpp"

namespace troupe {
namespace {

constexpr std::string_view action_mark = "{action}";

reader_definition read_reader(const std::string& pipeline, const field& given, const calendar& zone) {
  if (!given["kafka"]) {
    given.allow({"file", "node", "kafka"});
    return file_reader{given["file"].text(), given["node"] ? given["node"].id() : ""};
  }
  given.allow({"kafka", "topic", "settings", "group", "from"});
  return kafka_reader{kafka_target::read(given), given["group"] ? given["group"].id() : "troupe." + pipeline,
                      given["from"] ? stream_place::read(given["from"], zone) : stream_place{dawn}};
}

sender_definition read_sender(const std::string& pipeline, const field& given, const calendar& zone) {
  if (given.content().text() == "profiles")
    return {};
  if (!given.content().is_map())
    given.fail("expected profiles, or a map with one of profiles, stream, kafka and webhook");
  sender_definition made{filter::read(given, zone), {}};
  if (given["profiles"]) {
    given.allow({"profiles", "action", "where"});
    if (!given["profiles"].boolean())
      given["profiles"].fail("can only be true; leave the sender out instead");
  } else if (given["stream"]) {
    given.allow({"stream", "action", "where", "fields"});
    made.stream = given["stream"].id();
    made.is_by_action = made.stream.find(action_mark) != std::string::npos;
    made.fields = read_projection(given["fields"]);
    if (made.is_by_action && made.takes.actions.empty())
      given["action"].fail(
          "is required: the actions that each get a stream, so that a misspelt one cannot make another");
  } else {
    std::vector<std::string_view> keys = sink_definition::keys_of(given);
    keys.insert(keys.end(), {"action", "where", "stream", "profiles"});
    given.allow(keys);
    made.sink = sink_definition::read(given, zone);
    made.stream = fmt::format("{}.{}", pipeline, made.sink->name);
  }
  return made;
}

} // namespace

std::string sender_definition::stream_for(std::string_view action) const {
  std::string name = stream;
  return is_by_action ? name.replace(name.find(action_mark), action_mark.size(), action) : name;
}

std::vector<std::string> sender_definition::streams() const {
  std::vector<std::string> names;
  for (const std::string& action : is_by_action ? takes.actions : std::vector<std::string>(stream.empty() ? 0 : 1))
    names.push_back(stream_for(action));
  return names;
}

pipeline_definition pipeline_definition::read(const std::string& name, const field& given,
                                              const calendar& cluster_zone) {
  given.allow({"read", "parse", "transform", "send", "rules"});
  pipeline_definition made{std::string{given["parse"].content().packed()},
                           parse_definition::read(given["parse"], cluster_zone)};
  for (const field& each : given["read"].one_or_many())
    made.readers.push_back(read_reader(name, each, cluster_zone));
  made.reading = hash_of(pack(given["read"].content(), given["parse"].content(), cluster_zone.name()));
  for (const field& step : given["transform"].one_or_many())
    made.transform.push_back(read_transform(step, given["parse"] ? &made.parse : nullptr, cluster_zone));
  made.transforming = hash_of(given["transform"].content().packed());
  for (const field& each : given["send"].one_or_many())
    made.senders.push_back(read_sender(name, each, cluster_zone));
  if (given["send"] && made.senders.empty())
    given["send"].fail("is empty, so its events would go nowhere");
  if (made.senders.empty())
    made.senders.emplace_back();
  made.has_rules = !given["rules"] || given["rules"].boolean();
  return made;
}

table_definition table_definition::read(const std::shared_ptr<const std::string>& packed) {
  const value given{*packed};
  if (given["rows"].is_map())
    return {hash_of(*packed), {}, packed};
  if (!given["digest"].is_integer())
    refuse("expected {{digest, key}}");
  return {given["digest"].natural(), std::string{given["key"].text()}};
}

} // namespace troupe
