#include "runtime/gateway/sender.hpp"

#include "actors/stream/projection.hpp"
#include "runtime/net/http_client.hpp"
#include "schemas/csv.hpp"
#include "schemas/json.hpp"

namespace troupe {
namespace {

using encoding = sink_definition::encoding;

std::string encode_item(value item, const sink_definition& sink) {
  if (sink.fields.empty() && (sink.format == encoding::json || sink.format == encoding::json_lines))
    return to_json(item);
  packer shown;
  put_item(shown, item, sink.fields);
  if (sink.format == encoding::msgpack)
    return shown.take();
  if (sink.format != encoding::csv)
    return to_json(value{shown.bytes()});
  collector cells;
  for (const member each : value{shown.bytes()}.members())
    cells.add().put(each.content);
  std::string line = csv_line(value{cells.as_list().c_str()});
  line.resize(line.size() - 2);
  return line;
}

void post_items(value items, const sink_definition& sink, const std::stop_token& stop) {
  constexpr std::array<std::string_view, 4> types{"application/json", "application/x-ndjson", "application/msgpack",
                                                  "text/csv; charset=utf-8"};
  constexpr std::array<std::string_view, 4> ends{",", "\n", "", "\r\n"};
  const auto format = static_cast<std::size_t>(sink.format);
  std::vector<std::string_view> columns;
  columns.reserve(sink.fields.size());
  for (const auto& each : sink.fields)
    columns.emplace_back(each.first);
  std::string body = sink.format == encoding::json      ? "["
                     : sink.format == encoding::msgpack ? packer{}.list(items.size()).take()
                     : sink.format == encoding::csv     ? csv_line(value{pack(columns).c_str()})
                                                        : "";
  for (const value item : items.items())
    body.append(encode_item(item, sink)).append(ends.at(format));
  if (sink.format == encoding::json)
    body.back() = ']';
  if (const answer outcome = http_post(std::get<http_target>(sink.target), types.at(format), body, stop); !outcome)
    throw refusal{outcome.error()};
}

void produce_items(value items, const sink_definition& sink, kafka_producer& producer, const std::stop_token& stop) {
  std::vector<kafka_producer::message> messages;
  for (const value item : items.items())
    messages.push_back({item["user"].text(), item["id"].text(), encode_item(item, sink)});
  producer.send(messages, stop);
}

} // namespace

void send_stream(rpc_client& node, const std::string& stream, const sink_definition& sink, const complaint& complain,
                 const std::stop_token& stop) {
  const auto* kafka = std::get_if<kafka_target>(&sink.target);
  std::optional<kafka_producer> producer;
  if (kafka != nullptr)
    producer.emplace(*kafka, complain);
  const auto from = !sink.from                    ? pack(std::nullopt)
                    : sink.from->time == dawn     ? pack("beginning")
                    : sink.from->time == doomsday ? pack("end")
                                                  : pack(calendar{}.format(sink.from->time));
  while (!stop.stop_requested()) {
    const std::string batch =
        node.call("stream.read", pack_map("stream", stream, "group", sink.group(), "wait", 250, "limit", sink.batch,
                                          "from", raw{from}, "ack_within", "90s"));
    const value items = value{batch}["items"];
    if (items.size() == 0)
      continue;
    try {
      producer ? produce_items(items, sink, *producer, stop) : post_items(items, sink, stop);
    } catch (const refusal&) {
      node.ask("stream.ack", pack_map("receipt", value{batch}["receipt"], "retry", true));
      throw;
    }
    node.call("stream.ack", pack_map("receipt", value{batch}["receipt"]));
  }
}

} // namespace troupe
