// TLS for clients and between nodes.

#include "tests/check.hpp"
#include "tests/support/test_cluster.hpp"

#include <re2/re2.h>

namespace troupe::testing {
namespace {

namespace fs = std::filesystem;

/// Three nodes whose certificates `troupe certs` has made. None is running.
struct secured_cluster : test_cluster {
  secured_cluster() : test_cluster{0, "cluster: {secret: s, tls: certs}\nfeatures: {n: {fn: count}}"} {
    for (int count = 0; count < 3; ++count)
      describe_node();
    REQUIRE(run_troupe({"certs", file()}).status == 0);
    ca = certs() / "ca.pem";
  }

  fs::path certs() const { return file().parent_path() / "certs"; }
};

TEST_CASE("a cluster with TLS takes large requests, fails over, and turns plain or doubtful clients away") {
  secured_cluster cluster;
  for (const char* name : {"a", "b", "c"})
    cluster.start(name);
  cluster.wait_ready();
  CHECK(fs::status(cluster.certs() / "a.key").permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  collector events;
  while (events.count() < 3000)
    events.add().put_map("user", fmt::format("u{}", events.count() % 3), "action", "a", "attrs",
                         raw{pack_map("text", std::string(3000, 'x'))});
  rpc_client client = cluster.connect("a");
  CHECK_CONTAINS(shown(client.ask("event.put", pack_map("events", raw{events.as_list()}))), R"("accepted":3000)");
  for (int count = 0; count < 10; ++count)
    client.queue("profile.events", pack_map("user", "u1", "limit", 1000));
  for (int count = 0; count < 10; ++count)
    CHECK(value{client.receive().outcome->c_str()}["events"].size() == 1000);

  const std::string address = cluster.client("a").text();
  CHECK_CONTAINS(run_troupe({"call", "--connect", address, "--ca", cluster.ca, "ping"}).output, "pong");
  CHECK_CONTAINS(run_troupe({"call", "--connect", address, "ping"}).errors, "--ca");
  CHECK_CONTAINS(run_troupe({"call", "--connect", address, "--ca", "system", "ping"}).errors, "not trusted");
  CHECK_CONTAINS(refusal_from([&] {
                   blocking_socket{cluster.client("a")}.secure({"other.example", cluster.ca});
                 }),
                 "hostname mismatch");

  REQUIRE(run_troupe({"certs", cluster.file(), "--renew", "--host", "other.example"}).status == 0);
  CHECK_NOTHROW(blocking_socket{cluster.client("a")}.secure({"other.example", cluster.ca}));
  const std::string owner = cluster.get("a", "cluster.locate", "{user: u1}", "owner");
  cluster.stop(owner, SIGKILL);
  wait_until("a failover",
             [&] { return cluster.get(cluster.running()[0], "profile.get", "{user: u1}", "features.n") == "1000"; });
  cluster.start(owner);
  cluster.wait_ready();
}

TEST_CASE("a node with another's certificate, or one from another authority, gets no link") {
  secured_cluster cluster;
  const secured_cluster other;
  for (const char* ending : {".pem", ".key"}) {
    fs::copy(cluster.certs() / fmt::format("b{}", ending), cluster.certs() / fmt::format("a{}", ending),
             fs::copy_options::overwrite_existing);
    fs::copy(other.certs() / fmt::format("c{}", ending), cluster.certs() / fmt::format("c{}", ending),
             fs::copy_options::overwrite_existing);
  }
  for (const char* name : {"a", "b", "c"})
    cluster.start(name);
  wait_until("each refusal, by the end that dials and by the one that accepts", [&] {
    const std::string log = cluster["b"].errors();
    return std::ranges::all_of(std::array{R"(no link to node "a" at \S+ the certificate of node "a" lacks)",
                                          R"(no link to node "c" .* not trusted)",
                                          R"(refused a connection .* node "a" lacks)",
                                          R"(refused a connection .* not trusted)"},
                               [&](const char* line) { return RE2::PartialMatch(log, line); });
  });
  CHECK_FALSE(contains(cluster["b"].errors(), "linked"));
}

TEST_CASE("a node whose certificate is missing says so, and does not start") {
  const test_node node{"cluster: {tls: certs}", false};
  const outcome started = run_troupe({"node", "--config", node.path("cluster.yaml")});
  CHECK(started.status == 1);
  CHECK_CONTAINS(started.errors, "ca.pem: No such file");
}

} // namespace
} // namespace troupe::testing
