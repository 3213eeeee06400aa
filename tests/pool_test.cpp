// Terminals of a real node, judged by what their host sees.

#include "runtime/cli/line_server.hpp"
#include "tests/check.hpp"

#include <mutex>
#include <thread>

namespace troupe::testing {
namespace {

/// OPEN fills the work area, IG clears it, and SHOW tells it. HANG is answered only when the
/// next line comes, and DROP by hanging up.
class scripted_host {
public:
  std::string definitions(int terminals, std::string_view limits = "[]") const {
    std::string yaml = fmt::format(R"(cluster: {{timezone: UTC}}
hosts:
  h: {{driver: line, address: '{}', timeout: 30s, login: {{send: 'SI {{password}}', expect: ^OK, denied: ^BAD}},
      reset: {{send: IG, expect: ^OK}}, logout: {{send: SO}}}}
terminals:
)",
                                   server_.address().text());
    for (int index = 0; index < terminals; ++index)
      yaml +=
          fmt::format("  - {{terminal_no: T{}, agent_id: A, host: h, password: sesame, limits: {}}}\n", index, limits);
    return yaml;
  }

  std::size_t count(std::string_view start = {}) {
    const std::lock_guard lock{mutex_};
    return static_cast<std::size_t>(
        std::ranges::count_if(lines_, [&](const auto& line) { return line.starts_with(start); }));
  }

private:
  line_handler make_handler() {
    return [this, work_area = std::string{}, late = std::string{}](std::string_view line, stream& connection) mutable {
      const std::lock_guard lock{mutex_};
      lines_.emplace_back(line);
      if (line == "DROP")
        return connection.abort();
      if (line == "HANG")
        late = "LATE\r\n";
      else if (line.starts_with("SI") && line != "SI sesame")
        connection.write({"BAD\r\n"});
      else
        connection.write({std::exchange(late, ""), "OK", line == "SHOW" ? work_area : "", "\r\n"});
      work_area = line == "IG" ? "" : line.starts_with("OPEN") ? line.substr(4) : work_area;
    };
  }

  std::mutex mutex_;
  std::vector<std::string> lines_;
  line_server server_{{"127.0.0.1", 0}, [this] { return make_handler(); }};
};

struct pool_fixture {
  explicit pool_fixture(int terminals = 1, std::string_view limits = "[]") : node{host.definitions(terminals, limits)} {
    wait_for_free(terminals);
  }

  void wait_for_free(int terminals) {
    wait_until("free terminals", [&] { return pool_state(fmt::format("free.{}", terminals - 1)) != "null"; });
  }
  void wait_for_state(std::string_view state) {
    wait_until(state, [&] { return node.get("terminal.list", "{}", "terminals.0.state") == state; });
  }
  std::string pool_state(std::string_view path) {
    return node.get("actor.inspect", "{kind: pool, key: A}", fmt::format("state.{}", path));
  }
  std::string acquire(std::string_view hold = "1m") {
    return node.get("terminal.acquire", fmt::format("{{agent_id: A, wait: 1m, hold: {}}}", hold), "lease");
  }
  std::string send(const std::string& lease, std::string_view command) {
    return node.ask("terminal.send", fmt::format("{{lease: '{}', command: {}}}", lease, command));
  }
  std::string release(const std::string& lease) {
    return node.ask("terminal.release", fmt::format("{{lease: '{}'}}", lease));
  }
  std::string run(std::string_view commands, std::string_view more = "wait: 1m") {
    return node.ask("terminal.run", fmt::format("{{agent_id: A, commands: {}, {}}}", commands, more));
  }

  scripted_host host;
  test_node node;
};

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

} // namespace
} // namespace troupe::testing
