// Alerts, metrics, health and logs.

#include "actors/monitor/alert_book.hpp"
#include "tests/check.hpp"
#include "tests/support/fake_host.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/support/web_node.hpp"

#include <absl/strings/str_split.h>

namespace troupe::testing {
namespace {

const moment noon = std::chrono::sys_days{std::chrono::year{2026} / 6 / 15} + 12h;

/// Gives what begins or ends, as `alert subject state`.
std::string review(alert_book& book, std::string_view answers, duration later = 0ms, std::string_view settings = "") {
  const std::string packed = from_yaml(answers);
  const value all{packed};
  std::vector<std::string> news;
  for (const std::string& item : book.review({all["status"], all["terminals"], all["streams"], all["volumes"]},
                                             definitions_of(settings), noon + later))
    news.push_back(fmt::format("{} {} {}", value{item}["alert"].text(), value{item}["subject"].text(),
                               value{item}["state"].text()));
  return fmt::format("{}", fmt::join(news, "; "));
}

std::string first_review(std::string_view answers, std::string_view settings = "") {
  alert_book book{{}};
  return review(book, answers, 0ms, settings);
}

/// The same figures for each step of the last two hours.
std::string volumes(int count, std::string_view usual) {
  return fmt::format(
      "{{volumes: {{from: {}, step: 300000, actions: [{{action: view, counts: [{}], baseline: [{}]}}]}}}}",
      (noon - 2h).time_since_epoch().count(), fmt::join(std::vector(25, count), ","),
      fmt::join(std::vector(25, usual), ","));
}

TEST_CASE("a volume far from its baseline is an alert, silence too, but not chance or a new action") {
  for (const auto& [count, usual] : {std::pair{0, "100"}, {400, "100"}, {30, "100"}, {0, "5"}, {60, "0"}})
    CHECK(first_review(volumes(count, usual)) == "volume view firing");
  for (const auto& [count, usual] :
       {std::pair{100, "100"}, {290, "100"}, {40, "100"}, {0, "4"}, {3, "0"}, {9000, "null"}})
    CHECK(first_review(volumes(count, usual)).empty());
  CHECK(first_review(volumes(200, "100"), "alerts: {volume: 1.5}") == "volume view firing");
  CHECK(first_review(volumes(0, "100"), "alerts: {off: [volume]}").empty());
}

TEST_CASE("quotas, lagging readers, late views and lost nodes are alerts at once, and only past their limits") {
  const auto quota = [](int left, std::string_view per) {
    return first_review(fmt::format("{{terminals: {{terminals: [{{agent_id: A, state: logged_in, limits: [{{commands: "
                                    "100, per: {}, left: {}}}]}}]}}}}",
                                    per, left));
  };
  CHECK(quota(10, "month") == "quota A firing");
  CHECK(quota(11, "month").empty());
  CHECK(quota(0, "1s").empty());
  const auto lag = [](duration age) {
    return first_review(
        fmt::format("{{streams: {{streams: [{{stream: s, groups: [{{group: g, lag: 1, oldest: {}}}]}}]}}}}",
                    (noon - age).time_since_epoch().count()));
  };
  CHECK(lag(5min) == "sink_lag s g firing");
  CHECK(lag(4min).empty());
  const std::string_view view = "{status: {views: [{feature: f, latest_day: '2026-06-13'}]}}";
  CHECK(first_review(view) == "batch_late f firing");
  CHECK(first_review(view, "alerts: {batch_late: 13h}").empty());
  CHECK(first_review("{status: {moves: 3, nodes: [{name: a, state: down}]}}") ==
        "node_lost a firing; moves shards firing");
}

TEST_CASE("an alert that needs time fires once, outlives a blind check and its node, and ends once") {
  for (const auto& [ill, name] :
       {std::pair{"{status: {nodes: [{name: a, p99: 600}]}}", "slow a"},
        {"{status: {moving: 5}}", "copy_lag shards"},
        {"{terminals: {terminals: [{agent_id: A, state: login_failed}, {agent_id: A, state: connecting}]}}",
         "login A"}}) {
    const std::string_view well =
        "{status: {nodes: [{name: a, p99: 400}]}, terminals: {terminals: [{agent_id: A, state: logged_out}]}}";
    alert_book book{{}};
    CHECK(review(book, ill).empty());
    CHECK(review(book, well, 1s).empty());
    CHECK(review(book, ill, 10min).empty());
    CHECK(review(book, ill, 20min) == fmt::format("{} firing", name));
    alert_book successor{book.stored()};
    CHECK(review(successor, "{}", 21min).empty());
    CHECK(review(successor, ill, 22min).empty());
    CHECK(review(successor, well, 23min) == fmt::format("{} resolved", name));
    CHECK(review(successor, well, 24min).empty());
  }
}

TEST_CASE("silence at a time that was busy on earlier days reaches a webhook, and volumes survive a restart") {
  const web_sink sink;
  test_node node{fmt::format("alerts: {{every: 100ms, send: {{webhook: '{}'}}}}", sink.url())};
  const moment now = read_clocks().wall;
  collector events;
  for (const auto& [back, each] : {std::pair{1, 20}, {2, 90}, {3, 30}})
    for (int step = -8; step < 4; ++step)
      for (int count = 0; count < each; ++count)
        events.add().put_map("id", events.count(), "user", "u", "action", "view", "time",
                             now - 24h * back + 5min * step);
  for (int twice = 0; twice < 2; ++twice)
    node.connect().call("event.put", pack_map("events", raw{events.as_list()}));
  wait_until("the webhook", [&] { return !sink.bodies().empty(); });
  CHECK_CONTAINS(sink.bodies()[0],
                 R"("alert":"volume","subject":"view","state":"firing","message":"0 events in 10m, against 60)");
  node.ask("event.put", "{events: [{user: u, action: view}]}");
  node.restart(SIGTERM);
  CHECK(node.get("event.volume", "{hours: 1}", "actions.0.baseline.11") == "30");
  CHECK_CONTAINS(node.get("event.volume", "{hours: 1}", "actions.0.counts"), "1");
  CHECK(node.get("alert.list", "{}", "firing.0.alert") == "volume");
  CHECK(node.get("alert.list", "{}", "recent.1") == "null");
}

TEST_CASE("the loss of the node that checks for alerts is itself told, once") {
  test_cluster cluster{3, "alerts: {every: 100ms}"};
  const std::string victim = cluster.get("a", "cluster.locate", "{key: 'troupe:alerts'}", "owner");
  const std::string via = victim == "a" ? "b" : "a";
  rpc_client watcher = cluster.connect(via);
  const std::string before = watcher.call("cluster.map");
  watcher.send("cluster.map", pack_map("after", value{before}["version"], "wait", "1m"));
  cluster.stop(victim, SIGKILL);
  CHECK(value{watcher.receive().outcome->c_str()}["version"].natural() > value{before}["version"].natural());
  const auto times_told = [&](std::string_view state) {
    const std::string line = fmt::format(R"("node_lost","subject":"{}","state":"{}")", victim, state);
    return std::vector<std::string>(absl::StrSplit(cluster.get(via, "alert.list", "{}", "recent"), line)).size() - 1;
  };
  wait_until("the alert", [&] { return times_told("firing") == 1; });
  CHECK_CONTAINS(cluster.get(via, "alert.list", "{}", "recent"), "moves");
  cluster.start(victim);
  wait_until("its end", [&] { return times_told("resolved") == 1; });
  CHECK(times_told("firing") == 1);
}

TEST_CASE("promtool accepts the metrics, whatever users call their actions" * doctest::test_suite("promtool")) {
  web_node node{"alerts: {every: 100ms}\npipelines: {p: {send: [profiles, {stream: s}]}}"};
  node.ask("event.put",
           R"({pipeline: p, events: [{user: u, action: "a\"} 1\nforged{b=\"\\"}, {user: u, action: view}]})");
  node.ask("stream.read", "{stream: s, group: g}");
  node.ask("profile.get");
  std::string text;
  wait_until("the cluster's figures", [&] {
    return contains(text = get_from(node.port, "/metrics"), R"(troupe_stream_lag_items{stream="s",group="g"} 2)");
  });
  for (const char* line :
       {R"(troupe_events_total{action="view"} 1)",
        R"(troupe_requests_total{command="profile.get",outcome="bad_request"} 1)",
        R"(troupe_request_seconds_count{command="event.put"} 1)", "troupe_shards_owned 1024", "troupe_ready 1"})
    CHECK_CONTAINS(text, line);
  CHECK_FALSE(contains(text, "\nforged"));
  process checker{{"promtool", "check", "metrics"}, text.substr(4)};
  CHECK_MESSAGE(checker.wait() == 0, checker.errors());
}

