#include "runtime/cli/line_server.hpp"
#include "runtime/cli/scratch_folder.hpp"
#include "runtime/cli/shell.hpp"
#include "runtime/cli/signals.hpp"
#include "runtime/cli/wiring.hpp"
#include "runtime/cluster/node.hpp"
#include "runtime/observe/log.hpp"

#include <absl/strings/str_replace.h>

#include <random>

namespace troupe {
namespace {

constexpr std::string_view demo_file = R"yaml(
cluster: {name: demo, timezone: Asia/Shanghai}
nodes: [{name: a, client: "127.0.0.1:0", data: data}]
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

constexpr std::array<std::string_view, 7> suggestions{
    "profile.get u1",
    "profile.query [u1, u2, u3] avg of=amount action=buy window=14d",
    "terminal.run PEK001 [AV PEKSHA 15MAR, SD 1Y1, NM DEMO/TRAVELLER, '@']",
    "terminal.list",
    "top 5",
    "kill profile u1",
    "inspect terminal T01"};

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

void wait_for_logins(rpc_client& client) {
  for (int tries = 0; tries < 500; ++tries, std::this_thread::sleep_for(10ms)) {
    const std::string listed = client.call("terminal.list");
    bool settled = true;
    for (const value each : value{listed}["terminals"].items())
      settled = settled && each["state"].text().starts_with("log");
    if (settled)
      return;
  }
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
  quieten_log();
  const scratch_folder folder;
  const line_server host{{"127.0.0.1", 0}, simulate_host("sesame", 20)};
  const cluster_file settings =
      read_cluster_text(absl::StrReplaceAll({demo_file.data(), demo_file.size()}, {{"HOST", host.address().text()}}),
                        folder.path() / "demo.yaml");
  const node running{settings, settings.nodes.front(), all_kinds(), {}};

  rpc_client feeder{running.client_address()};
  shoppers crowd;
  feeder.call("event.put", crowd.events(history_events, 24h * 30));
  wait_for_logins(feeder);
  const std::jthread live{[&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(100ms))
      feeder.ask("event.put", crowd.events(20, 0ms));
  }};

  fmt::print("A node is running on {}, with three terminals on a simulated reservation host.\n"
             "It holds {} made-up events of {} users, and more keep coming.\n",
             running.client_address().text(), history_events, users);
  shell commands{{running.client_address().text(), {}}};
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
