#include "actors/stream/kind.hpp"

#include "actors/gather.hpp"
#include "actors/stream/projection.hpp"
#include "actors/stream/secrecy.hpp"
#include "actors/stream/stream.hpp"
#include "schemas/framer.hpp"
#include <absl/strings/escaping.h>

namespace troupe {
namespace {

constexpr int most_subscriptions = 100;

std::string checked_group(std::string group, const service_definition& reader) {
  if (group.starts_with("send:") && &reader != service_definition::anonymous().get())
    refuse(error_code::denied, "group: those that start with send: are the stream's senders");
  return group;
}

stream_read read_options(const command_request& request, const calendar& zone) {
  stream_read asked{request["group"] ? checked_group(request["group"].id(), request.from) : ""};
  asked.wait = request["wait"] ? request["wait"].length(0ms, 1h) : 0ms;
  asked.limit = request["limit"] ? request["limit"].whole(1, limits::items_per_read) : asked.limit;
  if (request["from"])
    asked.from = stream_place::read(request["from"], zone).time;
  if (request["ack_within"])
    asked.ack_within = request["ack_within"].length(1ms, 24h);
  if (request["after"])
    asked.edge = request["after"].whole(0, std::numeric_limits<std::int64_t>::max() / 2);
  return asked;
}

/// One reader's reads of one stream, and how their items are shown to it.
struct reading {
  reading(front& at, const command_request& request)
      : node{at}, defs{at.defs()}, stream{request["stream"].id()}, reader{request.from.shared_from_this()} {
    named_in(defs->streams, "stream", stream);
    if (const auto objection = objection_to_reading(*defs, stream, *reader))
      reader->deny(*objection);
    asked = read_options(request, defs->zone);
  }

  void ask(reply then) const {
    node.ask({stream_kind_id, stream}, pack_list(stream_verb::read, raw{asked.packed()}), std::move(then));
  }

  std::string items_in(value batch) const {
    // A sender needs the id and the user, and has fields of its own.
    const projection& fields = asked.group.starts_with("send:") ? projection{} : defs->streams.at(stream).fields;
    if (fields.empty() && reader->mask.empty())
      return std::string{batch.item(0).packed()};
    packer out;
    out.list(batch.item(0).size());
    for (const value item : batch.item(0).items())
      put_item(out, item, fields, reader->mask);
    return out.take();
  }

  std::string receipt_for(value batch) const {
    return absl::WebSafeBase64Escape(pack_list(stream, asked.group, batch.item(1), batch.item(2)));
  }

  /// So that items whose reader has gone need not wait for their deadline.
  void give_back(value batch) const {
    if (batch.item(0).size() > 0)
      node.ask({stream_kind_id, stream}, pack_list(stream_verb::release, asked.group, batch.item(1), batch.item(2)),
               reply{});
  }

  front& node;
  std::shared_ptr<const definitions> defs;
  std::string stream;
  std::shared_ptr<const service_definition> reader;
  stream_read asked;
};

void read_items(front& node, const command_request& request, reply& done) {
  const auto job = std::make_shared<const reading>(node, request);
  const departure gone = done.caller();
  job->ask(reply{[job, done = std::move(done)](answer batch) mutable {
                   if (!batch)
                     return done(std::move(batch));
                   const value given{*batch};
                   if (job->asked.group.empty())
                     return done(pack_map("items", raw{job->items_in(given)}, "next", given.item(3)));
                   if (done.unheard())
                     job->give_back(given);
                   done(pack_map("items", raw{job->items_in(given)}, "receipt", job->receipt_for(given)));
                 },
                 gone});
}

/// Reads again and again for a connection, and pushes what it gets.
class subscription : public std::enable_shared_from_this<subscription> {
public:
  subscription(front& node, const command_request& request, reply done)
      : job_{node, request}, connection_{request.connection},
        most_open_{static_cast<std::size_t>(request["ahead"] ? request["ahead"].whole(1, 100) : 4)},
        first_{std::move(done)} {}
  subscription(const subscription&) = delete;
  subscription& operator=(const subscription&) = delete;
  ~subscription() {
    if (const auto connection = connection_.lock())
      --connection->subscriptions;
  }

  void read_next(bool can_take) {
    job_.asked.most_open = can_take ? most_open_ : 0;
    job_.asked.wait = first_.is_awaited() ? 0ms : can_take ? 2s : 200ms;
    asked_at_ = job_.node.now().steady;
    job_.ask(reply{[self = shared_from_this()](const answer& batch) { self->take(batch); }});
  }

private:
  void take(const answer& batch) {
    const auto connection = connection_.lock();
    job_.defs = job_.node.defs();
    const auto service = job_.defs->services.find(job_.reader->name);
    job_.reader = service == job_.defs->services.end() ? job_.reader : service->second;
    const bool may_read = connection && connection->is_listening(command_named("stream.subscribe"), *job_.defs) &&
                          job_.defs->streams.contains(job_.stream) &&
                          !objection_to_reading(*job_.defs, job_.stream, *job_.reader);
    if (!batch && first_.is_awaited())
      return first_(batch);
    first_.acknowledge();
    if (batch && !may_read)
      job_.give_back(value{*batch});
    // An error that was held for a while came from a failover, and the next read may work.
    if (!may_read || (!batch && job_.node.now().steady < asked_at_ + 100ms))
      return end(connection, batch ? "it may no longer read this stream" : batch.error().message);
    if (const value given = batch ? value{*batch} : value{}; given.item(0).size() > 0)
      connection->notify("stream.items", pack_map("stream", job_.stream, "group", job_.asked.group, "items",
                                                  raw{job_.items_in(given)}, "receipt", job_.receipt_for(given)));
    read_next(!connection->is_behind());
  }

  void end(const std::shared_ptr<listener>& connection, std::string_view reason) const {
    if (connection)
      connection->notify("stream.ended", pack_map("stream", job_.stream, "group", job_.asked.group, "reason", reason));
  }

  reading job_;
  std::weak_ptr<listener> connection_;
  std::size_t most_open_;
  reply first_;
  instant asked_at_;
};

void subscribe(front& node, const command_request& request, reply& done) {
  const auto connection = request.connection.lock();
  if (!connection)
    refuse("stream.subscribe needs a connection to the client port; over HTTP, use stream.read with `wait`");
  if (connection->subscriptions >= most_subscriptions)
    refuse(error_code::busy, "a connection has at most {} subscriptions", most_subscriptions);
  // Whatever is wrong with the request is thrown before the reply is moved.
  const reading checked{node, request};
  if (request["ahead"])
    request["ahead"].whole(1, 100);
  ++connection->subscriptions;
  std::make_shared<subscription>(node, request, std::move(done))->read_next(false);
}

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
