#include "bench/client_of.hpp"
#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "runtime/cli/host_server.hpp"
#include "tests/support/dice.hpp"
#include "tests/support/test_cluster.hpp"

#include <csignal>
#include <mutex>
#include <thread>

namespace troupe::bench {
namespace {

constexpr int profiles = 1'000'000;
constexpr int terminals = 1000;
constexpr int faults = 30;

std::string events_for(int first_user, int count, int step) {
  collector events;
  for (int index = 0; index < count; ++index)
    events.add().put_map("user", (first_user + index * step) % profiles, "action", "view");
  return pack_map("events", raw{events.as_list()});
}

/// Three nodes with a million profiles and a thousand terminals.
class loaded_cluster {
public:
  loaded_cluster() {
    cluster_client client = client_of(nodes.client("a"));
    for (int first = 0; first < profiles; first += 5000)
      client.call("event.put", events_for(first, 5000, 1));
  }

  /// Writes and runs conversations through one node, with `pause` between batches.
  std::jthread load(const std::string& via, duration pause) {
    return std::jthread{[this, via, pause](const std::stop_token& stop) {
      for (testing::dice random{std::random_device{}()}; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
        try {
          for (rpc_client client = nodes.connect(via); !stop.stop_requested(); std::this_thread::sleep_for(pause)) {
            client.call("event.put", events_for(static_cast<int>(random.between(0, profiles)), 500, 7919));
            events += 500;
            client.ask("terminal.run",
                       pack_map("agent_id", random.between(0, 9), "commands", std::vector{"DA"}, "wait", 50));
          }
        } catch (const refusal&) {
          ++failures;
        }
      }
    }};
  }

  std::vector<std::string> terminals_of(const std::string& name) const {
    const std::string listed = nodes.connect(name).call("terminal.list");
    std::vector<std::string> found;
    for (const value each : value{listed}["terminals"].items())
      if (each["node"].text() == name)
        found.emplace_back(each["terminal_no"].text());
    return found;
  }

  bool have_signed_in(const std::vector<std::string>& names, instant after) {
    const std::lock_guard lock{mutex_};
    return std::all_of(names.begin(), names.end(), [&](const std::string& name) { return signed_in_[name] > after; });
  }

  std::atomic<std::int64_t> events = 0;
  std::atomic<int> failures = 0;

private:
  std::string definitions() const {
    std::string yaml = fmt::format("features: {{views: {{fn: count, days: 7}}}}\n"
                                   "hosts: {{h: {{driver: line, address: '{}', login: {{send: 'SI {{terminal_no}}'}}, "
                                   "reset: {{send: IG}}}}}}\nterminals:\n",
                                   host_.address().text());
    for (int index = 0; index < terminals; ++index)
      yaml += fmt::format("  - {{terminal_no: T{}, agent_id: {}, host: h, limits: {{commands: 20, per: 1s}}}}\n", index,
                          index % 10);
    return yaml;
  }

  std::mutex mutex_;
  std::map<std::string, instant, std::less<>> signed_in_;
  host_server host_{{"127.0.0.1", 0}, [this]() -> host_handler {
                      return [this](std::string_view line, stream& connection) {
                        if (const std::lock_guard lock{mutex_}; line.starts_with("SI "))
                          signed_in_[std::string{line.substr(3)}] = read_steady_clock();
                        connection.write({"OK\r\n"});
                      };
                    }};

public:
  testing::test_cluster nodes{3, definitions()};
};

} // namespace

bool time_failovers(bool by_partition) {
  loaded_cluster cluster;
  std::vector<std::jthread> loads;
  for (const std::string& name : cluster.nodes.running())
    loads.push_back(cluster.load(name, 50ms));
  std::vector<double> profile_gaps;
  std::vector<double> terminal_gaps;
  int leaders = 0;
  const double seconds = seconds_of([&] {
    for (int round = 0; round < faults; ++round) {
      std::vector<std::string> rest = cluster.nodes.running();
      const std::string victim = rest[static_cast<std::size_t>(round % 3)];
      std::erase(rest, victim);
      leaders += cluster.nodes.get(victim, "cluster.status", "{}", "leader") == victim ? 1 : 0;
      const std::string put =
          pack_map("events", raw{pack_list(raw{pack_map("user", cluster.nodes.user_of(victim), "action", "view")})});
      const std::vector<std::string> lost = cluster.terminals_of(victim);
      rpc_client client = cluster.nodes.connect(rest[0]);
      {
        std::optional<testing::partition> cut;
        if (by_partition)
          cut.emplace(cluster.nodes, std::vector{std::pair{victim, rest[0]}, {victim, rest[1]}});
        else
          cluster.nodes[victim].signal(SIGKILL);
        const instant start = read_steady_clock();
        profile_gaps.push_back(seconds_of(
            [&] { wait_until("a write", [&] { return static_cast<bool>(client.ask("event.put", put)); }); }));
        terminal_gaps.push_back(profile_gaps.back() + seconds_of([&] {
                                  wait_until("logins", [&] { return cluster.have_signed_in(lost, start); });
                                }));
      }
      if (terminal_gaps.back() > 2.5 || profile_gaps.back() > 1.5)
        for (const std::string& name : rest)
          write_file(fmt::format("build/failover-{}-{}.log", round + 1, name), cluster.nodes[name].errors());
      if (!by_partition) {
        cluster.nodes.stop(victim, SIGKILL);
        cluster.nodes.start(victim);
      }
      const double return_time = seconds_of([&] { cluster.nodes.wait_ready(); });
      fmt::print(stderr,
                 "{} of {}: profiles {:.2f} s, terminals {:.2f} s, and node {} had its shards back after {:.1f} s\n",
                 round + 1, faults, profile_gaps.back(), terminal_gaps.back(), victim, return_time);
    }
  });
  fmt::print("{} {}, {} of them of the leader, under {:.0f} events a second\n  profiles writable: {}\n  terminals "
             "signed in: {}\n",
             faults, by_partition ? "partitions" : "kills", leaders, static_cast<double>(cluster.events) / seconds,
             spread_of(profile_gaps), spread_of(terminal_gaps));
  const bool met =
      median_of(profile_gaps) <= 1 && std::ranges::max(profile_gaps) <= 1.5 && std::ranges::max(terminal_gaps) <= 2.5;
  fmt::print("  targets of 1 s at the median, 1.5 s at worst, and 2.5 s for terminals: {}\n", met ? "met" : "MISSED");
  return met;
}

bool saturate() {
  loaded_cluster cluster;
  std::vector<std::jthread> loads;
  for (int each = 0; each < 4; ++each)
    for (const std::string& name : cluster.nodes.running())
      loads.push_back(cluster.load(name, 0ms));
  std::this_thread::sleep_for(5min);
  loads.clear();
  const std::string moves = cluster.nodes.get("a", "cluster.status", "{}", "moves");
  fmt::print("five minutes of saturating load: {} events a second, {} failed writes, {} shards moved\n",
             cluster.events / 300, cluster.failures.load(), moves);
  return moves == "0";
}

} // namespace troupe::bench
