#include "runtime/gateway/kafka.hpp"

#include "schemas/text.hpp"

#include <fmt/compile.h>
#include <librdkafka/rdkafka.h>
#include <re2/re2.h>

#include <deque>
#include <set>
#include <thread>

namespace troupe {
namespace {

using kafka_handle = std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)>;
using partition_list = std::unique_ptr<rd_kafka_topic_partition_list_t, void (*)(rd_kafka_topic_partition_list_t*)>;
using kafka_settings = std::map<std::string, std::string>;

constexpr int broker_patience_ms = 5000;
constexpr std::size_t batch_messages = 2000;
/// A fetch brings up to 1 MiB of one partition after another, so this much can fill every lane.
constexpr std::size_t round_bytes = 6 * mib;
constexpr std::size_t longest_message = 12 * mib;

/// What librdkafka's callbacks are given.
struct kafka_context {
  complaint complain;
  moment from = dawn;
  std::size_t unanswered = 0;
  rd_kafka_resp_err_t failure = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::set<std::pair<std::string, std::int32_t>> seeking = {}; ///< Partitions that have yet to reach `from`.
};

void check_kafka(rd_kafka_resp_err_t status) {
  if (status != RD_KAFKA_RESP_ERR_NO_ERROR)
    refuse(error_code::unavailable, "Kafka: {}", rd_kafka_err2str(status));
}

void on_error(rd_kafka_t* /*client*/, int status, const char* reason, void* context) {
  // Each attempt's text differs in its timings, and the warnings count by text.
  static const RE2 details{R"( \(after \d+ms.*)"};
  std::string text = reason;
  RE2::Replace(&text, details, "");
  static_cast<kafka_context*>(context)->complain(
      fmt::format("Kafka: {}: {}", rd_kafka_err2str(static_cast<rd_kafka_resp_err_t>(status)), printable(text)));
}

void on_delivery(rd_kafka_t* /*client*/, const rd_kafka_message_t* sent, void* opaque) {
  auto& context = *static_cast<kafka_context*>(opaque);
  --context.unanswered;
  context.failure = sent->err != RD_KAFKA_RESP_ERR_NO_ERROR ? sent->err : context.failure;
}

/// Starts those that the group has never read at the reader's time. Where the brokers cannot say where
/// that is, older messages are passed over as they come.
rd_kafka_resp_err_t seek_new_partitions(rd_kafka_t* client, rd_kafka_topic_partition_list_t* assigned,
                                        kafka_context& context) {
  const partition_list found{rd_kafka_topic_partition_list_copy(assigned), rd_kafka_topic_partition_list_destroy};
  if (const auto status = rd_kafka_committed(client, assigned, broker_patience_ms))
    return status;
  const std::span places{found->elems, static_cast<std::size_t>(found->cnt)};
  for (rd_kafka_topic_partition_t& each : places)
    each.offset = context.from == doomsday ? RD_KAFKA_OFFSET_END : context.from.time_since_epoch().count();
  if (const auto status = rd_kafka_offsets_for_times(client, found.get(), broker_patience_ms))
    return status;
  const partition_list started{rd_kafka_topic_partition_list_new(found->cnt), rd_kafka_topic_partition_list_destroy};
  for (const rd_kafka_topic_partition_t& each : places) {
    auto* own = rd_kafka_topic_partition_list_find(assigned, each.topic, each.partition);
    context.seeking.erase({each.topic, each.partition});
    if (own->offset >= 0)
      continue;
    if (each.offset >= 0)
      own->offset = rd_kafka_topic_partition_list_add(started.get(), each.topic, each.partition)->offset = each.offset;
    else if (context.from == doomsday)
      return RD_KAFKA_RESP_ERR__NO_OFFSET;
    else
      context.seeking.emplace(each.topic, each.partition);
  }
  // Or the end would be another after a crash, and what came between would be lost.
  return started->cnt > 0 ? rd_kafka_commit(client, started.get(), 0) : RD_KAFKA_RESP_ERR_NO_ERROR;
}

void on_rebalance(rd_kafka_t* client, rd_kafka_resp_err_t what, rd_kafka_topic_partition_list_t* partitions,
                  void* context) {
  const bool assigns = what == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  auto& own = *static_cast<kafka_context*>(context);
  if (assigns && partitions->cnt > 0 && own.from != dawn && own.failure == RD_KAFKA_RESP_ERR_NO_ERROR)
    own.failure = seek_new_partitions(client, partitions, own);
  if (std::string_view{rd_kafka_rebalance_protocol(client)} != "COOPERATIVE")
    rd_kafka_assign(client, assigns ? partitions : nullptr);
  else
    rd_kafka_error_destroy(assigns ? rd_kafka_incremental_assign(client, partitions)
                                   : rd_kafka_incremental_unassign(client, partitions));
}

/// The target's settings win over `usual`.
kafka_handle open_kafka(rd_kafka_type_t type, const kafka_target& target, kafka_settings usual,
                        kafka_context& context) {
  std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)> settings{rd_kafka_conf_new(), rd_kafka_conf_destroy};
  usual.insert({{"client.id", "troupe"}, {"log_level", "0"}, {"socket.nagle.disable", "true"}});
  for (const auto& [name, text] : target.settings)
    usual[name] = text;
  std::array<char, 512> problem{};
  for (const auto& [name, text] : usual)
    if (rd_kafka_conf_set(settings.get(), name.c_str(), text.c_str(), problem.data(), problem.size()) !=
        RD_KAFKA_CONF_OK)
      refuse("Kafka: {}", printable(problem.data()));
  rd_kafka_conf_set_opaque(settings.get(), &context);
  rd_kafka_conf_set_error_cb(settings.get(), on_error);
  if (type == RD_KAFKA_CONSUMER)
    rd_kafka_conf_set_rebalance_cb(settings.get(), on_rebalance);
  else
    rd_kafka_conf_set_dr_msg_cb(settings.get(), on_delivery);
  kafka_handle made{rd_kafka_new(type, settings.get(), problem.data(), problem.size()), rd_kafka_destroy};
  if (!made)
    refuse("Kafka: {}", printable(problem.data()));
  std::ignore = settings.release();
  return made;
}

