#include "client/troupe/client.hpp"
#include "runtime/client/requests.hpp"
#include "runtime/client/shard_map.hpp"
#include "tests/scripted_host.hpp"
#include "tests/support/test_cluster.hpp"

#include <sys/socket.h>
#include <sys/wait.h>

#include <deque>
#include <thread>

namespace troupe::testing {
namespace {

using client::data;

template <class Action>
std::string code_from(Action action) {
  const std::string said = refusal_from(action);
  return said.substr(0, said.find(':'));
}

data view_by(const std::string& user, const data& id = {}) { return {{"id", id}, {"user", user}, {"action", "view"}}; }
data put_of(const std::vector<data>& events) { return {{"events", data::list(events)}}; }

std::int64_t count_of(client::cluster& cluster, const std::string& user) {
  return cluster.call("profile.get", {{"user", user}})["features"]["n"].integer();
}

/// Stands in for a node that has no map. It meets each other request with the next of its turns, which is
/// an error's code or `hang up`, and with success once they have run out.
class scripted_node {
public:
  explicit scripted_node(std::deque<std::string> turns) : turns_{std::move(turns)} {}
  scripted_node(const scripted_node&) = delete;
  scripted_node& operator=(const scripted_node&) = delete;
  ~scripted_node() { shutdown(door_.get(), SHUT_RDWR); }

  const endpoint address{"127.0.0.1", free_port()};
  std::atomic<int> requests = 0;

private:
  void serve(blocking_socket link) {
    std::string input;
    for (framer frames; link.receive(input, 1min);)
      for (std::size_t size = 0; (size = *frames.measure(input)) > 0; input.erase(0, size))
        if (!respond(link, value{input}))
          return;
  }

  bool respond(blocking_socket& link, value request) {
    const std::string_view method = request.item(2).text();
    std::string turn = method == "cluster.map" ? "denied" : "";
    if (method != "ping" && turn.empty() && std::cmp_less(requests++, turns_.size()))
      turn = turns_[static_cast<std::size_t>(requests - 1)];
    if (turn != "hang up")
      link.send(pack_list(1, request.item(1), raw{turn.empty() ? pack(std::nullopt) : pack_list(turn, "")}, true));
    return turn != "hang up";
  }

