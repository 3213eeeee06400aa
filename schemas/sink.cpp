#include "schemas/sink.hpp"

#include "schemas/hash.hpp"
#include "schemas/json.hpp"
#include "schemas/limits.hpp"
#include "schemas/text.hpp"

#include <librdkafka/rdkafka.h>
#include <re2/re2.h>

namespace troupe {

http_target http_target::read(const field& given, std::string_view url_key, duration usual_timeout) {
  http_target made{given[url_key].text(), {}, given["timeout"] ? given["timeout"].length(1ms, 1min) : usual_timeout};
  static const RE2 url{R"((?i)https?://[^\s/?#]+\S*)"};
  static const RE2 header{R"([\w-]+: [^\r\n\x00]+)"};
  if (!RE2::FullMatch(made.url, url))
    given[url_key].fail("expected a URL that starts with http:// or https://");
  for (const auto& [name, content] : given["headers"].members())
    if (!RE2::FullMatch(made.headers.emplace_back(fmt::format("{}: {}", name, content.text())), header))
      content.fail("a header has a plain name, and a value on one line");
  return made;
}

kafka_target kafka_target::read(const field& given) {
  kafka_target made{given["topic"].ids(), {}};
  if (made.topics.empty())
    given["topic"].fail("is required");
  made.settings["bootstrap.servers"] = fmt::format("{}", fmt::join(given["kafka"].ids(), ","));
  // The first four would give up what troupe promises, and the rest would run code on the nodes.
  constexpr std::array<std::string_view, 9> fixed{"enable.auto.commit",
                                                  "acks",
                                                  "request.required.acks",
                                                  "enable.idempotence",
                                                  "plugin.library.paths",
                                                  "sasl.kerberos.kinit.cmd",
                                                  "ssl.engine.location",
                                                  "ssl.providers",
                                                  "group.id"};
  const std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)> trial{rd_kafka_conf_new(), rd_kafka_conf_destroy};
  for (const auto& [name, content] : given["settings"].members()) {
    if (std::any_of(fixed.begin(), fixed.end(),
                    [key = std::string_view{name}](std::string_view each) { return key.ends_with(each); }))
      content.fail("is not for a cluster file to set");
    const std::string& text = made.settings[name] =
        content.content().is_boolean() ? to_json(content.content()) : content.text();
    if (std::array<char, 256> problem{};
        rd_kafka_conf_set(trial.get(), name.c_str(), text.c_str(), problem.data(), problem.size()) != RD_KAFKA_CONF_OK)
      content.fail(printable(problem.data()));
  }
  return made;
}

projection read_projection(const field& given) {
  projection made;
  if (given.content().is_list())
    for (const field& each : given.items())
      made.emplace_back(each.id(), each.id());
  else
    for (const auto& [name, source] : given.members())
      made.emplace_back(name, source.id());
  return made;
}

stream_place stream_place::read(const field& given, const calendar& zone) {
  const std::string_view word = given.content().text();
  if (word == "beginning" || word == "start" || word == "earliest" || word == "0" ||
      (given.content().is_number() && given.content().number() == 0))
    return {dawn};
  if (word == "end" || word == "now" || word == "latest")
    return {doomsday};
  return {given.time(zone)};
}

std::vector<std::string_view> sink_definition::keys_of(const field& given) {
  if (given["kafka"])
    return {"kafka", "topic", "settings", "name", "format", "fields", "from", "batch"};
  return {"webhook", "headers", "timeout", "name", "format", "fields", "from", "batch", "kafka"};
}

sink_definition sink_definition::read(const field& given, const calendar& zone) {
  const bool is_kafka = static_cast<bool>(given["kafka"]);
  sink_definition made{given["name"] ? given["name"].id() : is_kafka ? "kafka" : "webhook", {}};
  if (is_kafka)
    made.target = kafka_target::read(given);
  else
    made.target = http_target::read(given, "webhook", 10s);
  if (is_kafka && std::get<kafka_target>(made.target).topics.size() > 1)
    given["topic"].fail("a sender has one topic");
  constexpr std::array<std::string_view, 4> formats{"json", "jsonl", "msgpack", "csv"};
  if (given["format"])
    made.format = static_cast<encoding>(given["format"].choice("format", formats));
  made.fields = read_projection(given["fields"]);
  if (made.format == encoding::csv && made.fields.empty())
    given["fields"].fail("is required for csv: its columns, in order");
  if (given["from"])
    made.from = stream_place::read(given["from"], zone);
  made.batch = given["batch"] ? given["batch"].whole(1, limits::items_per_read) : is_kafka ? 2000 : 500;
  made.content = hash_of(given.content().packed());
  return made;
}

stream_definition stream_definition::read(const field& given, const calendar& zone, duration usual_keep) {
  stream_definition made{usual_keep};
  if (given["keep"])
    made.keep = given["keep"].length(0ms);
  if (given["max_age"])
    made.max_age = given["max_age"].length(100ms);
  made.fields = read_projection(given["fields"]);
  for (const field& each : given["send"].one_or_many()) {
    each.allow(sink_definition::keys_of(each));
    sink_definition sink = sink_definition::read(each, zone);
    if (std::any_of(made.sinks.begin(), made.sinks.end(), [&](const auto& other) { return other.name == sink.name; }))
      each["name"].fail("is required, to tell it from the other sender of its kind");
    made.sinks.push_back(std::move(sink));
  }
  return made;
}

std::string dead_letters_of(std::string_view pipeline) {
  return pipeline.empty() ? "dead" : fmt::format("{}.dead", pipeline);
}

} // namespace troupe