/// Messages for one `pipeline.put`.
struct message_batch {
  bool is_cut = false;
  collector records;
};

/// Messages that are stored and committed together. A partition's stay in order by keeping to one lane, which has
/// one batch under way at a time. With several lanes, one batch is parsed while another is stored.
struct message_round {
  void add(const rd_kafka_message_t& next, kafka_context& context) {
    const std::string_view topic = rd_kafka_topic_name(next.rkt);
    if (const auto seeking =
            context.seeking.empty() ? context.seeking.end() : context.seeking.find({topic.data(), next.partition});
        seeking != context.seeking.end()) {
      if (moment{duration{rd_kafka_message_timestamp(&next, nullptr)}} < context.from)
        return;
      context.seeking.erase(seeking);
    }
    if (place == nullptr || place->partition != next.partition || place->topic != topic)
      place = rd_kafka_topic_partition_list_find(offsets.get(), topic.data(), next.partition);
    if (place == nullptr)
      place = rd_kafka_topic_partition_list_add(offsets.get(), topic.data(), next.partition);
    place->offset = next.offset + 1;
    if (next.len == 0)
      return;
    std::deque<message_batch>& lane = lanes.at(static_cast<std::size_t>(place - offsets->elems) % lanes.size());
    if (lane.empty() || lane.back().records.count() >= batch_messages || lane.back().records.size() >= mib)
      lane.emplace_back();
    const std::string key = fmt::format(FMT_COMPILE("kafka:{}:{}:{}"), topic, next.partition, next.offset);
    const std::string_view data{static_cast<const char*>(next.payload), std::min(next.len, longest_message + 1)};
    lane.back().records.add().put_map("data", blob{data}, "key", key, "source", key);
    lane.back().is_cut = lane.back().is_cut || next.len > longest_message;
    bytes += data.size() + 2 * key.size();
  }

  std::array<std::deque<message_batch>, 4> lanes;
  std::size_t bytes = 0;
  partition_list offsets{rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy};
  rd_kafka_topic_partition_t* place = nullptr; ///< Among those, the last message's.
};

message_round poll_round(rd_kafka_t* client, kafka_context& context) {
  message_round round;
  for (int wait_ms = 100; round.bytes < round_bytes; wait_ms = 0) {
    const std::unique_ptr<rd_kafka_message_t, void (*)(rd_kafka_message_t*)> next{
        rd_kafka_consumer_poll(client, wait_ms), rd_kafka_message_destroy};
    if (!next)
      break;
    if (next->err == RD_KAFKA_RESP_ERR_NO_ERROR)
      round.add(*next, context);
    else
      context.complain("Kafka: " + printable(rd_kafka_message_errstr(next.get())));
  }
  check_kafka(context.failure);
  return round;
}

std::string request_to_put(const std::string& pipeline, const std::string& records) {
  return pack_map("pipeline", pipeline, "records", raw{records});
}

/// Gives a `bad_request` back, throws the like, and waits out any other error.
answer insist(rpc_client& node, std::string_view method, const std::string& request, const complaint& complain,
              const std::stop_token& stop) {
  for (;; std::this_thread::sleep_for(100ms)) {
    answer outcome = node.ask(method, request);
    if (outcome || outcome.error().code == error_code::bad_request)
      return outcome;
    if (stop.stop_requested() || outcome.error().code < error_code::busy)
      throw refusal{outcome.error()};
    complain(outcome.error().message);
  }
}

