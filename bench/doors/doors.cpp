// The same events through each way into a node and out of it, beside plain RPC.

#include "bench/doors/trial.hpp"
#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "runtime/gateway/kafka.hpp"
#include "schemas/json.hpp"
#include "schemas/text.hpp"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <re2/re2.h>
#include <zlib.h>

#include <csignal>
#include <fstream>
#include <future>

namespace troupe::bench {
namespace {

constexpr std::string_view secured = "cluster: {tls: certs}";

using spelling = std::string (*)(const door_event&);

std::string as_json(const door_event& each) { return to_json(value{each.packed().c_str()}) + '\n'; }

/// It has no id, as most files do not.
std::string as_csv(const door_event& each) {
  return fmt::format("{},{},{},{},{},{}\n", each.user, each.action, each.target, calendar{}.format(each.time),
                     each.amount, each.page);
}

std::string spelt(std::span<const door_event> events, spelling spell) {
  std::string text = spell == as_csv ? "user,action,target,time,amount,page\n" : "";
  for (const door_event& each : events)
    text += spell(each);
  return text;
}

std::string parsing(spelling spell, std::string_view reader = {}) {
  return fmt::format("pipelines: {{p: {{{}parse: {{{}, user: user, action: action, target: target, time: time}}}}}}",
                     reader, spell == as_csv ? "format: csv" : "format: jsonl, id: id");
}

std::size_t lines_in(std::string_view text) { return static_cast<std::size_t>(std::ranges::count(text, '\n')); }

/// librdkafka's mock broker. It keeps only 5 MiB of each partition.
class door_broker {
public:
  door_broker() {
    rd_kafka_mock_topic_create(cluster(), "t", partitions, 1);
    // A real broker sets this, and the mock has no way to. Its connections take it from the socket that listens.
    for (int socket = 0, on = 1; socket < FD_SETSIZE; ++socket)
      setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }

  std::string address() const { return rd_kafka_mock_cluster_bootstraps(cluster()); }
  std::size_t messages() const {
    std::int64_t sum = 0;
    for (int partition = 0; partition < partitions; ++partition) {
      std::int64_t first = 0;
      std::int64_t end = 0;
      rd_kafka_query_watermark_offsets(owner_.get(), "t", partition, &first, &end, 5000);
      sum += end;
    }
    return static_cast<std::size_t>(sum);
  }

private:
  static constexpr int partitions = 32;

  static rd_kafka_t* make_owner() {
    rd_kafka_conf_t* settings = rd_kafka_conf_new();
    rd_kafka_conf_set(settings, "log_level", "0", nullptr, 0);
    rd_kafka_conf_set(settings, "test.mock.num.brokers", "1", nullptr, 0);
    return rd_kafka_new(RD_KAFKA_PRODUCER, settings, nullptr, 0);
  }
  rd_kafka_mock_cluster_t* cluster() const { return rd_kafka_handle_mock_cluster(owner_.get()); }

