#include "runtime/cli/child_process.hpp"
#include "runtime/cli/shell.hpp"
#include "runtime/cli/signals.hpp"
#include "runtime/cli/simulated_host.hpp"
#include "runtime/cli/wiring.hpp"

#include <absl/strings/str_replace.h>

#include <csignal>
#include <random>
#include <thread>

namespace troupe {
namespace {

constexpr std::string_view demo_file = R"yaml(
cluster: {name: demo, timezone: Asia/Shanghai}
hosts:
  gds:
    driver: line
    address: "HOST"
    login: [{send: "SI {terminal_no} {password}", expect: "^OK", denied: "^BAD PASSWORD"}]
    reset: {send: IG, expect: "^OK"}
    logout: {send: SO}
    keepalive: {send: DA, every: 3m}
terminals:
  - {terminal_no: T01, agent_id: PEK001, host: gds, password: sesame, limits: &quota [{commands: 20, per: 1s}, {commands: 100000, per: month}]}
  - {terminal_no: T02, agent_id: PEK001, host: gds, password: sesame, limits: *quota}
  - {terminal_no: T03, agent_id: PEK001, host: gds, password: mistyped, limits: *quota}
features:
  views_7d: {fn: count, action: view, days: 7}
  three_star_shops_7d: {fn: distinct, of: target, action: view, where: {stars: 3}, days: 7}
  spend_30d: {fn: sum, of: amount, action: buy, days: 30}
  events_1m: {fn: count, window: 1m}
  last_shop: {fn: last, of: target}
)yaml";

constexpr std::array<std::string_view, 11> suggestions{
    "profile.get u1",
    "profile.query [u1, u2, u3] avg of=amount action=buy window=14d",
    "terminal.run PEK001 [AV PEKSHA 15MAR, SD 1Y1, NM DEMO/TRAVELLER, '@']",
    "terminal.list",
    "top 5",
    "kill profile u1",
    "nodes",
    "crash a",
    "inspect profile u1",
    "nodes",
    "start a"};

constexpr int history_events = 50'000;
constexpr int users = 2000;

/// Made-up shoppers, a few of them far keener than the rest.
class shoppers {
public:
  std::string events(int count, duration over) {
    const moment now = read_clocks().wall;
    collector made;
    for (int index = 0; index < count; ++index) {
      const int shop = skewed(300);
      const bool buys = share() < 0.1;
      const std::string attrs =
          buys ? pack_map("stars", 1 + shop % 5, "amount", 20 + skewed(400)) : pack_map("stars", 1 + shop % 5);
      made.add().put_map("user", fmt::format("u{}", 1 + skewed(users)), "action", buys ? "buy" : "view", "target",
                         fmt::format("shop{}", shop), "time", now - std::chrono::floor<duration>(over * share()),
                         "attrs", raw{attrs});
    }
    return pack_map("events", raw{made.as_list()});
  }

private:
  double share() { return std::uniform_real_distribution{}(random_); }
  int skewed(int below) { return static_cast<int>(below * std::pow(share(), 2)); }

  std::mt19937 random_{std::random_device{}()};
};

/// Three nodes, each a process of this program.
class demo_cluster {
public:
  explicit demo_cluster(const endpoint& host) {
    std::string text = absl::StrReplaceAll({demo_file.data(), demo_file.size()}, {{"HOST", host.text()}}) + "nodes:\n";
    for (const char* name : {"a", "b", "c"}) {
      const endpoint& client = clients_[name] = {"127.0.0.1", free_port()};
      console = {"127.0.0.1", free_port()};
      text += fmt::format("  - {{name: {0}, client: '{1}', peer: '127.0.0.1:{2}', http: '{3}', data: {0}}}\n", name,
                          client.text(), free_port(), console.text());
    }
    write_file(folder_.path() / "demo.yaml", text);
    for (const auto& each : clients_)
      start(each.first);
  }

  void start(const std::string& name) {
    named_in(clients_, "node", name);
    if (running_.contains(name))
      refuse("node {} is running", name);
    running_[name] =
        std::make_unique<process>(std::vector<std::string>{std::filesystem::read_symlink("/proc/self/exe"), "node",
                                                           "--config", folder_.path() / "demo.yaml", "--name", name});
  }

