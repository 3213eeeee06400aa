#include "schemas/text.hpp"
#include "tests/check.hpp"
#include "tests/support/stream_reading.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/support/tls_server.hpp"
#include "tests/support/web_sink.hpp"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <set>
#include <sstream>

namespace troupe::testing {
namespace {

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

/// Stands before a mock broker, and adds what that lacks: TLS, and a login by SASL PLAIN.
class kafka_gate {
public:
  explicit kafka_gate(const mock_kafka& behind) : broker_{endpoint::parse(behind.address())} {}

  const tls_server& server() const { return server_; }
  int logins() const { return logins_; }

private:
  static constexpr int sasl_handshake = 17;
  static constexpr int api_versions = 18;

  static std::optional<std::string> read_frame(SSL* session) {
    const auto read = [&](std::size_t count) -> std::optional<std::string> {
      std::string bytes(count, '\0');
      for (std::size_t have = 0, got = 0; have < count; have += got)
        if (SSL_read_ex(session, &bytes[have], count - have, &got) != 1)
          return std::nullopt;
      return bytes;
    };
    const auto head = read(4);
    return head ? read(detail::big_endian<std::uint32_t>(head->data())) : std::nullopt;
  }

  static std::string framed(const std::string& body) { return sortable(body.size(), 4) + body; }

  std::string forward(blocking_socket& broker, const std::string& request) const {
    broker.send(framed(request));
    std::string reply;
    while (reply.size() < 4 || reply.size() < 4 + detail::big_endian<std::uint32_t>(reply.data()))
      if (!broker.receive(reply, 1min))
        refuse("the broker has gone");
    reply.erase(0, 4);
    if (request[1] == api_versions && reply.substr(4, 2) == sortable(0, 2)) {
      ++reply[9];
      reply.insert(10, sortable(sasl_handshake, 2) + sortable(0, 4));
    }
    // The broker names itself, and clients must come back here instead.
    const std::string own = broker_.host + sortable(broker_.port, 4);
    for (auto at = reply.find(own); at != std::string::npos; at = reply.find(own))
      reply.replace(at, own.size(), broker_.host + sortable(server_.address.port, 4));
    return reply;
  }

  void serve(SSL* session) try {
    const auto answer_with = [&](const std::string& body) {
      SSL_write(session, framed(body).data(), static_cast<int>(body.size() + 4));
    };
    blocking_socket broker{broker_};
    bool is_known = false;
    while (const auto request = read_frame(session)) {
      if ((*request)[1] == sasl_handshake) {
        answer_with(request->substr(4, 4) + sortable(1, 6) + sortable(5, 2) + "PLAIN");
        is_known = read_frame(session) == fmt::format("{0}reader{0}sesame", '\0');
        logins_ += is_known ? 1 : 0;
      }
      if (!is_known && (*request)[1] != api_versions)
        return;
      answer_with((*request)[1] == sasl_handshake ? "" : forward(broker, *request));
    }
  } catch (const refusal&) {
    // The test is over.
  }

  endpoint broker_;
  std::atomic<int> logins_ = 0;
  tls_server server_{[this](SSL* session) { serve(session); }};
};

TEST_CASE("Kafka is read and written over TLS with SASL, and a wrong password or certificate is reported") {
  const mock_kafka kafka;
  kafka.kcat({"-P", "-t", "in"}, R"({"id": "e1", "user": "u", "action": "a"})");
  const kafka_gate gate{kafka};
  test_node node{"", false};
  gate.server().write_certificate(node.path("ca.pem"));
  const auto start = [&](std::string_view password, bool trusts) {
    const std::string cluster = fmt::format(
        "kafka: '{}', settings: {{security.protocol: sasl_ssl, sasl.mechanism: PLAIN, sasl.username: reader, "
        "sasl.password: {}, ssl.endpoint.identification.algorithm: none{}}}",
        gate.server().address.text(), password, trusts ? ", ssl.ca.location: " + node.path("ca.pem").string() : "");
    node.write_config(
        fmt::format("pipelines: {{p: {{read: {{{0}, topic: in}}, send: {{{0}, topic: out}}}}}}", cluster));
    node.start();
  };
  for (const auto& [password, trusts, warning] :
       {std::tuple{"sesame", false, "certificate verify failed"}, {"guess", true, "SASL"}}) {
    start(password, trusts);
    wait_until(warning,
               [&, wanted = warning] { return contains(node.get("cluster.status", "{}", "warnings"), wanted); });
    CHECK(gate.logins() == 0);
    node.stop(SIGKILL);
  }
  start("sesame", true);
  wait_until("the event to come out", [&] {
    return contains(kafka.kcat({"-C", "-t", "out", "-e", "-q"}), R"("id":"e1")");
  });
  CHECK(gate.logins() >= 2);
}

TEST_CASE("a Kafka reader that starts from the end takes what comes later, across a crash too") {
  const mock_kafka kafka;
  const auto produce = [&](std::string_view id) {
    kafka.kcat({"-P", "-t", "in", "-p", "0"}, fmt::format(R"({{"id": "{}", "user": "u", "action": "a"}})", id));
  };
  produce("before");
  test_node node{fmt::format("pipelines: {{p: {{read: {{kafka: '{}', topic: in, from: end, settings: "
                             "{{session.timeout.ms: 4000, heartbeat.interval.ms: 300}}}}}}}}",
                             kafka.address())};
  const auto has = [&](std::string_view id) { return contains(node.ask("profile.events", "{user: u}"), id); };
  wait_until("the reader to start", [&] { return produce("after"), has("after"); });
  node.stop(SIGKILL);
  produce("meanwhile");
  node.start();
  wait_until("what came meanwhile", [&] { return has("meanwhile"); });
  CHECK_FALSE(has("before"));
}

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

TEST_CASE("a Kafka backlog keeps each partition's order, though it is refused at first") {
  const mock_kafka kafka;
  constexpr int users = 40;
  constexpr int count = 20'000;
  std::string lines;
  for (int index = 0; index < count; ++index)
    lines += fmt::format("u{0}|u{0},{1}\n", index % users, index);
  kafka.kcat({"-P", "-t", "in", "-K", "|"}, lines);
  web_sink service;
  service.answer_with(500);
  const test_node node{fmt::format(R"(pipelines:
  p:
    read: {{kafka: '{}', topic: in}}
    parse: {{format: csv, columns: [u, n], user: u, action: {{value: a}}, time: now}}
    transform: [{{call: '{}', by: user, on_failure: fail}}]
    send: {{stream: s}})",
                                   kafka.address(), service.url())};
  wait_until("some attempts", [&] { return service.requests() > 5; });
  service.answer_with(200, "{}");
  std::map<int, std::vector<int>> by_user;
  for (const std::string& each : drain(node.address(), "s", count, "attrs.n"))
    by_user[std::stoi(each) % users].push_back(std::stoi(each));
  for (const auto& [user, numbers] : by_user) {
    CHECK(numbers.size() == count / users);
    CHECK(std::ranges::is_sorted(numbers));
  }
}

TEST_CASE("from Kafka to profiles and back to Kafka, kills lose nothing and count nothing twice") {
  const mock_kafka kafka;
  test_cluster cluster{3, fmt::format(R"({0}pipelines:
  p:
    read: {{kafka: '{1}', topic: in, settings: {{session.timeout.ms: 3000, heartbeat.interval.ms: 300}}}}
    parse: {{format: json, user: u, action: {{value: view}}, time: now}}
    send: [profiles, {{kafka: '{1}', topic: out, format: csv, fields: [user, n]}}])",
                                      "features: {n: {fn: count}}\n", kafka.address())};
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
