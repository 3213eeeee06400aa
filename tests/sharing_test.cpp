// Who gets which terminal, what they may send, and what is recorded of it.
#include "actors/terminal/usage_report.hpp"
#include "schemas/csv.hpp"
#include "tests/scripted_host.hpp"

namespace troupe::testing {
namespace {

constexpr std::string_view services = R"(services:
  - {name: admin, token: admin-0123456789abcdef, allow: '*', terminals: {unguarded: true, priority: high}}
  - {name: search, token: search-0123456789abcdef, allow: ['terminal.*', 'profile.*'], mask: phone,
     terminals: {allow: ['^AV', '^SAY'], deny: 'SECRET', limits: {commands: 5, per: month}}}
features: {looks: {fn: count, action: host_command, where: {verb: AV}}, phone: {fn: last, of: phone}}
)";

std::string call_as(rpc_client& client, std::string_view method, std::string_view fields) {
  return shown(client.ask(method, from_yaml(fields)));
}

rpc_client connect_as(const test_node& node, std::string_view service) {
  rpc_client client = node.connect();
  client.call("auth", pack_map("token", fmt::format("{}-0123456789abcdef", service)));
  return client;
}

TEST_CASE("a terminal can be asked for by its tags or its number") {
  pool_fixture pool{3};
  CHECK_CONTAINS(pool.run("[X]", "tags: t2"), "T2");
  CHECK_CONTAINS(pool.run("[X]", "terminal_no: T1"), "T1");
  CHECK(pool.run("[X]", "tags: [t1, t2]") == "not_found");
  pool.node.ask("terminal.acquire", "{agent_id: A, tags: t2}");
  CHECK(pool.run("[X]", "tags: t2, wait: 20ms") == "busy");
  pool.node.ask("terminal.update", "{terminal_no: T0, tags: [t2, printer]}");
  CHECK_CONTAINS(pool.run("[X]", "tags: t2"), "T0");
  CHECK(pool.host.count("SI") == 3);
}

TEST_CASE("reserved terminals stay free for high priority, which also goes first") {
  pool_fixture pool{3, "[]", "", "pools: {A: {reserve: {terminals: 30%}}}"};
  const std::string first = pool.acquire();
  pool.acquire();
  CHECK(pool.run("[X]", "wait: 20ms") == "busy");
  CHECK(pool.node.get("terminal.acquire", "{agent_id: A, priority: high}", "terminal_no").starts_with('T'));
  rpc_client waiters = pool.node.connect();
  for (const std::string_view level : {"low", "normal", "high"})
    waiters.send("terminal.run",
                 from_yaml(fmt::format("{{agent_id: A, commands: [X], wait: 1m, priority: {}}}", level)));
  wait_until("all to wait", [&] { return pool.pool_state("waiting") == "3"; });
  pool.release(first);
  for (const std::uint64_t id : {3U, 2U, 1U})
    CHECK(waiters.receive().id == id);
}

TEST_CASE("reserved quota is left for high priority, and a run starts only if its whole cost is there") {
  pool_fixture pool{1, "{commands: 40, per: month}", "costs: {match: ^DEAR, cost: 10},",
                    "pools: {'*': {reserve: {quota: 50%}}}"};
  CHECK_CONTAINS(pool.run("[' dear']"), "OK");
  pool.wait_for_free(1);
  CHECK(pool.node.get("terminal.list", "{}", "terminals.0.limits.0.left") == "27");
  CHECK(pool.run("[X, DEAR]") == "quota_exhausted");
  CHECK(pool.node.ask("terminal.acquire", "{agent_id: A, needs: 8}") == "quota_exhausted");
  CHECK(pool.run("[DEAR, DEAR, X]") == "bad_request");
  CHECK(pool.host.count("X") == 0);
  CHECK_CONTAINS(pool.run("[X, DEAR, DEAR]", "priority: high"), "OK");
}

TEST_CASE("commands keep their gap, and rest when the host says that they are over quota") {
  pool_fixture pool{1, "[]", "gap: 40ms, over_quota: {match: TOO MANY, pause: 300ms},"};
  pool.run("[X, X, X]");
  CHECK(pool.run("[SAY TOO MANY, X]") == "incomplete");
  pool.run("[AFTER]");
  const std::vector<instant> times = pool.host.times_of("");
  for (std::size_t index = 1; index < times.size(); ++index)
    CHECK(times[index] - times[index - 1] >= 39ms);
  CHECK(pool.host.times_of("AFTER").at(0) - pool.host.times_of("SAY").at(0) >= 299ms);
}

TEST_CASE_FIXTURE(pool_fixture, "by default a caller cannot sign in or out, or change a password") {
  for (const std::string_view command : {"SO", "' so '", "'SI:1/x'", "'AN:old/new'", "'an old/new'"})
    CHECK(run(fmt::format("[X, {}]", command)) == "denied");
  CHECK(host.count("X") == 0);
  CHECK_CONTAINS(run("[SITA, AN15MARPEKSHA, SOLD]"), "OK");
}

TEST_CASE("a service has its own permissions, commands, quota and leases") {
  pool_fixture pool{2, "[]", "", services};
  rpc_client search = pool.node.connect();
  CHECK(call_as(search, "terminal.list", "{}") == "denied");
  CHECK(call_as(search, "auth", "{token: wrong}") == "denied");
  search = connect_as(pool.node, "search");
  const auto run = [&](std::string_view rest) {
    return call_as(search, "terminal.run", fmt::format("{{agent_id: A, {}}}", rest));
  };
  CHECK(call_as(search, "terminal.remove", "{terminal_no: T0}") == "denied");
  CHECK(call_as(search, "event.put", "{events: []}") == "denied");
  for (const std::string_view refused : {"commands: [SD]", "commands: [av secret]", "commands: [AV], priority: high"})
    CHECK(run(refused) == "denied");
  CHECK(call_as(search, "terminal.send", fmt::format("{{lease: '{}', command: AV}}", pool.acquire())) == "lease_lost");
  CHECK(run("commands: [SAY FORMAT, AV, AV]") == "incomplete");
  wait_until("unsent commands to be given back", [&] {
    return pool.node.get("actor.inspect", "{kind: allowance, key: search}", "state.limits.0.left") == "4";
  });
  CHECK_CONTAINS(run("commands: [av, AV, AV]"), "OK");
  CHECK(run("commands: [AV, AV]") == "quota_exhausted");
  pool.node.restart(SIGKILL);
  search = connect_as(pool.node, "search");
  CHECK(run("commands: [AV, AV]") == "quota_exhausted");

  std::string file = read_file(pool.node.path("cluster.yaml"));
  write_file(pool.node.path("cluster.yaml"), file.replace(file.find("search-0"), 8, "rotated-"));
  CHECK(pool.node.run({"apply", pool.node.path("cluster.yaml"), "--token", "admin-0123456789abcdef"}).status == 0);
  CHECK(call_as(search, "terminal.list", "{}") == "denied");
  CHECK_FALSE(contains(pool.node.running().errors(), "0123456789abcdef"));
}

TEST_CASE("a masked attr is hidden in events and features, and cannot be queried") {
  test_node node{fmt::format("cluster: {{timezone: UTC}}\n{}", services)};
  rpc_client admin = connect_as(node, "admin");
  rpc_client search = connect_as(node, "search");
  call_as(admin, "event.put", "{events: [{user: u, action: a, attrs: {phone: p555, city: c1}}]}");
  CHECK_CONTAINS(call_as(admin, "profile.get", "{user: u}"), "p555");
  CHECK_CONTAINS(call_as(search, "profile.get", "{user: u}"), R"("phone":null)");
  CHECK_CONTAINS(call_as(search, "profile.events", "{user: u}"), R"("attrs":{"city":"c1"})");
  CHECK(call_as(search, "profile.events", "{user: u, where: {attrs.phone: p555}}") == "denied");
  CHECK(call_as(search, "profile.query", "{users: [u], fn: last, of: phone}") == "denied");
}

TEST_CASE("each command is an event in its caller's profile, which cannot be forged, and usage adds them up") {
  pool_fixture pool{1, "{commands: 1000, per: month, used: 990}", "audit: command,", services};
  rpc_client search = connect_as(pool.node, "search");
  call_as(search, "terminal.run", "{agent_id: A, commands: [AV PEKSHA, SAY FORMAT]}");
  call_as(search, "terminal.run", "{agent_id: A, commands: [SO]}");
  CHECK_CONTAINS(pool.run("['AN:hunter2/new']"), "OK");
  const auto usage = [&](std::string_view fields, std::string_view path) {
    return pool.node.get("terminal.usage", fields, path);
  };
  // The guarded command cost a second login.
  wait_until("the events", [&] {
    return usage("{by: agent}", "rows.0.commands") == std::to_string(pool.host.count()) && pool.host.count("IG") == 4;
  });
  for (const int signal : {0, SIGTERM}) {
    if (signal != 0) {
      pool.node.restart(signal);
      pool.node.ask("auth", "{token: admin-0123456789abcdef}");
    }
    CHECK(pool.node.get("profile.get", "{user: 'troupe:search'}", "features.looks") == "1");
    CHECK_CONTAINS(usage("{by: service, service: search}", "rows.0"),
                   R"("service":"search","commands":2,"cost":2,"errors":1,"unknown":0,"denied":1)");
  }
  const std::string audited = pool.node.ask("profile.events", "{user: 'troupe:admin'}") +
                              pool.node.ask("profile.events", "{user: 'troupe:upkeep'}");
  CHECK_CONTAINS(audited, R"("command":"AN ***")");
  CHECK_FALSE((contains(audited, "hunter2") || contains(audited, "HUNTER2") || contains(audited, "sesame")));
  search = connect_as(pool.node, "search");
  CHECK(call_as(search, "profile.get", "{user: 'troupe:search'}") == "denied");
  CHECK(call_as(search, "profile.query", "{users: ['troupe:search'], fn: count}") == "denied");
  CHECK(pool.node.get("event.put", "{events: [{user: 'troupe:search', action: host_command}]}", "accepted") == "0");
  CHECK(usage("{format: csv}", "csv").starts_with(R"("terminal_no","agent_id","commands")"));
  CHECK(usage("{}", "rows.1.runs_out").starts_with("20"));
}

TEST_CASE("the forecast follows the month's rate so far") {
  const calendar zone;
  const moment tenth = zone.parse("2026-06-11");
  CHECK(zone.format(*forecast(1000, 500, tenth, zone)) == "2026-06-21");
  CHECK(zone.format(*forecast(1000, 0, tenth, zone)) == "2026-06-11");
  CHECK_FALSE(forecast(1000, 700, tenth, zone));
  CHECK_FALSE(forecast(1000, 990, zone.parse("2026-06-01 00:01"), zone));
}

TEST_CASE("text in CSV stays text") {
  CHECK(csv_line(value{from_yaml(R"(['=1+1', ' @x', 'a"b,c', -5, null, ''])").c_str()}) ==
        "\"'=1+1\",\"' @x\",\"a\"\"b,c\",-5,,\"\"\r\n");
}

TEST_CASE("terminals load from a spreadsheet's CSV, and a bad row is named") {
  const scripted_host host{host_protocol::line};
  test_node node{
      "cluster: {timezone: UTC}\n" + host.host_entry() +
          "terminals: [{file: t.csv, host: h, limits: [{commands: 20, per: 1s}, {commands: 9, per: month}]}]",
      false};
  write_file(node.path("t.csv"), "\ufeffTerminal_No;Agent_ID;Password;Tags;per_month;used\r\n"
                                 "007;PEK001;sesame;\"printer, pek\";100.000;\r\n\r\n008;PEK001;sesame;;;1\r\n");
  node.start();
  CHECK(node.get("terminal.list", "{}", "terminals.0.terminal_no") == "007");
  CHECK(node.get("terminal.list", "{}", "terminals.0.tags") == R"(["pek","printer"])");
  CHECK(node.get("terminal.list", "{}", "terminals.0.limits.1.commands") == "100000");
  CHECK(node.get("terminal.list", "{}", "terminals.1.limits.1.commands") == "9");
  for (const auto& [rows, problem] :
       {std::pair{"terminal_no,agent_id,pasword\nT,A,x\n", R"(the nearest is "password")"},
        {"terminal_no,agent_id,password\nT,A,x\nU,,x\n", "t.csv: line 3: agent_id: is required"},
        {"terminal_no,agent_id,password\nT,A,x\nT,A,y\n", "line 3: \"T\" is defined twice"}}) {
    write_file(node.path("t.csv"), rows);
    CHECK_CONTAINS(run_troupe({"check", node.path("cluster.yaml")}).errors, problem);
  }
}

} // namespace
} // namespace troupe::testing