  /// Shows how long a profile of that node is away.
  void crash(const std::string& name) {
    named_in(running_, "running node", name);
    std::string user = "u1";
    const auto owner_of = [&] {
      const std::string place = ask("cluster.locate", pack_map("user", user));
      return place.empty() ? name : std::string{value{place}["owner"].text()};
    };
    for (int index = 2; index < 50 && owner_of() != name; ++index)
      user = fmt::format("u{}", index);
    const instant killed = read_steady_clock();
    running_.erase(name);
    fmt::print("node {} was killed with SIGKILL\n", name);
    const std::string actor = ask("profile.get", pack_map("user", user)).empty()
                                  ? ""
                                  : ask("actor.inspect", pack_map("kind", "profile", "key", user));
    if (actor.empty())
      refuse(error_code::unavailable, "the nodes that are left are no majority, so they wait; start one again");
    fmt::print("profile {} answered from node {} after {} ms, with its {} events\n", user, value{actor}["node"].text(),
               (read_steady_clock() - killed) / 1ms, value{actor}["state"]["events"].natural());
  }

  /// Asks the first node that answers. Gives nothing if it fails. Safe from any thread.
  std::string ask(std::string_view method, const std::string& fields = {}) const {
    const answer outcome =
        cluster_client{{.addresses = addresses(), .patience = 0ms, .patience_to_connect = 0ms}}.ask(method, fields);
    return outcome ? *outcome : "";
  }

  std::vector<endpoint> addresses() const {
    std::vector<endpoint> all;
    all.reserve(clients_.size());
    for (const auto& each : clients_)
      all.push_back(each.second);
    return all;
  }

  endpoint console; ///< That of the last node.

private:
  scratch_folder folder_;
  std::map<std::string, endpoint, std::less<>> clients_;
  std::map<std::string, std::unique_ptr<process>, std::less<>> running_;
};

bool has_settled(const demo_cluster& cluster) {
  const std::string status = cluster.ask("cluster.status");
  const std::string listed = !status.empty() && value{status}["ready"].boolean() ? cluster.ask("terminal.list") : "";
  if (listed.empty())
    return false;
  for (const value each : value{listed}["terminals"].items())
    if (!each["state"].text().starts_with("log"))
      return false;
  return true;
}

exit_status run_suggestions(shell& commands) {
  for (const std::string_view line : suggestions) {
    fmt::print("\ntroupe> {}\n", line);
    if (!commands.execute(line))
      return exit_status::failed;
  }
  return exit_status::done;
}

} // namespace

exit_status run_demo() {
  hold_stop_signals();
  const host_server host{{"127.0.0.1", 0}, simulate_host("sesame", 20)};
  demo_cluster cluster{host.address()};
  wait_until("the demo's nodes to start", [&] { return has_settled(cluster); });
  shoppers crowd;
  cluster.ask("event.put", crowd.events(history_events, 24h * 30));
  const std::jthread live{[&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(100ms))
      cluster.ask("event.put", crowd.events(20, 0ms));
  }};

  fmt::print("Three nodes are running, the first on {}, with three terminals on a simulated reservation host.\n"
             "They hold {} made-up events of {} users, and more keep coming. The console is at http://{}/\n",
             cluster.addresses().front().text(), history_events, users, cluster.console.text());
  std::string addresses;
  for (const endpoint& each : cluster.addresses())
    addresses += each.text() + ',';
  shell commands{{addresses, {}}};
  commands.add({"crash", "NODE", "Kills a node of the demo, and waits for its actors to come back.",
                [&](const std::string& name) { cluster.crash(name); }});
  commands.add({"start", "NODE", "Starts it again.", [&](const std::string& name) {
                  cluster.start(name);
                  fmt::print("node {} is starting\n", name);
                }});
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0)
    return run_suggestions(commands);
  fmt::print("\nTry these:\n");
  for (const std::string_view line : suggestions)
    fmt::print("  {}\n", line);
  fmt::print("  watch profile u1\n  help\n\nCtrl-D leaves, and deletes the demo's data.\n");
  converse(commands);
  return exit_status::done;
}

} // namespace troupe
