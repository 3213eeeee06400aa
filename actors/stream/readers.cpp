#include "actors/stream/readers.hpp"

#include "actors/stream/projection.hpp"
#include "actors/stream/secrecy.hpp"
#include "actors/stream/stream.hpp"

#include <absl/strings/escaping.h>

namespace troupe {
namespace {

constexpr int most_subscriptions = 100;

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

/// The stream's answer to a read, taken apart so that its items are walked only once.
struct given_items {
  explicit given_items(const std::string& answered)
      : items{value{answered}.item(0)}, generation{items.next()}, ranges{generation.next()}, end{ranges.next()} {}

  value items;
  value generation;
  value ranges;
  value end;
};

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

  std::string items_in(const given_items& batch) const {
    // A sender needs the id and the user, and has fields of its own.
    const projection& fields = asked.group.starts_with("send:") ? projection{} : defs->streams.at(stream).fields;
    if (fields.empty() && reader->mask.empty())
      return {batch.items.start(), batch.generation.start()};
    packer out;
    out.list(batch.items.size());
    for (const value item : batch.items.items())
      put_item(out, item, fields, reader->mask);
    return out.take();
  }

  std::string receipt_for(const given_items& batch) const {
    return absl::WebSafeBase64Escape(pack_list(stream, asked.group, batch.generation, batch.ranges));
  }

  /// So that items whose reader has gone need not wait for their deadline.
  void give_back(const given_items& batch) const {
    if (batch.items.size() > 0)
      node.ask({stream_kind_id, stream}, pack_list(stream_verb::release, asked.group, batch.generation, batch.ranges),
               reply{});
  }

  front& node;
  std::shared_ptr<const definitions> defs;
  std::string stream;
  std::shared_ptr<const service_definition> reader;
  stream_read asked;
};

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
      job_.give_back(given_items{*batch});
    // An error that was held for a while came from a failover, and the next read may work.
    if (!may_read || (!batch && job_.node.now().steady < asked_at_ + 100ms))
      return end(connection, batch ? "it may no longer read this stream" : batch.error().message);
    if (const auto given = batch ? std::optional{given_items{*batch}} : std::nullopt; given && given->items.size() > 0)
      connection->notify("stream.items", pack_map("stream", job_.stream, "group", job_.asked.group, "items",
                                                  raw{job_.items_in(*given)}, "receipt", job_.receipt_for(*given)));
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

} // namespace

std::string checked_group(std::string group, const service_definition& reader) {
  if (group.starts_with("send:") && &reader != service_definition::anonymous().get())
    refuse(error_code::denied, "group: those that start with send: are the stream's senders");
  return group;
}

void read_items(front& node, const command_request& request, reply& done) {
  const auto job = std::make_shared<const reading>(node, request);
  const departure gone = done.caller();
  job->ask(reply{[job, done = std::move(done)](answer batch) mutable {
                   if (!batch)
                     return done(std::move(batch));
                   const given_items given{*batch};
                   if (job->asked.group.empty())
                     return done(pack_map("items", raw{job->items_in(given)}, "next", given.end));
                   if (done.unheard())
                     job->give_back(given);
                   done(pack_map("items", raw{job->items_in(given)}, "receipt", job->receipt_for(given)));
                 },
                 gone});
}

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

} // namespace troupe