/// Messages that are too much together go one by one, and one that is too much alone becomes a dead letter.
void store_messages(rpc_client& node, const std::string& pipeline, const message_batch& batch,
                    const complaint& complain, const std::stop_token& stop) {
  const auto put = [&](const std::string& records) {
    return insist(node, "pipeline.put", request_to_put(pipeline, records), complain, stop);
  };
  const std::string all = batch.records.as_list();
  if (!batch.is_cut && put(all))
    return;
  for (const value each : value{all}.items()) {
    const answer outcome =
        each["data"].text().size() > longest_message
            ? answer{error{error_code::bad_request, "it is longer than 12 MiB, and only its start is here"}}
            : put(pack_list(each));
    if (outcome)
      continue;
    const std::string letter =
        pack_map("data", each["data"], "key", each["key"], "source", each["source"], "reason", outcome.error().message);
    if (const answer kept =
            insist(node, "pipeline.reject", pack_map("pipeline", pipeline, "letters", raw{pack_list(raw{letter})}),
                   complain, stop);
        !kept)
      throw refusal{kept.error()};
  }
}

/// Sends the first batch of each lane at once, and then insists on those that were not stored.
void store_fronts(rpc_client& node, const std::string& pipeline, message_round& round, const complaint& complain,
                  const std::stop_token& stop) {
  std::vector<std::pair<std::optional<std::uint64_t>, message_batch>> unstored;
  std::size_t open = 0;
  for (std::deque<message_batch>& lane : round.lanes) {
    if (lane.empty())
      continue;
    auto& [request, batch] = unstored.emplace_back(std::nullopt, std::move(lane.front()));
    lane.pop_front();
    if (batch.is_cut)
      continue;
    request = node.send("pipeline.put", request_to_put(pipeline, batch.records.as_list()));
    ++open;
  }
  for (; open > 0; --open)
    if (const rpc_client::response got = node.receive(); got.outcome)
      std::erase_if(unstored, [&](const auto& each) { return each.first == got.id; });
  for (const auto& each : unstored)
    store_messages(node, pipeline, each.second, complain, stop);
}

} // namespace

void read_kafka(rpc_client& node, const std::string& pipeline, const kafka_reader& reader, const complaint& complain,
                const std::stop_token& stop) {
  kafka_context context{complain, reader.from.time};
  const kafka_handle client = open_kafka(RD_KAFKA_CONSUMER, reader.source,
                                         {{"group.id", reader.group},
                                          {"enable.auto.commit", "false"},
                                          {"auto.offset.reset", "earliest"},
                                          {"session.timeout.ms", "10000"},
                                          // Once its queue is full, librdkafka fetches nothing for a second.
                                          {"queued.min.messages", "400000"},
                                          {"queued.max.messages.kbytes", "32768"}},
                                         context);
  rd_kafka_poll_set_consumer(client.get());
  const partition_list topics{rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy};
  for (const std::string& topic : reader.source.topics)
    rd_kafka_topic_partition_list_add(topics.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
  check_kafka(rd_kafka_subscribe(client.get(), topics.get()));
  while (!stop.stop_requested()) {
    message_round round = poll_round(client.get(), context);
    while (!std::ranges::all_of(round.lanes, [](const auto& each) { return each.empty(); }))
      store_fronts(node, pipeline, round, complain, stop);
    // If this is lost, the messages come again, and count as duplicates.
    if (round.offsets->cnt > 0)
      rd_kafka_commit(client.get(), round.offsets.get(), 1);
  }
}

struct kafka_producer::state {
  kafka_context context;
  std::string topic;
  kafka_handle client{nullptr, rd_kafka_destroy};
};

kafka_producer::kafka_producer(const kafka_target& target, complaint complain)
    : state_{new state{{std::move(complain)}, target.topics.front()}} {
  state_->client = open_kafka(RD_KAFKA_PRODUCER, target,
                              {{"enable.idempotence", "true"},
                               {"message.timeout.ms", "20000"},
                               {"linger.ms", "1"},
                               {"partitioner", "murmur2_random"}},
                              state_->context);
}

kafka_producer::~kafka_producer() {
  rd_kafka_purge(state_->client.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
}

void kafka_producer::send(const std::vector<message>& messages, const std::stop_token& stop) {
  for (const message& each : messages) {
    const auto status = rd_kafka_producev(
        state_->client.get(), RD_KAFKA_VTYPE_TOPIC, state_->topic.c_str(), RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
        RD_KAFKA_VTYPE_KEY, each.key.data(), each.key.size(), RD_KAFKA_VTYPE_VALUE, each.body.data(), each.body.size(),
        RD_KAFKA_VTYPE_HEADER, "id", each.id.data(), std::ssize(each.id), RD_KAFKA_VTYPE_END);
    // Only a dead letter can be this large, and it stays in its stream until it is replayed.
    if (status == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE && each.key.empty()) {
      state_->context.complain("a dead letter was not sent, since it is larger than message.max.bytes");
      continue;
    }
    check_kafka(status);
    ++state_->context.unanswered;
  }
  while (state_->context.unanswered > 0 && !stop.stop_requested())
    rd_kafka_poll(state_->client.get(), 100);
  check_kafka(state_->context.unanswered > 0 ? RD_KAFKA_RESP_ERR__INTR : state_->context.failure);
}

} // namespace troupe