  std::deque<std::string> turns_;
  descriptor door_ = blocking_socket::listen(address);
  std::jthread thread_{[this] {
    while (descriptor accepted{accept4(door_.get(), nullptr, nullptr, SOCK_CLOEXEC)})
      serve({std::move(accepted), "the client"});
  }};
};

/// How a request ends, and how many times it was sent.
std::string fate_of(std::string_view method, const data& fields, std::deque<std::string> turns) {
  const scripted_node node{std::move(turns)};
  client::cluster cluster{{{node.address.text()}}};
  const std::string code = code_from([&] { cluster.call(method, fields); });
  return fmt::format("{} {}", code == "nothing was refused" ? "done" : code, node.requests.load());
}

TEST_CASE("the client's data is built, read and converted") {
  const data made{{"text", "a"}, {"list", data::list({1, -2, 2.5, true, {}})}, {"map", {{"wait", 2s}}}};
  CHECK(made.json() == R"({"text":"a","list":[1,-2,2.5,true,null],"map":{"wait":2000}})");
  CHECK(data::from_json(made.json()).packed() == made.packed());
  CHECK(data::from_packed(std::string{made.packed()})["list"][1].integer() == -2);
  CHECK(made["list"].items().at(2).number() == 2.5);
  CHECK(made.entries().at(2).key == "map");
  CHECK(made["absent"][3].is_nil());
  CHECK(code_from([] { data::from_json("{"); }) == "bad_request");
  for (const char* packed : {"", "\x92\x01", "\x01\x01", "\xc1"})
    CHECK(code_from([&] { data::from_packed(packed); }) == "bad_request");
}

TEST_CASE("the client sends again only what is safe") {
  const data named = put_of({view_by("u", "e1")});
  const data unnamed = put_of({view_by("u", "e1"), view_by("u")});
  CHECK(fate_of("event.put", unnamed, {"busy", "unavailable"}) == "done 3");
  CHECK(fate_of("event.put", unnamed, {"denied"}) == "denied 1");
  CHECK(fate_of("event.put", named, {"hang up", "bad_request"}) == "outcome_unknown 2");
  CHECK(fate_of("profile.get", {}, {"hang up", "bad_request"}) == "bad_request 2");
  CHECK(fate_of("terminal.acquire", {}, {"unavailable", "busy"}) == "busy 2");
  CHECK(fate_of("terminal.send", {}, {"unavailable"}) == "unavailable 1");
  for (const char* doubt : {"hang up", "outcome_unknown"}) {
    CHECK(fate_of("event.put", named, {doubt}) == "done 2");
    CHECK(fate_of("terminal.run", {{"idempotency_key", "k"}}, {doubt}) == "done 2");
    CHECK(fate_of("event.put", unnamed, {doubt}) == "outcome_unknown 1");
    for (const char* method : {"terminal.run", "terminal.send", "terminal.acquire", "stream.read", "profile.delete"})
      CHECK_MESSAGE(fate_of(method, {}, {doubt}) == "outcome_unknown 1", std::string{method});
  }
}

TEST_CASE("the client's patience ends") {
  const scripted_node node{std::deque<std::string>(1000, "busy")};
  client::cluster cluster{{.addresses = {node.address.text()}, .patience = 50ms}};
  CHECK(code_from([&] { cluster.call("profile.get"); }) == "busy");
  CHECK(node.requests > 1);
  const endpoint nobody{"127.0.0.1", free_port()};
  CHECK(code_from([&] { client::cluster({.addresses = {nobody.text()}, .patience = 50ms}); }) == "unavailable");
  CHECK(code_from([] { client::cluster({.addresses = {"nowhere"}}); }) == "bad_request");
}

TEST_CASE("a client behind a tunnel leaves the map's loopback addresses alone") {
  const std::string nodes =
      from_yaml("[{client: '127.0.0.1:7401'}, {client: '0.0.0.0:7402'}, {client: 'c.example:7403'}]");
  const std::string map = pack_map("nodes", raw{nodes}, "owners", std::vector<int>(shard_count, 1));
  const auto read_at = [&](std::string_view given) {
    return shard_map::read(value{map}, std::vector{endpoint::parse(given)});
  };
  CHECK(read_at("localhost:7401").owners[0] == 1);
  CHECK(!read_at("127.0.0.1:9000").owners[0]);
  CHECK(read_at("c.example:7403").nodes == std::vector{endpoint::parse("c.example:7403")});
}

bool has_stopped(const process& node) {
  siginfo_t change{};
  return waitid(P_PID, static_cast<id_t>(node.id()), &change, WSTOPPED | WNOHANG) == 0 && change.si_pid != 0;
}

void check_split_put(const test_cluster& nodes, client::cluster& cluster) {
  std::vector<data> events;
  events.reserve(61);
  for (int index = 0; index < 60; ++index)
    events.push_back(index % 20 == 7 ? data{{"user", index}} : view_by(fmt::format("u{}", index % 50), "e"));
  events.emplace_back("no event");
  const data report = cluster.call("event.put", put_of(events));
  CHECK(report["accepted"].integer() == 48);
  CHECK(report["duplicates"].integer() == 9);
  const std::string whole = nodes.connect("a").call("event.put", put_of(events).packed());
  CHECK(report["rejected"].size() == 4);
  CHECK(report["rejected"].json() == to_json(value{whole}["rejected"]));
  CHECK(code_from([&] {
          cluster.call("event.put", {{"events", data::list(events)}, {"history", 3}});
        }) == "bad_request");
}

TEST_CASE("the client goes straight to owners, and follows them when a node hangs or dies") {
  test_cluster nodes{3};
  client::cluster cluster{{{nodes.client("a").text()}}};
  for (const std::string& name : nodes.running())
    CHECK(cluster.owner_of(nodes.user_of(name)) == nodes.client(name).text());
  check_split_put(nodes, cluster);
  const std::string of_a = nodes.user_of("a");
  const std::string of_b = nodes.user_of("b");
  cluster.call("event.put", put_of({view_by(of_a), view_by(of_b)}));

  nodes["a"].signal(SIGSTOP);
  wait_until("the node to stop", [&] { return has_stopped(nodes["a"]); });
  client::pending unsafe = cluster.queue("event.put", put_of({view_by(of_a)}));
  client::pending safe = cluster.queue("event.put", put_of({view_by(of_a, "e")}));
  // Had this gone to the one node that the client was given, it would be in doubt.
  CHECK(code_from([&] { cluster.call("stream.read", {{"stream", of_b}, {"group", "g"}}); }) == "not_found");
  SUBCASE("it hangs") {}
  SUBCASE("it dies") { nodes.stop("a", SIGKILL); }
  CHECK(safe.get()["rejected"].json() == "[]");
  CHECK(code_from([&] { unsafe.get(); }) == "outcome_unknown");
  CHECK(count_of(cluster, of_a) == 2);
  const std::string heir = nodes.get("b", "cluster.locate", fmt::format("{{user: {}}}", of_a), "owner");
  wait_until("the new map", [&] {
    count_of(cluster, of_b);
    return cluster.owner_of(of_a) == nodes.client(heir).text();
  });
  const std::string both = nodes.client("a").text() + ',' + nodes.client("b").text();
  if (nodes.running().size() == 2)
    CHECK(run_troupe({"call", "ping", "--connect", both}).output == "\"pong\"\n");
}

TEST_CASE("the client's lease ends with its scope") {
  scripted_host host{host_protocol::line};
  const test_node node{host.definitions(1)};
  client::cluster cluster{{{node.address().text()}}};
  const data wanted{{"agent_id", "A"}, {"wait", 20s}, {"hold", 1h}};
  const auto fail_midway = [&] {
    client::lease terminal = cluster.acquire(wanted);
    terminal.send("OPEN7");
    CHECK(terminal.send("SHOW") == "OK7");
    CHECK(code_from([&] { cluster.acquire({{"agent_id", "A"}, {"wait", 0}}).release(); }) == "busy");
    throw std::runtime_error{"midway"};
  };
  CHECK(refusal_from(fail_midway) == "midway");
  client::lease next = cluster.acquire(wanted);
  CHECK(next.terminal_no() == "T0");
  CHECK(next.send("SHOW") == "OK");
  CHECK(shard_for("terminal.send", value{pack_map("lease", "T:0:1:ab").c_str()}) == shard_of("T:0"));
  next.renew();
  next.release();
  CHECK(code_from([&] { next.send("SHOW"); }) == "lease_lost");
}

TEST_CASE("the client signs in again after a restart, and pipelines more than the sockets hold") {
  const std::string token = "growth-0123456789abcdef";
  bool has_tls = false;
  SUBCASE("plain") {}
  SUBCASE("TLS") { has_tls = true; }
  test_node node{fmt::format("{}services: [{{name: growth, token: {}, allow: [event.put, 'profile.*']}}]",
                             has_tls ? "cluster: {tls: certs}\n" : "", token),
                 false};
  if (has_tls)
    REQUIRE(run_troupe({"certs", node.path("cluster.yaml")}).status == 0);
  node.start();
  const std::string ca = has_tls ? node.path("certs/ca.pem") : "";
  CHECK(code_from([&] { client::cluster({{node.address().text()}, "wrong", ca}); }) == "denied");
  client::cluster cluster{{{node.address().text()}, token, ca}};
  node.restart(SIGKILL);
  const data large{{"user", "u"}, {"action", "view"}, {"attrs", {{"note", std::string(60'000, 'x')}}}};
  CHECK(cluster.call("event.put", put_of(std::vector(20, large)))["accepted"].integer() == 20);

  std::vector<client::pending> open;
  open.reserve(40);
  for (int index = 0; index < 40; ++index)
    open.push_back(cluster.queue("profile.events", {{"user", "u"}}));
  client::pending last = cluster.queue("event.put", put_of(std::vector(200, data{{"none", large}})));
  cluster.flush();
  CHECK(last.get()["rejected"].size() == 200);
  CHECK(open.front().get()["events"].size() == 20);
  CHECK(code_from([&] { cluster.call("event.put", put_of(std::vector(300, large))); }) == "bad_request");
}

} // namespace
} // namespace troupe::testing
