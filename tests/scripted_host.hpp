#pragma once

#include "runtime/cli/host_server.hpp"
#include "runtime/net/batch_scope.hpp"
#include "tests/check.hpp"

#include <mutex>

namespace troupe::testing {

/// Runs the test that calls it once for each driver.
inline host_protocol each_driver() {
  host_protocol chosen = host_protocol::line;
  SUBCASE("line") {}
  SUBCASE("eterm") { chosen = host_protocol::eterm; }
  return chosen;
}

/// OPEN fills the work area, IG clears it, and SHOW tells it. SAY answers with the rest of its line.
/// HANG is answered only when the next command comes, HALF in part, and DROP by hanging up. SPLIT
/// comes a byte at a time, TWICE after an interim reply, and JAM makes the next IG fail. A login is
/// recorded as SI and its password.
class scripted_host {
public:
  explicit scripted_host(host_protocol protocol = each_driver()) : protocol_{protocol} {}

  /// `more` has further keys for the host, each followed by a comma.
  std::string host_entry(std::string_view more = {}) const {
    return fmt::format(
        "hosts:\n  h: {{{} address: '{}', {}{}}}\n", more, server_.address().text(),
        contains(more, "timeout") ? "" : "timeout: 30s, ",
        is_eterm()
            ? "driver: eterm, greeting_wait: 0, settle: 0"
            : "driver: line, login: {send: 'SI {password}', expect: ^OK, denied: ^BAD}, errors: ^FORMAT, "
              "signed_out: SIGN IN FIRST, interim: LOCKED, reset: {send: IG, expect: ^NO PNR}, logout: {send: SO}");
  }

  std::string definitions(int terminals, std::string_view limits = "[]", std::string_view more = {}) const {
    std::string yaml = "cluster: {timezone: UTC}\n" + host_entry(more) + "terminals:\n";
    for (int index = 0; index < terminals; ++index)
      yaml +=
          fmt::format("  - {{terminal_no: T{0}, agent_id: A, host: h, password: sesame, tags: t{0}, limits: {1}}}\n",
                      index, limits);
    return yaml;
  }

  bool is_eterm() const { return protocol_ == host_protocol::eterm; }

  /// When the commands that start so arrived.
  std::vector<instant> times_of(std::string_view start) {
    const std::lock_guard lock{mutex_};
    std::vector<instant> times;
    for (const auto& [line, time] : lines_)
      if (line.starts_with(start))
        times.push_back(time);
    return times;
  }
  std::size_t count(std::string_view start = {}) { return times_of(start).size(); }

  std::atomic<bool> is_silent = false;

private:
  struct link {
    std::string work_area;
    std::string late;
    bool is_jammed = false;
  };

  std::string wire(std::string_view text) const { return is_eterm() ? eterm_reply(text) : fmt::format("{}\r\n", text); }

  std::string reply_to(link& from, const std::string& line) const {
    if (line.starts_with("SI "))
      return is_eterm() ? eterm_login_reply(line == "SI sesame" ? "" : "10001: 不对")
                        : wire(line == "SI sesame" ? "OK" : "BAD");
    from.work_area = line == "IG" && !from.is_jammed ? "" : line.starts_with("OPEN") ? line.substr(4) : from.work_area;
    from.is_jammed = from.is_jammed || line == "JAM";
    if (line == "IG")
      return wire(from.is_jammed ? "STUCK" : "NO PNR");
    if (line == "TWICE")
      return wire("SESSION CURRENTLY LOCKED") + wire("SECOND");
    if (line == "HALF")
      return wire("NEVER ENDS").substr(0, 7);
    return wire(line.starts_with("SAY ") ? line.substr(4) : line == "SHOW" ? "OK" + from.work_area : "OK");
  }

  void take(link& from, std::string line, stream& connection) {
    if (line.starts_with(eterm_login))
      line = "SI" + line.substr(line.rfind(' '));
    const std::lock_guard lock{mutex_};
    lines_.emplace_back(line, read_steady_clock());
    if (line == "DROP")
      return connection.abort();
    if (line == "HANG" || line == "SI silent" || is_silent) {
      from.late = wire("LATE");
      return;
    }
    const std::string bytes = std::exchange(from.late, {}) + reply_to(from, line);
    for (std::size_t at = 0, step = line == "SPLIT" ? 1 : bytes.size(); at < bytes.size(); at += step) {
      const batch_scope at_once;
      connection.write({std::string_view{bytes}.substr(at, step)});
    }
  }

  host_protocol protocol_;
  std::mutex mutex_;
  std::vector<std::pair<std::string, instant>> lines_;
  host_server server_{{"127.0.0.1", 0},
                      [this]() -> host_handler {
                        return [this, from = link{}](std::string_view line, stream& connection) mutable {
                          take(from, std::string{line}, connection);
                        };
                      },
                      protocol_};
};

/// One node with agent A's terminals, T0 and on, each tagged with its name in lower case.
struct pool_fixture {
  explicit pool_fixture(int terminals = 1, std::string_view limits = "[]", std::string_view host_keys = {},
                        std::string_view sections = {})
      : node{host.definitions(terminals, limits, host_keys) + std::string{sections}} {
    if (contains(sections, "services"))
      node.ask("auth", "{token: admin-0123456789abcdef}");
    wait_for_free(terminals);
  }

  void wait_for_free(int terminals) {
    wait_until("free terminals", [&] { return pool_state(fmt::format("free.{}", terminals - 1)).starts_with('T'); });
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

} // namespace troupe::testing
