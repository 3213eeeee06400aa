// Terminals across real nodes.
#include "tests/scripted_host.hpp"
#include "tests/support/test_cluster.hpp"

namespace troupe::testing {
namespace {

std::string state_through(const test_cluster& cluster, const std::string& via) {
  return cluster.get(via, "terminal.list", "{agent_id: A}", "terminals.0.state");
}

std::string other_than(const test_cluster& cluster, const std::string& name) {
  return cluster.running().front() == name ? cluster.running().back() : cluster.running().front();
}

TEST_CASE("a lease on a node that was paused cannot send, renew or release, and no key or denial is forgotten") {
  scripted_host host;
  test_cluster cluster{3, host.definitions(1) + "  - {terminal_no: BAD, agent_id: B, host: h, password: wrong}"};
  const std::string booking = "{agent_id: A, commands: [BOOK], wait: 1m, idempotency_key: k}";
  CHECK(cluster.get("a", "terminal.run", booking, "replies.0") == "OK");
  const std::string lease = cluster.get("a", "terminal.acquire", "{agent_id: A, wait: 1m, hold: 1m}", "lease");
  const std::string owner = cluster.get("a", "cluster.locate", "{terminal_no: T0}", "owner");
  const std::string via = other_than(cluster, owner);
  rpc_client queued = cluster.connect(owner);
  queued.call("ping");
  cluster[owner].signal(SIGSTOP);
  queued.send("terminal.send", pack_map("lease", lease, "command", "STALE"));
  CHECK(cluster.get(via, "terminal.run", "{agent_id: A, commands: [SHOW], wait: 1m}", "replies.0") != "");
  wait_until("a new login", [&] { return host.count("SI sesame") == 2; });
  cluster[owner].signal(SIGCONT);
  CHECK_FALSE(queued.receive().outcome);
  cluster.wait_ready();
  for (const std::string_view method : {"terminal.renew", "terminal.release"})
    CHECK(cluster.get(owner, method, fmt::format("{{lease: '{}'}}", lease), "") == "lease_lost");
  for (const std::string& victim : cluster.running()) {
    cluster.stop(victim, SIGKILL);
    wait_until("the repeat",
               [&] { return cluster.get(other_than(cluster, victim), "terminal.run", booking, "repeated") == "true"; });
    cluster.start(victim);
    cluster.wait_ready();
  }
  CHECK(host.count("STALE") == 0);
  CHECK(host.count("BOOK") == 1);
  CHECK(host.count("SI wrong") == 1);
}

TEST_CASE("a terminal's link leaves only from the nodes that it names, each with its own address") {
  const scripted_host host{host_protocol::line};
  test_cluster cluster{3, host.definitions(0)};
  const std::string owner = cluster.get("a", "cluster.locate", "{terminal_no: T0}", "owner");
  const std::string relay = other_than(cluster, owner);
  REQUIRE(cluster.get(
              "a", "terminal.add",
              fmt::format(
                  "{{terminal_no: T0, agent_id: A, host: h, password: sesame, nodes: {0}, source: {{{0}: 127.0.9.9}}}}",
                  relay),
              "") == "null");
  CHECK(cluster.get(owner, "terminal.run", "{agent_id: A, commands: [OPEN1, SHOW], wait: 1m}", "replies.1") == "OK1");
  CHECK_CONTAINS(read_file("/proc/net/tcp"), " 0909007F:");
  cluster.stop(relay, SIGKILL);
  wait_until("the reason", [&] {
    return contains(cluster.get(owner, "terminal.list", "{}", "terminals.0.reason"), "may leave from is up");
  });
  cluster.start(relay);
  wait_until("a login", [&] { return state_through(cluster, owner) == "logged_in"; });
  cluster.stop(owner, SIGKILL);
  wait_until("a run", [&] {
    return cluster.get(relay, "terminal.run", "{agent_id: A, commands: [SHOW]}", "replies.0") == "OK";
  });
}

TEST_CASE("a profile that is larger than a step of a transfer reaches a new node whole") {
  test_cluster cluster{1};
  const auto put = [&](const std::string& via, int first) {
    collector events;
    for (int index = first; index < first + 20'000; ++index)
      events.add().put_map("id", index, "user", "keen", "action", "a", "target", std::string(200, 'x'));
    cluster.connect(via).call("event.put", pack_map("events", raw{events.as_list()}));
  };
  put("a", 0);
  for (int added = 0; added < 2; ++added)
    cluster.start(cluster.describe_node());
  cluster.wait_ready();
  cluster.stop("b", SIGKILL);
  wait_until("its eviction", [&] { return cluster.get("a", "cluster.status", "{}", "nodes.1.state") == "down"; });
  cluster.wait_ready();
  put("a", 20'000);
  cluster.start("b");
  for (const std::string& victim : cluster.running()) {
    cluster.wait_ready();
    cluster.stop(victim, SIGKILL);
    wait_until("a whole count", [&] {
      return cluster.get(other_than(cluster, victim), "profile.get", "{user: keen}", "features.n") == "40000";
    });
    CHECK_FALSE(contains(cluster[other_than(cluster, victim)].errors(), "failed"));
    cluster.start(victim);
  }
}

} // namespace
} // namespace troupe::testing
