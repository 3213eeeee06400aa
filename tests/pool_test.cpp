// Terminals of a real node, judged by what their host sees.

#include "tests/scripted_host.hpp"

#include <thread>

namespace troupe::testing {
namespace {

constexpr std::string_view empty_work_area = R"({"terminal_no":"T0","replies":["OK"]})";

TEST_CASE_FIXTURE(pool_fixture, "a reply that comes after the time-out never reaches the next holder") {
  CHECK(run("[HANG]", "timeout: 50ms") == "outcome_unknown");
  CHECK(run("[SHOW]") == empty_work_area);
  CHECK(host.count("SI") == 2);
}

TEST_CASE_FIXTURE(pool_fixture, "a command whose link drops is in doubt, and is not sent again") {
  CHECK(run("[DROP, AFTER]") == "outcome_unknown");
  CHECK(run("[SHOW]") == empty_work_area);
  CHECK(host.count("DROP") == 1);
  CHECK(host.count("AFTER") == 0);
}

TEST_CASE_FIXTURE(pool_fixture, "a half-made booking is gone after a release, an expiry, a disconnect or a kill") {
  const std::string lease = acquire();
  send(lease, "OPEN1");
  CHECK(send(lease, "SHOW") == R"({"reply":"OK1"})");
  CHECK(release(lease) == "null");
  CHECK(run("[SHOW]") == empty_work_area);
  CHECK(send(lease, "SHOW") == "lease_lost");

  rpc_client leaver = node.connect();
  const std::string granted = leaver.call("terminal.acquire", pack_map("agent_id", "A", "wait", "1m", "hold", 300));
  leaver.ask("terminal.send", pack_map("lease", value{granted}["lease"], "command", "OPEN2"));
  leaver = node.connect();
  CHECK(run("[SHOW]") == empty_work_area);

  const std::string last = acquire();
  send(last, "OPEN3");
  node.ask("actor.kill", "{kind: terminal, key: T0}");
  CHECK(send(last, "SHOW") == "lease_lost");
  CHECK(run("[SHOW]") == empty_work_area);
}

TEST_CASE_FIXTURE(pool_fixture, "a line break cannot smuggle a command, and a lease cannot be guessed") {
  CHECK(run(R"([DA, "DA\r\nEND"])") == "bad_request");
  std::string lease = acquire();
  CHECK(send(lease, R"("DA\nEND")") == "bad_request");
  lease.back() = lease.back() == '0' ? '1' : '0';
  CHECK(send(lease, "DA") == "lease_lost");
  CHECK(host.count("DA") == 0);
  CHECK(node.ask("terminal.acquire", "{agent_id: B}") == "not_found");
}

TEST_CASE_FIXTURE(pool_fixture, "the hold starts at the grant, however long the wait was") {
  const std::string first = acquire();
  rpc_client waiter = node.connect();
  waiter.send("terminal.acquire", pack_map("agent_id", "A", "wait", "1m", "hold", "2s"));
  CHECK(node.ask("terminal.acquire", "{agent_id: A, wait: 2100ms}") == "busy");
  release(first);
  const answer granted = waiter.receive().outcome;
  CHECK(send(std::string{value{*granted}["lease"].text()}, "SHOW") == R"({"reply":"OK"})");
}

TEST_CASE_FIXTURE(pool_fixture, "waiters are served in order, and a run whose caller has gone never starts") {
  const std::string lease = acquire();
  rpc_client waiters = node.connect();
  std::optional<rpc_client> leaver = node.connect();
  for (int index = 0; index < 20; ++index)
    waiters.send("terminal.run", from_yaml("{agent_id: A, commands: [DA], wait: 1m}"));
  leaver->send("terminal.run", from_yaml("{agent_id: A, commands: [GHOST], wait: 1m}"));
  wait_until("all to wait", [&] { return pool_state("waiting") == "21"; });
  leaver->socket().stop_sending();
  // The node has seen the end of that stream once it has answered something that was sent later.
  node.ask("ping");
  node.ask("ping");
  release(lease);
  for (std::uint64_t id = 1; id <= 20; ++id)
    CHECK(waiters.receive().id == id);
  CHECK(shown(leaver->receive().outcome) == "busy");
  CHECK(host.count("GHOST") == 0);
}

TEST_CASE("no terminal leaks when waiters time out or leave just as one comes free") {
  pool_fixture pool{2};
  std::vector<std::jthread> callers;
  for (std::uint64_t seed = 0; seed < 6; ++seed)
    callers.emplace_back([&pool, seed] {
      dice random{seed};
      for (int round = 0; round < 150; ++round) {
        rpc_client caller = pool.node.connect();
        const std::string wait = pack("agent_id", "A", "wait", random.between(0, 2));
        if (random.one_in(2))
          caller.send("terminal.acquire", packer{}.map(3).put_all(raw{wait}, "hold", 2).bytes());
        else
          caller.send("terminal.run", packer{}.map(3).put_all(raw{wait}, "commands", std::vector{"OPEN"}).bytes());
        if (random.one_in(2))
          caller.receive();
      }
    });
  callers.clear();
  pool.wait_for_free(2);
  CHECK(pool.pool_state("waiting") == "0");
}

TEST_CASE("the terminal with most headroom is lent first, and a killed pool rebuilds") {
  pool_fixture pool{3, "{commands: 100, per: 1h}"};
  CHECK_CONTAINS(pool.run("[A, B, C, D, E, F, G]"), "T0");
  pool.node.ask("actor.kill", "{kind: pool, key: A}");
  for (const std::string_view next : {"T1", "T2", "T1", "T2"}) {
    pool.wait_for_free(3);
    CHECK_CONTAINS(pool.run("[A]"), next);
  }
}

TEST_CASE("spent quota survives a crash, a removal and adding again, and says when it returns") {
  pool_fixture pool{1, "{commands: 1000, per: month, used: 900}"};
  const auto month = calendar{}.month_of(read_clocks().wall);
  for (int runs = 0; runs < 10; ++runs)
    pool.run("[DA]");
  pool.node.restart(SIGKILL);
  pool.run("[DA]");
  CHECK(pool.node.ask("terminal.remove", "{terminal_no: T0}") == "null");
  CHECK(pool.node.ask(
            "terminal.add",
            "{terminal_no: T0, agent_id: A, host: h, password: sesame, limits: {commands: 1000, per: month}}") ==
        "null");
  rpc_client client = pool.node.connect();
  answer outcome = pack(std::nullopt);
  while (outcome)
    outcome = client.ask("terminal.run", from_yaml("{agent_id: A, commands: [DA], wait: 1m}"));
  CHECK(shown(outcome) == "quota_exhausted");
  if (calendar{}.month_of(read_clocks().wall) != month)
    return;
  CHECK(moment_of(value{outcome.error().details}["returns_at"]) == calendar{}.start_of(month + 1));
  CHECK(pool.host.count() <= 100);
  CHECK(pool.host.count() >= 78);
}

TEST_CASE_FIXTURE(pool_fixture, "logout lasts through a restart, and a denial until the terminal is edited") {
  CHECK(node.ask("terminal.logout", "{terminal_no: T0}") == "null");
  wait_for_state("logged_out");
  CHECK(host.count("SO") == 1);
  node.restart(SIGKILL);
  CHECK(run("[DA]", "wait: 50ms") == "busy");
  node.ask("terminal.update", "{terminal_no: T0, password: wrong}");
  node.ask("terminal.login", "{terminal_no: T0}");
  wait_for_state("login_failed");
  node.restart(SIGTERM);
  CHECK(node.get("terminal.list", "{}", "terminals.0.state") == "login_failed");
  CHECK(host.count("SI wrong") == 1);
  node.ask("terminal.update", "{terminal_no: T0, password: sesame}");
  CHECK(run("[SHOW]") == empty_work_area);
  CHECK_FALSE(contains(node.ask("actor.inspect", "{kind: terminal, key: T0}") + node.running().errors(), "sesame"));
}

TEST_CASE_FIXTURE(pool_fixture, "SIGTERM clears a holder's work area and logs out") {
  send(acquire(), "OPEN1");
  CHECK(node.stop(SIGTERM) == 0);
  CHECK(host.count("IG") == 2);
  CHECK(host.count("SO") == 1);
}

TEST_CASE_FIXTURE(pool_fixture, "a reset that fails replaces the link") {
  run("[OPEN1, JAM]");
  CHECK(run("[SHOW]") == empty_work_area);
  CHECK(host.count("SI") == 2);
}

TEST_CASE("a lease that is renewed without end still ends at max_hold") {
  pool_fixture pool{1, "[]", "", "pools: {'*': {max_hold: 400ms}}"};
  const std::string lease = pool.acquire();
  pool.send(lease, "OPEN1");
  wait_until("the lease to end",
             [&] { return pool.node.ask("terminal.renew", fmt::format("{{lease: '{}'}}", lease)) == "lease_lost"; });
  CHECK(pool.send(lease, "SHOW") == "lease_lost");
  CHECK(pool.release(lease) == "lease_lost");
  CHECK(pool.run("[SHOW]") == empty_work_area);
}

TEST_CASE("a host that goes silent in a login, in a reply or when idle meets a deadline, and other terminals go on") {
  pool_fixture pool{2, "[]", "timeout: 1s, keepalive: {send: DA, every: 100ms},"};
  const auto reason = [&] { return pool.node.get("terminal.list", "{}", "terminals.0.reason"); };
  CHECK(pool.run("[HALF]", "timeout: 100ms, terminal_no: T0") == "outcome_unknown");
  pool.node.ask("terminal.update", "{terminal_no: T0, password: silent}");
  wait_until("the login's deadline", [&] { return contains(reason(), "did not answer in 1s"); });
  CHECK_CONTAINS(pool.run("[SHOW]"), R"("T1","replies":["OK"])");
  pool.node.ask("terminal.update", "{terminal_no: T0, password: sesame}");
  pool.wait_for_state("logged_in");
  pool.host.is_silent = true;
  wait_until("the keep-alive's deadline", [&] { return contains(reason(), "did not answer in 1s"); });
}

TEST_CASE_FIXTURE(pool_fixture, "replies that are split, long, or two for one command each reach their own command") {
  const std::string long_text(79, 'X');
  const std::string screen = host.is_eterm() ? "A" : std::string(300, 'Y');
  CHECK(run(fmt::format("[SPLIT, TWICE, SAY {0}, SAY {1}, SAY 上海镕]", long_text, screen)) ==
        fmt::format(R"({{"terminal_no":"T0","replies":["OK","SECOND","{}","{}","上海镕"]}})", long_text, screen));
  CHECK(host.count("SI") == 1);
}

TEST_CASE_FIXTURE(pool_fixture, "a run stops, and is reset, at a reply that it does not expect or at an error") {
  rpc_client client = node.connect();
  const answer stopped =
      client.ask("terminal.run", from_yaml("{agent_id: A, commands: [OPEN1, {send: SAY NO, expect: ^YES}, END]}"));
  CHECK(shown(stopped) == "incomplete");
  CHECK(to_json(value{stopped.error().details}["replies"]) == R"(["OK","NO"])");
  CHECK(run("[SHOW]") == empty_work_area);
  CHECK(run("[SAY FORMAT, END]") == "incomplete");
  CHECK(host.count("END") == 0);
  CHECK_CONTAINS(run("[SAY FORMAT, END]", "stop_on_error: false"), R"(["FORMAT","OK"])");
  CHECK_CONTAINS(run("[{send: SAY FORMAT, expect: FORMAT}, END]"), R"(["FORMAT","OK"])");
  CHECK(run("[{send: X, expect: '('}]") == "bad_request");
}

TEST_CASE_FIXTURE(pool_fixture, "being signed out in mid-conversation ends the lease, and nothing is sent again") {
  const std::string lease = acquire();
  send(lease, "OPEN1");
  CHECK(send(lease, "SAY PLEASE SIGN IN FIRST") == "incomplete");
  CHECK(send(lease, "END") == "lease_lost");
  CHECK(run("[SHOW]") == empty_work_area);
  CHECK(host.count("SAY") == 1);
  CHECK(host.count("END") == 0);
}

TEST_CASE_FIXTURE(pool_fixture, "a repeated idempotency key gets the first outcome, and reaches the host once") {
  const std::string first = run("[BOOK]", "idempotency_key: k1");
  CHECK(run("[DROP]", "idempotency_key: k2") == "outcome_unknown");
  const std::string lease = acquire();
  CHECK(run("[LATER]", "idempotency_key: k3, wait: 0") == "busy");
  rpc_client twins = node.connect();
  for (int each = 0; each < 3; ++each)
    twins.send("terminal.run", from_yaml("{agent_id: A, commands: [LATER], idempotency_key: k3, wait: 1m}"));
  release(lease);
  for (int each = 0; each < 3; ++each)
    CHECK_CONTAINS(shown(twins.receive().outcome), R"("replies":["OK"])");
  twins.send("terminal.run", from_yaml("{agent_id: A, commands: [HANG], idempotency_key: k4}"));
  wait_until("it to be sent", [&] { return host.count("HANG") == 1; });
  for (const int signal : {SIGKILL, SIGTERM}) {
    node.restart(signal);
    CHECK(run("[BOOK]", "idempotency_key: k1") == first.substr(0, first.size() - 1) + R"(,"repeated":true})");
    CHECK(run("[DROP]", "idempotency_key: k2") == "outcome_unknown");
    CHECK(run("[HANG]", "idempotency_key: k4, wait: 10ms") == "outcome_unknown");
  }
  CHECK(run("[OTHER]", "idempotency_key: k1") == "bad_request");
  node.ask("terminal.remove", "{terminal_no: T0}");
  CHECK_CONTAINS(run("[BOOK]", "idempotency_key: k1"), "repeated");
  for (const std::string_view command : {"BOOK", "DROP", "LATER", "HANG"})
    CHECK(host.count(command) == 1);
}

TEST_CASE_FIXTURE(pool_fixture, "an update, a logout and a removal each wait for the holder") {
  for (const auto& [method, fields] : {std::pair{"terminal.update", "{terminal_no: T0, account: OTHER}"},
                                       {"terminal.logout", "{terminal_no: T0}"},
                                       {"terminal.remove", "{terminal_no: T0}"}}) {
    node.ask("terminal.login", "{terminal_no: T0}");
    const std::string lease = acquire();
    const std::size_t logouts = host.count("SO");
    send(lease, "OPEN1");
    REQUIRE(node.ask(method, fields) == "null");
    CHECK(send(lease, "SHOW") == R"({"reply":"OK1"})");
    CHECK(send(lease, "SO") == "denied");
    CHECK(host.count("SO") == logouts);
    release(lease);
    wait_until("the logout", [&] { return host.count("SO") > logouts; });
  }
}

TEST_CASE("logins after an outage are spread out") {
  pool_fixture pool{8, "[]", "reconnects_per_second: 20,"};
  rpc_client client = pool.node.connect();
  const instant start = read_steady_clock();
  for (int index = 0; index < 8; ++index)
    client.send("terminal.run", from_yaml(fmt::format("{{agent_id: A, commands: [DROP], terminal_no: T{}}}", index)));
  wait_until("all to log in again", [&] { return pool.host.count("SI") == 16; });
  CHECK(pool.host.times_of("SI").back() - start >= 7 * 50ms);
}

TEST_CASE_FIXTURE(pool_fixture, "the shell attaches to a terminal, and follows its traffic") {
  const std::string after = node.get("terminal.follow", "{terminal_no: T0}", "next");
  const outcome typed = node.run({"shell"}, "attach T0\nOPEN7\nSHOW\ndetach\nping\nattach T0\nSHOW\nOPEN8\n");
  CHECK(typed.status == 0);
  CHECK_CONTAINS(typed.output, "OK\nOK7\npong\n");
  CHECK(run("[SHOW]") == empty_work_area);
  CHECK_CONTAINS(node.ask("terminal.follow", fmt::format("{{terminal_no: T0, after: {}}}", after)),
                 R"("service":"anonymous","command":"SHOW","outcome":"ok","reply":"OK7")");
  process follower{{TROUPE_BINARY, "shell", "--connect", node.address().text(), "-c", "follow T0 60"}};
  wait_until("it to be shown", [&] {
    run("[DROP]");
    return contains(follower.output(), "anonymous > DROP") && contains(follower.output(), "upkeep > IG\n  NO PNR");
  });
  CHECK_FALSE(contains(follower.output(), "sesame"));
}

} // namespace
} // namespace troupe::testing