  std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)> owner_{make_owner(), rd_kafka_destroy};
};

double by_rpc(door_trial& trial, std::string_view definitions) {
  trial.start(definitions);
  return trial.put();
}

double by_http(door_trial& trial, spelling spell) {
  trial.start(parsing(spell));
  std::vector<std::string> bodies;
  for (auto rest = trial.events; !rest.empty();) {
    const std::size_t count = std::min(rest.size(), door_trial::batch_events);
    bodies.push_back(spelt(std::exchange(rest, rest.subspan(count)).first(count), spell));
  }
  return seconds_of([&] {
    std::atomic<std::size_t> next = 0;
    std::array<std::future<void>, door_trial::most_open> senders;
    for (std::future<void>& each : senders)
      each = std::async(std::launch::async, [&] {
        for (std::size_t own = next++; own < bodies.size(); own = next++)
          post_to_door(trial.node, "/pipelines/p", bodies[own]);
      });
    for (std::future<void>& each : senders)
      each.get();
  });
}

double by_import(door_trial& trial, spelling spell, const char* zlib_mode) {
  trial.start(parsing(spell));
  const std::string text = spelt(trial.events, spell);
  gzFile file = gzopen(trial.node.path("rows").c_str(), zlib_mode);
  gzfwrite(text.data(), text.size(), 1, file);
  gzclose(file);
  return seconds_of([&] { trial.run({"import", "--pipeline", "p", trial.node.path("rows")}); });
}

double by_following(door_trial& trial) {
  trial.start(parsing(as_json, "read: {file: rows}, "));
  write_file(trial.node.path("draft"), spelt(trial.events, as_json));
  return seconds_of([&] {
    std::filesystem::rename(trial.node.path("draft"), trial.node.path("rows"));
    trial.await_last();
  });
}

/// The node joins its group, and is then held still while the topic is filled.
double from_kafka(door_trial& trial) {
  const door_broker broker;
  // Unlike a real broker, the mock waits out a fetch even if messages come meanwhile.
  trial.start(parsing(
      as_json, fmt::format("read: {{kafka: '{}', topic: t, settings: {{fetch.wait.max.ms: 5}}}}, ", broker.address())));
  kafka_producer producer{{{"t"}, {{"bootstrap.servers", broker.address()}}}, [](const std::string&) {}};
  door_event first = trial.events.front();
  first.user = "first";
  producer.send({{first.user, first.id, as_json(first)}}, {});
  wait_until("the reader", [&] { return trial.node.get("profile.get", "{user: first}", "known") == "true"; });
  trial.node.running().signal(SIGSTOP);
  std::vector<kafka_producer::message> messages;
  for (const door_event& each : trial.events) {
    messages.push_back({each.user, each.id, as_json(each)});
    if (messages.size() == 50'000 || &each == &trial.events.back())
      producer.send(std::exchange(messages, {}), {});
  }
  return seconds_of([&] {
    trial.node.running().signal(SIGCONT);
    trial.await_last();
  });
}

double through_step(door_trial& trial, std::string_view step) {
  std::string rows = "shop,stars,city\n";
  for (int shop = 1; shop <= door_trial::shops; ++shop)
    rows += fmt::format("s{},{},city {}\n", shop, shop % 5 + 1, shop % 300);
  write_file(trial.node.path("shops.csv"), rows);
  trial.start(
      fmt::format("tables: {{shops: {{file: shops.csv, key: shop}}}}\npipelines: {{p: {{transform: [{}]}}}}", step));
  trial.node.ask("pipeline.test", "{pipeline: p, events: [{user: u, action: waits_for_the_table, target: s1}]}");
  const double seconds = trial.put("p");
  trial.check_counts("stars");
  return seconds;
}

double to_reader(door_trial& trial, std::string_view definitions, std::size_t items) {
  trial.start(definitions);
  const double putting = trial.put("p");
  std::size_t taken = 0;
  const double reading = seconds_of([&] {
    for (std::size_t last = 1; taken < items && last > 0; taken += last) {
      const std::string batch = trial.client->call(
          "stream.read", pack_map("stream", "s", "group", "g", "wait", "10s", "limit", door_trial::batch_events));
      last = value{batch}["items"].size();
      trial.client->call("stream.ack", pack_map("receipt", value{batch}["receipt"]));
    }
  });
  door_trial::check("items", taken, items);
  return putting + reading;
}

double to_rewards(door_trial& trial) {
  return to_reader(trial,
                   "pipelines: {p: {}}\nrules: {r: {action: buy, when: {shops: {gte: 1}}, once: always, emit: s}}",
                   static_cast<std::size_t>(std::ranges::count(trial.events, "buy", &door_event::action)));
}

/// One more event goes first, so that the sender has connected when the clock starts.
double to_sender(door_trial& trial, std::string_view sender) {
  trial.start(fmt::format("pipelines: {{p: {{send: [profiles, {{name: s, {}}}]}}}}", sender));
  const auto await_sender = [&] {
    wait_until("the sender",
               [&] { return trial.node.get("stream.list", "{stream: p.s}", "streams.0.groups.0.lag") == "0"; });
  };
  trial.node.ask("event.put", "{pipeline: p, events: [{user: first, action: view}]}");
  await_sender();
  const double putting = trial.put("p");
  return putting + seconds_of(await_sender);
}

double to_webhook(door_trial& trial) {
  const testing::web_sink sink;
  const double seconds = to_sender(trial, fmt::format("webhook: '{}', format: jsonl", sink.url()));
  door_trial::check("lines", lines_in(fmt::format("{}", fmt::join(sink.bodies(), ""))), trial.events.size() + 1);
  return seconds;
}

double to_kafka(door_trial& trial) {
  const door_broker broker;
  const double seconds = to_sender(trial, fmt::format("kafka: '{}', topic: t", broker.address()));
  door_trial::check("messages", broker.messages(), trial.events.size() + 1);
  return seconds;
}

double to_files(door_trial& trial) {
  by_rpc(trial, "");
  std::ofstream{trial.node.path("cluster.yaml"), std::ios::app} << "exports: {lake: {folder: lake, every: 1h}}\n";
  trial.run({"apply", trial.node.path("cluster.yaml")});
  const double seconds = seconds_of([&] {
    wait_until("the export", [&] { return std::filesystem::exists(trial.node.path("lake/_schema.json")); });
    wait_until("its end", [&] { return trial.node.get("cluster.status", "{}", "exports.0.complete_at") != "null"; });
  });
  process count{{"sh", "-c", "zcat \"$0\"/dt=*/*/* | wc -l", trial.node.path("lake")}};
  count.wait();
  door_trial::check("lines", std::stoul(count.output()), trial.events.size());
  return seconds;
}

double to_rows(door_trial& trial) {
  by_rpc(trial, "");
  return seconds_of([&] { door_trial::check("rows", lines_in(trial.run({"export"})) - 1, trial.counts.size()); });
}

enum class lone_way : std::uint8_t { rpc, tls, services, http, shell };

/// Writes each event by a request of its own, or else reads its user's profile.
template <lone_way Way, bool Reads>
double one_by_one(door_trial& trial) {
  trial.start(Way == lone_way::tls ? secured : Way == lone_way::services ? testing::admin_service.c_str() : "");
  if (Reads)
    trial.put();
  const std::string method = Reads ? "profile.get" : "event.put";
  std::vector<std::string> requests;
  for (const door_event& each : trial.events) {
    const std::string fields =
        Reads ? pack_map("user", each.user) : pack_map("events", raw{pack_list(raw{each.packed()})});
    requests.push_back(Way < lone_way::http ? fields : to_json(value{fields}));
  }
  return seconds_of([&] {
    if (Way == lone_way::shell)
      trial.run({"shell"}, fmt::format("{} {}", method, fmt::join(requests, '\n' + method + ' ')));
    else
      for (const std::string& each : requests)
        Way == lone_way::http ? post_to_door(trial.node, "/api/" + method, each) : trial.client->call(method, each);
  });
}

struct door {
  std::string_view name;
  double (*seconds)(door_trial&);
};

/// Its doors are compared with the first.
struct door_group {
  std::size_t one_event_in;
  std::vector<door> doors;
};

const std::array<door_group, 3> door_groups{
    {{1,
      {{"rpc", [](door_trial& t) { return by_rpc(t, ""); }},
       {"tls", [](door_trial& t) { return by_rpc(t, secured); }},
       {"services", [](door_trial& t) { return by_rpc(t, testing::admin_service); }},
       {"http-json", [](door_trial& t) { return by_http(t, as_json); }},
       {"http-csv", [](door_trial& t) { return by_http(t, as_csv); }},
       {"kafka-in", from_kafka},
       {"follow", by_following},
       {"import-json", [](door_trial& t) { return by_import(t, as_json, "wT"); }},
       {"import-csv", [](door_trial& t) { return by_import(t, as_csv, "wT"); }},
       {"import-gzip", [](door_trial& t) { return by_import(t, as_csv, "w1"); }},
       {"lookup", [](door_trial& t) { return through_step(t, "{lookup: shops, by: target}"); }},
       {"lua",
        [](door_trial& t) {
          return through_step(t, R"lua({lua: 'event.attrs.stars = tonumber(event.attrs.page:match("=(%d+)"))'})lua");
        }},
       {"rules", to_rewards},
       {"stream",
        [](door_trial& t) { return to_reader(t, "pipelines: {p: {send: [profiles, {stream: s}]}}", t.events.size()); }},
       {"webhook", to_webhook},
       {"kafka-out", to_kafka},
       {"export-events", to_files},
       {"export-profiles", to_rows}}},
     {200,
      {{"put-rpc", one_by_one<lone_way::rpc, false>},
       {"put-tls", one_by_one<lone_way::tls, false>},
       {"put-services", one_by_one<lone_way::services, false>},
       {"put-http", one_by_one<lone_way::http, false>},
       {"put-shell", one_by_one<lone_way::shell, false>}}},
     {100,
      {{"get-rpc", one_by_one<lone_way::rpc, true>},
       {"get-tls", one_by_one<lone_way::tls, true>},
       {"get-services", one_by_one<lone_way::services, true>},
       {"get-http", one_by_one<lone_way::http, true>},
       {"get-shell", one_by_one<lone_way::shell, true>}}}}};

void time_door_group(const door_group& group, const RE2& wanted, const std::vector<std::vector<door_event>>& draws) {
  const auto is_wanted = [&](const door& each) { return RE2::PartialMatch(each.name, wanted); };
  if (std::ranges::none_of(group.doors, is_wanted))
    return;
  std::vector<double> plain_rates;
  for (const door& each : group.doors) {
    const bool is_plain = &each == group.doors.data();
    if (!is_plain && !is_wanted(each))
      continue;
    fmt::print("  {:16}", each.name);
    for (std::size_t size = 0; size < draws.size(); ++size) {
      door_trial trial{std::span{draws[size]}.first((draws[size].size() - 1) / group.one_event_in + 1)};
      const double rate = static_cast<double>(trial.events.size()) / each.seconds(trial);
      trial.check_counts();
      if (is_plain)
        plain_rates.push_back(rate);
      fmt::print("{:12.0f} {:5.2f}", rate, rate / plain_rates[size]);
    }
    fmt::print("\n");
    std::fflush(stdout);
  }
}

} // namespace

void time_doors() {
  const auto setting = [](const char* name, const char* usual) {
    return std::getenv(name) == nullptr ? usual : std::getenv(name);
  };
  const RE2 wanted{setting("TROUPE_DOORS", "")};
  std::vector<std::vector<door_event>> draws;
  fmt::print("Events a second, and over plain RPC. Those that go one by one are a share of the events.\n{:18}", "");
  for (const std::string_view size : split_text(setting("TROUPE_SIZES", "2000,50000,500000"), ",")) {
    draws.push_back(draw_door_events(std::max(std::stoul(std::string{size}), 1UL)));
    fmt::print("{:>12}{:6}", size, "");
  }
  fmt::print("\n");
  for (const door_group& group : door_groups)
    time_door_group(group, wanted, draws);
  if (RE2::PartialMatch("console", wanted))
    for (const auto& events : draws)
      time_console(events);
}

} // namespace troupe::bench
