#include "tests/check.hpp"
#include "tests/support/stream_reading.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/support/web_sink.hpp"
#include <fstream>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <sstream>

namespace troupe::testing {
namespace {

constexpr std::string_view counted = "features: {n: {fn: count}}\n";

void wait_for_count(test_node& node, int count) {
  wait_until(fmt::format("{} events", count),
             [&] { return node.get("profile.get", "{user: u}", "features.n") == std::to_string(count); });
}

TEST_CASE("a followed file survives half lines, rotation, truncation and a crash") {
  test_node node{fmt::format("{}pipelines: {{p: {{read: {{file: app.log}}, send: [profiles, {{stream: s}}], parse: "
                             "{{format: csv, user: u, action: a, time: t}}}}}}",
                             counted)};
  const auto append = [&](std::string_view name, std::string_view text) {
    std::ofstream{node.path(name), std::ios::app} << text;
  };
  append("app.log", "u,a,t\nu,view,2026-01-01\nu,vi");
  wait_for_count(node, 1);
  append("app.log", "ew,2026-01-02\n");
  wait_for_count(node, 2);
  append("app.log", "u,view,2026-01-03\n");
  std::filesystem::rename(node.path("app.log"), node.path("app.log.1"));
  append("app.log", "u,a,t\nu,view,2026-01-04\n");
  wait_for_count(node, 4);
  std::filesystem::resize_file(node.path("app.log"), 0);
  append("app.log", "u,a,t\nu,see,2026-01-05\nu,view,2026-01-06\n");
  wait_for_count(node, 6);
  wait_until("its place to be kept", [&] {
    return std::ranges::any_of(std::filesystem::directory_iterator{node.path("data")}, [](const auto& file) {
      return file.path().filename().string().starts_with("followed") && read_file(file.path()).starts_with("41 ");
    });
  });
  node.restart(SIGTERM);
  append("app.log", "u,view,2026-01-06\n");
  wait_for_count(node, 7);
  CHECK(drain(node.address(), "s", 7, "id").size() == 7);
  node.restart(SIGKILL);
  append("app.log", "u,view,2026-01-07\n");
  wait_for_count(node, 8);
  CHECK(node.get("stream.list", "{stream: p.dead}", "streams.0.items") == "0");
}

TEST_CASE("events come by HTTP, with the permissions of any client") {
  test_node node{"", false};
  const std::uint16_t port = free_port();
  write_file(node.path("cluster.yaml"),
             fmt::format(R"(nodes: [{{name: a, client: "{}", http: "127.0.0.1:{}", data: data}}]
services: [{{name: app, token: app-token-0123456789, allow: [pipeline.put]}}, {{name: reader, token: reader-token-0123456789, allow: [profile.get]}}]
pipelines: {{p: {{parse: {{format: json, user: who.id, action: what, time: now}}}}}})",
                         node.address().text(), port));
  node.start();
  const std::pair<std::string, std::string> token{"Authorization", "Bearer app-token-0123456789"};
  constexpr const char* body = R"([{"who": {"id": 7}, "what": "view"}, {"what": "view"}])";
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body, {token, {"Idempotency-Key", "k"}}),
                 R"(200 {"accepted":1,"duplicates":0)");
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body, {token, {"Idempotency-Key", "k"}}),
                 R"(200 {"accepted":0,"duplicates":1)");
  CHECK_CONTAINS(post_to(port, "/events", R"({"user": "u", "action": "a", "attrs": {"n": 1}})", {token}),
                 R"(200 {"accepted":1)");
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body, {token}), "record 2: the user is blank");
  CHECK_CONTAINS(post_to(port, "/events", "{oops", {token}), "422 ");
  CHECK_CONTAINS(post_to(port, "/pipelines/q", body, {token}), "404 ");
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body), "403 ");
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body, {{"Authorization", "Bearer reader-token-0123456789"}}), "403 ");
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body, {token, {"Origin", "http://127.0.0.1"}}), "403 ");
}

TEST_CASE("a dead webhook holds up neither ingest nor another, and catches up") {
  web_sink dead;
  web_sink alive;
  dead.answer_with(503);
  test_node node{
      fmt::format(R"(pipelines: {{p: {{send: [profiles, {{webhook: '{}', name: down, format: jsonl, fields: [id]}},
    {{webhook: '{}', name: up, format: csv, fields: {{who: user, note: note}}}}]}}}})",
                  dead.url(), alive.url())};
  CHECK(node.get(
            "event.put",
            "{pipeline: p, events: [{id: a, user: u, action: x, attrs: {note: '=1+1'}}, {id: b, user: u, action: x}]}",
            "accepted") == "2");
  wait_until("both to be tried", [&] { return dead.requests() > 0 && !alive.bodies().empty(); });
  CHECK(alive.bodies().front() == R"("who","note")"
                                  "\r\n"
                                  R"("u","'=1+1")"
                                  "\r\n\"u\",\r\n");
  CHECK(node.get("stream.list", "{stream: p.down}", "streams.0.groups.0.lag") == "2");
  write_file(node.path("bare.yaml"), fmt::format("nodes: [{{name: a, client: '{}'}}]", node.address().text()));
  CHECK_CONTAINS(node.run({"apply", "--dry-run", node.path("bare.yaml")}).errors,
                 "\"p.down\", so its unread items (2)");
  node.restart(SIGKILL);
  dead.answer_with(200);
  wait_until("it to catch up", [&] { return !dead.bodies().empty(); });
  CHECK(dead.bodies().front() == "{\"id\":\"a\"}\n{\"id\":\"b\"}\n");
}

