// Real processes, for what the simulation cannot stand in for: sockets, CAF, LMDB and supervisors.

#include "runtime/cli/simulated_host.hpp"
#include "tests/cluster_checker.hpp"

namespace troupe::testing {
namespace {

namespace fs = std::filesystem;

std::string put_one(const std::string& user) { return fmt::format("{{events: [{{user: {}, action: a}}]}}", user); }

std::string count_of(const test_cluster& cluster, const std::string& via, const std::string& user) {
  return cluster.get(via, "profile.get", fmt::format("{{user: {}}}", user), "features.n");
}

void wait_for_log(process& node, std::string_view text) {
  wait_until(text, [&] { return contains(node.errors(), text); });
}

void replace_folder(const fs::path& folder, const fs::path& with) {
  fs::remove_all(folder);
  fs::copy(with, folder);
}

TEST_CASE("when a node dies, its shards go to their successors, and no other shard moves") {
  test_cluster cluster{3};
  cluster_checker checker{cluster, {"b", "c"}};
  const std::string before = cluster.connect("b").call("cluster.shards");
  cluster.stop("a", SIGKILL);
  cluster.wait_ready();
  const std::string after = cluster.connect("b").call("cluster.shards");
  auto now = value{after}["shards"].items();
  for (const value was : value{before}["shards"].items()) {
    REQUIRE((*now)["owner"].text() == was["copies"].item(was["owner"].text() == "a" ? 1 : 0).text());
    ++now;
  }
  cluster.start("a");
  cluster.wait_ready();
  checker.finish();
}

TEST_CASE("an owner that was paused gives no stale answer, for however long") {
  test_cluster cluster{3};
  cluster_checker checker{cluster, {"b", "c"}};
  const std::string user = cluster.user_of("a");
  int acknowledged = 0;
  for (const duration pause : {250ms, 600ms, 1500ms}) {
    rpc_client queued = cluster.connect("a");
    queued.call("ping");
    cluster["a"].signal(SIGSTOP);
    const instant end = read_steady_clock() + pause;
    if (pause > 1s)
      wait_until("a write elsewhere", [&] {
        return cluster.get("b", "event.put", put_one(user), "rejected") == "[]" && ++acknowledged > 0;
      });
    std::this_thread::sleep_until(end);
    queued.send("profile.get", pack_map("user", user));
    cluster["a"].signal(SIGCONT);
    if (const answer outcome = queued.receive().outcome)
      CHECK(value{*outcome}["features"]["n"].integer() >= acknowledged);
    cluster.wait_ready();
  }
  checker.finish();
}

TEST_CASE("a cluster grows from one node, drains and shrinks, and no request fails") {
  test_cluster cluster{1};
  collector events;
  for (int index = 0; index < 20'000; ++index)
    events.add().put_map("user", index % 2 == 0 ? "keen" : std::to_string(index), "action", "a");
  cluster.connect("a").call("event.put", pack_map("events", raw{events.as_list()}));
  for (int added = 0; added < 3; ++added) {
    const std::string name = cluster.describe_node();
    cluster.start(name);
    const std::string at_once = count_of(cluster, name, "keen");
    CHECK_MESSAGE((at_once == "10000" || at_once == "unavailable"), at_once);
    cluster.wait_ready();
  }
  cluster_checker checker{cluster, {"b", "c"}};
  CHECK(cluster.get("b", "cluster.remove", "{node: a}", "") == "denied");
  CHECK(cluster.get("b", "cluster.drain", "{node: a}", "") == "null");
  cluster.wait_ready();
  CHECK(cluster.get("c", "cluster.status", "{}", "nodes.0.copies") == "0");
  CHECK(cluster.get("b", "cluster.remove", "{node: a}", "") == "null");
  wait_for_log(cluster["a"], "has been removed");
  CHECK(cluster.stop("a", 0) == 0);
  cluster.wait_ready();
  CHECK(count_of(cluster, "d", "keen") == "10000");
  CHECK(cluster.get("d", "actor.list", "{asleep: true, match: '[0-9]*', limit: 1}", "total") == "10000");
  CHECK(checker.finish() == 0);
}

TEST_CASE("a node that stays down is replaced as a copy") {
  test_cluster cluster{4, "cluster: {replace_after: 1s}\nfeatures: {n: {fn: count}}"};
  cluster_checker checker{cluster, {"a", "b"}};
  cluster.stop("d", SIGKILL);
  cluster.wait_ready();
  CHECK(cluster.get("a", "cluster.status", "{}", "nodes.2.copies") == "1024");
  CHECK(cluster.get("a", "cluster.remove", "{node: d}", "") == "null");
  cluster.wait_ready();
  cluster.stop("c", SIGKILL);
  checker.finish();
}

TEST_CASE("an empty, older, copied or damaged folder harms nothing") {
  test_cluster cluster{3};
  const scratch_folder backups;
  cluster_checker checker{cluster, {"b", "c"}};
  const auto restart_with = [&](const std::function<void()>& change) {
    cluster.stop("a", SIGKILL);
    change();
    cluster.start("a");
    cluster.wait_ready();
    checker.wait_for_progress();
  };
  restart_with([&] { fs::copy(cluster.data("a"), backups.path() / "stopped"); });
  restart_with([&] { replace_folder(cluster.data("a"), backups.path() / "stopped"); });
  CHECK_CONTAINS(cluster["a"].errors(), "behind what the cluster remembers");

  cluster["a"].signal(SIGSTOP);
  fs::copy(cluster.data("a"), backups.path() / "running");
  cluster["a"].signal(SIGCONT);
  checker.wait_for_progress();
  restart_with([&] { replace_folder(cluster.data("a"), backups.path() / "running"); });

  restart_with([&] {
    fs::resize_file(cluster.data("a") / "journal.mdb", 8192);
    CHECK_CONTAINS(run_troupe({"node", "--config", cluster.file(), "--name", "a"}).errors, "journal.mdb is damaged");
    fs::remove_all(cluster.data("a"));
  });
  const std::string clone = cluster.describe_node();
  fs::copy(backups.path() / "stopped", cluster.data(clone));
  CHECK_CONTAINS(run_troupe({"node", "--config", cluster.file(), "--name", clone}).errors,
                 R"(is the data folder of node "a")");
  checker.finish();
}

TEST_CASE("a minority says so and acknowledges nothing, and can be told to go on alone") {
  test_cluster cluster{3};
  const std::string user = cluster.user_of("b");
  REQUIRE(cluster.get("a", "event.put", put_one(user), "accepted") == "1");
  cluster.stop("b", SIGKILL);
  cluster.stop("c", SIGKILL);
  wait_until("a to notice", [&] { return contains(cluster.get("a", "cluster.status", "{}", "trouble"), "majority"); });
  CHECK(cluster.get("a", "event.put", put_one(cluster.user_of("a")), "accepted") == "unavailable");
  CHECK(cluster.get("a", "cluster.remove", "{node: b}", "") == "unavailable");
  CHECK(cluster.get("a", "cluster.status", "{}", "nodes.1.state") == "down");

  CHECK(cluster.stop("a", SIGTERM) == 0);
  cluster.start("a", {"--recover", "a"});
  cluster.wait_ready();
  CHECK(count_of(cluster, "a", user) == "1");
  CHECK(count_of(cluster, "a", cluster.user_of("a")) == "0");
  fs::remove_all(cluster.data("b"));
  cluster.start("b");
  cluster.wait_ready();
  CHECK(count_of(cluster, "b", user) == "1");
}

TEST_CASE("two survivors of five go on together") {
  test_cluster cluster{5, "cluster: {copies: 4}\nfeatures: {n: {fn: count}}"};
  std::optional<cluster_checker> checker{std::in_place, cluster, std::vector<std::string>{"a", "b"}};
  const std::string user = cluster.user_of("e");
  REQUIRE(cluster.get("a", "event.put", put_one(user), "accepted") == "1");
  for (const std::string& name : cluster.running())
    cluster.stop(name, SIGKILL);
  cluster.start("a", {"--recover", "a,b"});
  cluster.start("b", {"--recover", "a,b"});
  wait_until("b to follow or to object", [&] {
    return !cluster["b"].is_running() || cluster.get("a", "cluster.status", "{}", "trouble") == "null";
  });
  if (!cluster["b"].is_running()) {
    CHECK_CONTAINS(cluster["b"].errors(), "with this node first");
    cluster.start("b", {"--recover", "b,a"});
  }
  cluster.wait_ready();
  CHECK(count_of(cluster, "b", user) == "1");
  checker->finish();
}

TEST_CASE("a wrong secret, another cluster and a second node of one name are each refused by name") {
  test_cluster cluster{2, "cluster: {name: one, secret: right}\nfeatures: {n: {fn: count}}"};
  cluster_checker checker{cluster, {"a", "b"}};
  for (const auto& [settings, name, reason] :
       {std::tuple{"{name: one, secret: wrong}", "z", "cluster.secret is not the same"},
        {"{name: two, secret: right}", "z", R"(node "z" is of cluster "two")"},
        {"{name: one, secret: right}", "b", R"(a node named "b" is running already)"}}) {
    const scratch_folder folder;
    write_file(folder.path() / "file.yaml", fmt::format("cluster: {}\nnodes: [{{name: a, peer: '{}', data: a}}, "
                                                        "{{name: {}, client: '127.0.0.1:0', peer: '127.0.0.1:{}'}}]",
                                                        settings, cluster.peer("a").text(), name, free_port()));
    process stranger{{TROUPE_BINARY, "node", "--config", folder.path() / "file.yaml", "--name", name}};
    wait_for_log(stranger, reason);
    wait_for_log(cluster["a"], reason);
  }
  blocking_socket scanner{cluster.peer("a")};
  scanner.send(std::string(64, '\xff'));
  wait_for_log(cluster["a"], "does not speak");
  CHECK(cluster.get("a", "cluster.status", "{}", "nodes.2") == "null");
  CHECK(checker.finish() == 0);
}

TEST_CASE("definitions change on every node at once, and a joining node applies none") {
  test_cluster cluster{3};
  write_file(cluster.file(), read_file(cluster.file()).replace(11, 1, "m"));
  CHECK(run_troupe({"apply", cluster.file(), "--connect", cluster.client("c").text()}).status == 0);
  cluster.start(cluster.describe_node());
  cluster.wait_ready();
  for (const std::string& name : cluster.running())
    CHECK(cluster.get(name, "profile.get", fmt::format("{{user: {}}}", cluster.user_of(name)), "features") ==
          R"({"m":0})");
}

std::string terminals_on(const host_server& host) {
  std::string yaml = fmt::format(
      "hosts: {{h: {{driver: line, address: '{}', login: {{send: 'SI {{terminal_no}} {{password}}', expect: ^OK, "
      "denied: ^BAD}}, reset: {{send: IG, expect: ^OK}}}}}}\nterminals:\n"
      "  - {{terminal_no: DENIED, agent_id: B, host: h, password: wrong}}\n",
      host.address().text());
  for (int index = 0; index < 9; ++index)
    yaml += fmt::format(
        "  - {{terminal_no: T{}, agent_id: A, host: h, password: x, limits: {{commands: 30, per: 1s}}}}\n", index);
  return yaml;
}

TEST_CASE("a rolling restart fails no conversation, and neither it nor a failover forgets quota or a denial") {
  std::atomic<int> denials = 0;
  const host_server host{{"127.0.0.1", 0}, [&denials, make = simulate_host("x", 30)]() -> host_handler {
                           return [&denials, real = make()](std::string_view line, stream& connection) {
                             denials += line.ends_with("wrong") ? 1 : 0;
                             real(line, connection);
                           };
                         }};
  test_cluster cluster{4, terminals_on(host)};
  std::atomic<int> done = 0;
  std::string failure;
  std::jthread caller{[&](const std::stop_token& stop) {
    for (rpc_client client = cluster.connect("d"); !stop.stop_requested() && failure.empty(); ++done) {
      const answer granted = client.ask("terminal.acquire", pack_map("agent_id", "A", "wait", "1m"));
      for (const char* command : {"AV PEKSHA 15MAR", "SD 1Y1"}) {
        const answer sent =
            granted ? client.ask("terminal.send", pack_map("lease", value{*granted}["lease"], "command", command))
                    : granted;
        failure += !sent ? sent.error().message : value{*sent}["reply"].text().starts_with("OK") ? "" : shown(sent);
      }
      client.ask("terminal.release", pack_map("lease", granted ? value{*granted}["lease"] : value{}));
    }
  }};
  for (const std::string name : {"a", "b", "c"}) {
    CHECK(cluster.stop(name, SIGTERM) == 0);
    cluster.start(name);
    cluster.wait_ready();
  }
  caller = {};
  CHECK(failure == "");
  CHECK(done > 3);

  const std::string owner = cluster.get("a", "cluster.locate", "{terminal_no: DENIED}", "owner");
  cluster.stop(owner, SIGKILL);
  const std::string via = cluster.running().front();
  wait_until("all to log in", [&] {
    return cluster.get(via, "actor.inspect", "{kind: pool, key: A}", "state.free.8").starts_with('T');
  });
  wait_until("the denied one",
             [&] { return cluster.get(via, "terminal.list", "{agent_id: B}", "terminals.0.state") == "login_failed"; });
  CHECK(denials == 1);
}

} // namespace
} // namespace troupe::testing
