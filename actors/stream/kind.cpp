#include "actors/stream/kind.hpp"

#include "actors/gather.hpp"
#include "actors/stream/readers.hpp"
#include "actors/stream/stream.hpp"
#include "schemas/framer.hpp"

#include <absl/strings/escaping.h>

namespace troupe {
namespace {

void answer_when_written(front& node, std::string_view stream, std::string_view piece, reply& done, bool needs_group) {
  done.mark_doubtful();
  write_to_stream(node, stream, piece, [needs_group, done = std::move(done)](const result<verdict>& outcome) mutable {
    if (outcome && *outcome == verdict::expired && needs_group)
      return done(error{error_code::not_found, "the stream has no such group"});
    outcome ? done.acknowledge() : done(outcome.error());
  });
}

void acknowledge(front& node, const command_request& request, reply& done) {
  std::string packed;
  const bool is_base64 = absl::WebSafeBase64Unescape(request["receipt"].text(), &packed);
  if (!is_base64 || !is_whole_value(packed) || value{packed}.size() != 4 ||
      value{packed}.item(1).text().size() > limits::id_bytes)
    request["receipt"].fail("is not one that a read of a stream gave");
  const value receipt{packed};
  const std::string stream{receipt.item(0).text()};
  const auto defs = node.defs();
  if (!request.from.may_use_stream(stream))
    request.from.deny("may not use the stream of that receipt");
  named_in(defs->streams, "stream", stream);
  const std::string items = range_set::read(receipt.item(3)).packed();
  if (value{items}.size() == 0)
    return done.acknowledge();
  const std::string group = checked_group(std::string{receipt.item(1).text()}, request.from);
  if (request["retry"].is_set())
    return node.ask({stream_kind_id, stream},
                    pack_list(stream_verb::release, group, receipt.item(2).natural(), raw{items}), std::move(done));
  answer_when_written(node, stream, pack_list(stream_item::acknowledge, group, receipt.item(2).natural(), raw{items}),
                      done, false);
}

void seek(front& node, const field& request, reply& done) {
  const auto defs = node.defs();
  named_in(defs->streams, "stream", request["stream"].id());
  answer_when_written(
      node, request["stream"].id(),
      pack_list(stream_item::seek, request["group"].id(), stream_place::read(request["from"], defs->zone).time, false),
      done, false);
}

void forget(front& node, const field& request, reply& done) {
  const auto defs = node.defs();
  named_in(defs->streams, "stream", request["stream"].id());
  answer_when_written(node, request["stream"].id(), pack_list(stream_item::forget, request["group"].id()), done, true);
}

std::vector<std::string> stream_names(const definitions& /*before*/, const definitions& after) {
  std::vector<std::string> names;
  names.reserve(after.streams.size());
  for (const auto& each : after.streams)
    names.push_back(each.first);
  return names;
}

void list_streams(front& node, const command_request& request, reply& done) {
  const auto defs = node.defs();
  if (request["stream"])
    named_in(defs->streams, "stream", request["stream"].id());
  const auto combine = [](const std::vector<std::string>& /*names*/, const std::vector<std::string>& answers) {
    collector streams;
    for (const std::string& each : answers)
      streams.add().put(raw{each});
    return pack_map("streams", raw{streams.as_list()});
  };
  std::vector<std::string> names = request["stream"] ? request["stream"].ids() : stream_names({}, *defs);
  std::erase_if(names, [&](const std::string& name) { return !request.from.may_use_stream(name); });
  gather(node, stream_kind_id, std::move(names), pack_list(stream_verb::describe), combine, std::move(done));
}

class stream_lister final : public surveyor {
public:
  bool look(shard_view& entities) override {
    const auto note_name = [&](std::string_view name, stamp /*place*/) {
      names_.emplace_back(name);
      return false;
    };
    entities.each({}, note_name, [](entity&, context&) { return true; });
    return true;
  }
  std::string finish() override { return pack(names_); }

private:
  std::vector<std::string> names_;
};

} // namespace

void find_all_streams(front& node, absl::AnyInvocable<void(result<std::set<std::string>>)> then) {
  node.survey({stream_kind_id, pack_list()},
              [&node, then = std::move(then)](const result<std::vector<std::string>>& parts) mutable {
                if (!parts)
                  return then(parts.error());
                const std::vector<std::string> defined = stream_names({}, *node.defs());
                std::set<std::string> names{defined.begin(), defined.end()};
                for (const std::string& part : *parts)
                  for (const value name : value{part}.items())
                    names.emplace(name.text());
                then(std::move(names));
              });
}

void write_to_stream(front& node, std::string_view stream, std::string_view piece,
                     absl::AnyInvocable<void(result<verdict>)> then) {
  write_batch batch;
  batch.add(stream_kind_id, stream, piece);
  node.write(std::move(batch), [then = std::move(then)](const result<std::vector<verdict>>& outcome) mutable {
    then(outcome ? result<verdict>{outcome->front()} : result<verdict>{outcome.error()});
  });
}

kind stream_kind() {
  return {
      .id = stream_kind_id,
      .name = "stream",
      .make = [] { return std::unique_ptr<entity>{std::make_unique<stream_keeper>()}; },
      .commands = {{"stream.read", read_items},
                   {"stream.tail", read_items},
                   {"stream.subscribe", subscribe},
                   {"stream.ack", acknowledge},
                   {"stream.seek", seek},
                   {"stream.forget", forget},
                   {"stream.list", list_streams}},
      .affected = stream_names,
      .sweep_period = [](const definitions&) { return std::optional<duration>{1h}; },
      .survey = [](value, const definitions&) { return std::unique_ptr<surveyor>{std::make_unique<stream_lister>()}; }};
}

} // namespace troupe