/// librdkafka's mock brokers, which speak the real protocol on loopback.
class mock_kafka {
public:
  mock_kafka() {
    for (const char* topic : {"in", "out"})
      rd_kafka_mock_topic_create(brokers_.get(), topic, 4, 1);
  }

  std::string address() const { return rd_kafka_mock_cluster_bootstraps(brokers_.get()); }
  std::string kcat(std::vector<std::string> arguments, std::string_view input = {}) const {
    arguments.insert(arguments.begin(), {"/usr/bin/kcat", "-b", address()});
    process running{arguments, input};
    REQUIRE_MESSAGE(running.wait() == 0, running.errors());
    return running.output();
  }

private:
  static rd_kafka_t* make_owner() {
    rd_kafka_conf_t* settings = rd_kafka_conf_new();
    rd_kafka_conf_set(settings, "log_level", "0", nullptr, 0);
    return rd_kafka_new(RD_KAFKA_PRODUCER, settings, nullptr, 0);
  }

  std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)> owner_{make_owner(), rd_kafka_destroy};
  std::unique_ptr<rd_kafka_mock_cluster_t, void (*)(rd_kafka_mock_cluster_t*)> brokers_{
      rd_kafka_mock_cluster_new(owner_.get(), 1), rd_kafka_mock_cluster_destroy};
};

TEST_CASE("a Kafka reader starts from a time") {
  const mock_kafka kafka;
  kafka.kcat({"-P", "-t", "in"}, R"({"id": "before", "user": "u", "action": "a"})");
  const moment start = read_clocks().wall + 2ms;
  wait_until("the clock to move", [&] { return read_clocks().wall > start; });
  kafka.kcat({"-P", "-t", "in"}, R"({"id": "after", "user": "u", "action": "a"})");
  const test_node node{
      fmt::format("pipelines: {{p: {{read: {{kafka: '{}', topic: in, from: {}}}, send: {{stream: s}}}}}}",
                  kafka.address(), start.time_since_epoch().count())};
  CHECK(joined(drain(node.address(), "s", 1, "id")) == "after");
}

TEST_CASE("from Kafka to profiles and back to Kafka, kills lose nothing and count nothing twice") {
  const mock_kafka kafka;
  test_cluster cluster{3, fmt::format(R"({0}pipelines:
  p:
    read: {{kafka: '{1}', topic: in, settings: {{session.timeout.ms: 3000, heartbeat.interval.ms: 300}}}}
    parse: {{format: json, user: u, action: {{value: view}}, time: now}}
    send: [profiles, {{kafka: '{1}', topic: out, format: csv, fields: [user, n]}}])",
                                      counted, kafka.address())};
  constexpr int users = 10;
  constexpr int each_round = 200;
  const auto total = [&](const std::string& via) {
    int sum = 0;
    for (int user = 0; user < users; ++user)
      sum += static_cast<int>(std::strtol(
          cluster.get(via, "profile.get", fmt::format("{{user: u{}}}", user), "features.n").c_str(), nullptr, 10));
    return sum;
  };
  int sent = 0;
  const auto produce = [&] {
    std::string lines;
    for (const int end = sent + each_round; sent < end; ++sent)
      lines += fmt::format(R"(u{0}|{{"u": "u{0}", "n": {1}}})"
                           "\n",
                           sent % users, sent);
    kafka.kcat({"-P", "-t", "in", "-K", "|"}, lines);
  };
  produce();
  wait_until("the first round", [&] { return total("a") == sent; });
  const std::string sender = cluster.get("a", "cluster.locate", "{key: p.kafka}", "owner");
  const std::string witness = sender == "a" ? "b" : "a";
  produce();
  cluster.stop(sender, SIGKILL);
  produce();
  kafka.kcat({"-P", "-t", "in"}, "not JSON\n");
  wait_until("all rounds", [&] { return total(witness) >= sent; });
  CHECK(joined(drain(cluster.client(witness), "p.dead", 1, "data")) == "not JSON");

  std::map<std::string, std::vector<int>> firsts;
  wait_until("all to come out", [&] {
    std::set<std::string> ids;
    firsts.clear();
    std::istringstream lines{kafka.kcat({"-C", "-t", "out", "-e", "-q", "-f", "%h %k %s\n"})};
    for (std::string id, user, body; lines >> id >> user >> body;)
      if (ids.insert(id).second)
        firsts[user].push_back(std::stoi(body.substr(body.find(',') + 1)));
    return std::ssize(ids) >= sent;
  });
  for (const auto& [user, numbers] : firsts) {
    CHECK(std::ssize(numbers) == sent / users);
    CHECK(std::is_sorted(numbers.begin(), numbers.end()));
  }
  CHECK(total(witness) == sent);
}

} // namespace
} // namespace troupe::testing
