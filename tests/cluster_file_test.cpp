#include "runtime/cli/wiring.hpp"
#include "tests/check.hpp"
#include "tests/support/fake_host.hpp"

namespace troupe::testing {
namespace {

constexpr std::string_view host = "hosts: {h: {driver: line, address: 'localhost:1', reset: none}}\n";

std::string fault_in(std::string_view yaml) {
  return refusal_from([&] { definitions_of(yaml); });
}

TEST_CASE("a misspelt span, key or function is refused when defined, with its line and the nearest name") {
  CHECK(fault_in("features:\n  n: {fn: count,\n      windw: 7d}") ==
        R"(line 4: features.n: unknown key "windw"; the nearest is "window")");
  CHECK_CONTAINS(fault_in("features: {n: {fn: cuont}}"), R"(unknown function "cuont"; the nearest is "count")");
  CHECK_CONTAINS(fault_in("features: {n: {fn: count, window: 7dd}}"), "features.n.window: expected a duration");
  CHECK_CONTAINS(fault_in("features: {n: {fn: count, window: 1h, days: 1}}"), "one span");
  CHECK_CONTAINS(fault_in("features: {n: {fn: sum}}"), "features.n.of: is required");
  CHECK_CONTAINS(fault_in("features: {n: {fn: sum, of: target}}"), "needs numbers");
  CHECK_CONTAINS(fault_in("features: {n: {fn: count, where: {a: {gtee: 1}}}}"), R"(the nearest is "gte")");
  CHECK_CONTAINS(fault_in("features: {n: {fn: count}, n: {fn: count}}"), "twice");
  CHECK_CONTAINS(fault_in("events: {keep: 1d}\nfeatures: {n: {fn: count, window: 2d}}"), "longer than events.keep");
}

TEST_CASE("hosts and terminals that could do harm are refused") {
  CHECK_CONTAINS(fault_in("hosts: {h: {driver: line, address: 'a:1'}}"), "reset: is required");
  CHECK_CONTAINS(fault_in("hosts: {h: {driver: line, address: 'a:1', reset: none, login: {send: 'SI {pasword}'}}}"),
                 R"(the nearest is "password")");
  const auto terminal = [](std::string_view rest) {
    return fault_in(fmt::format("{}terminals: [{{terminal_no: T, agent_id: A, {}}}]", host, rest));
  };
  CHECK_CONTAINS(terminal("host: g"), R"(unknown host "g")");
  CHECK_CONTAINS(terminal("host: h, limits: [{commands: 5, per: day}]"), "needs cluster.timezone");
  CHECK_CONTAINS(terminal(R"(host: h, password: "a\r\nIG")"), "line break");
}

TEST_CASE("ids in the cluster file stay text") {
  const definitions defs =
      definitions_of(fmt::format("{}terminals: [{{terminal_no: 007, agent_id: 1.50, host: h, password: no}}]", host));
  CHECK(defs.terminals.at("007")->agent_id == "1.50");
  CHECK(defs.terminals.at("007")->password == "no");
}

TEST_CASE("a variable is read as text, and one that is unset is an error") {
  const environment variables = [](const std::string& name) {
    return name == "SET" ? std::optional<std::string>{"a: [b] #c"} : std::nullopt;
  };
  const document file = read_yaml("one: ${SET}\ntwo: {three: ${SET}}\n# ${UNSET}", variables);
  CHECK(field{file}["one"].text() == "a: [b] #c");
  CHECK(field{file}["two"]["three"].text() == "a: [b] #c");
  CHECK_CONTAINS(refusal_from([&] { read_yaml("one: ${UNSET}", variables); }), "UNSET");
}

TEST_CASE("troupe check passes a file as Windows saves it, and names a fault with status 2") {
  const scratch_folder folder;
  const std::string file = folder.path() / "cluster.yaml";
  write_file(file, "\xef\xbb\xbfnodes:\r\n  - {name: a}\r\nfeatures:\r\n  n: {fn: count}\r\n");
  CHECK(run_troupe({"check", file}).output == file + " is valid: nodes 1, features 1\n");
  write_file(file, "nodes:\n  - {name: a, client: '0.0.0.0:7400'}\n");
  const outcome refused = run_troupe({"check", file});
  CHECK(refused.status == 2);
  CHECK_CONTAINS(refused.errors, "line 2: nodes[0].client: is not a loopback address");
  CHECK(run_troupe({"check", folder.path() / "absent.yaml"}).status == 2);
  CHECK(run_troupe({"chekc"}).status == 2);
}

TEST_CASE("a stale file undoes nothing, and only apply deletes data") {
  const std::string terminals = fmt::format("{}terminals: [{{terminal_no: T1, agent_id: A, host: h}}]\n", host);
  test_node node{terminals + "features: {n: {fn: count}}"};
  node.ask("event.put", "{events: [{user: u, action: a, time: '2020-01-01'}]}");
  CHECK(node.ask("terminal.update", "{terminal_no: T1, agent_id: B}") == "null");
  CHECK(node.ask("terminal.add", "{terminal_no: T2, agent_id: C, host: h}") == "null");

  node.write_config(terminals + "events: {keep: 1d}\nfeatures: {m: {fn: count}}");
  node.restart(SIGKILL);
  CHECK(node.get("terminal.list", "{}", "terminals.0.agent_id") == "B");
  CHECK(node.get("profile.get", "{user: u}", "features") == R"({"m":1})");
  CHECK(node.get("profile.events", "{user: u}", "events.0.action") == "a");
  CHECK_CONTAINS(node.ask("cluster.status"), "waits for `troupe apply`");

  CHECK(node.run({"apply", node.path("cluster.yaml")}).status == 1);
  CHECK(node.run({"apply", node.path("cluster.yaml"), "--delete", "--dry-run"}).status == 0);
  CHECK(node.get("profile.events", "{user: u}", "events.0.action") == "a");
  CHECK(node.run({"apply", node.path("cluster.yaml"), "--delete"}).status == 0);
  CHECK(node.get("profile.events", "{user: u}", "events") == "[]");
  CHECK(node.get("terminal.list", "{}", "terminals.0.agent_id") == "A");
  CHECK(node.get("terminal.list", "{}", "terminals.1.terminal_no") == "T2");
}

TEST_CASE("taking keep out of the file ends expiry, even after a shorter one was held back") {
  test_node node{"events: {keep: 90d}"};
  for (const std::string_view definitions : {"events: {keep: 30d}", ""}) {
    node.write_config(definitions);
    node.restart(SIGTERM);
  }
  CHECK(node.get("event.put", "{events: [{user: u, action: a, time: '2020-01-01'}]}", "accepted") == "1");
}

TEST_CASE("the example cluster files are valid") {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator{TROUPE_SOURCE "/conf"})
    if (entry.path().extension() == ".yaml") {
      CHECK_NOTHROW(load_cluster_file(entry.path()));
      ++files;
    }
  CHECK(files > 0);
}

} // namespace
} // namespace troupe::testing