TEST_CASE("a node without its cluster is alive but not ready, and logs JSON if asked") {
  const scratch_folder folder;
  const std::uint16_t port = free_port();
  write_file(
      folder.path() / "c.yaml",
      fmt::format("nodes:\n- {{name: a, client: '127.0.0.1:0', peer: '127.0.0.1:{}', http: '127.0.0.1:{}', data: a}}\n"
                  "- {{name: b, client: '127.0.0.1:0', peer: '127.0.0.1:{}', data: 'b\"'}}",
                  free_port(), port, free_port()));
  const auto start = [&](const char* name) {
    auto started = std::make_unique<process>(
        std::vector<std::string>{TROUPE_BINARY, "node", folder.path() / "c.yaml", "--name", name, "--log", "json"});
    wait_until("it to listen", [&] { return contains(started->errors(), "listens on"); });
    return started;
  };
  const auto first = start("a");
  CHECK(get_from(port, "/health").starts_with("200 "));
  CHECK(get_from(port, "/ready").starts_with("503 "));
  CHECK_CONTAINS(get_from(port, "/metrics"), "troupe_ready 0");
  const auto second = start("b");
  wait_until("it to be ready", [&] { return get_from(port, "/ready").starts_with("200 "); });
  const std::string log = second->errors();
  const std::string whole_lines = log.substr(0, log.rfind('\n'));
  for (const std::string_view line : split_text(whole_lines, "\n")) {
    const std::string packed = from_json(line);
    CHECK(value{packed}["node"].text() == "b");
    CHECK(calendar{}.parse(value{packed}["time"].text()) <= read_clocks().wall);
  }
}

} // namespace
} // namespace troupe::testing
