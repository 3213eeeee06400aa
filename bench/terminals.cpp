#include "bench/client_of.hpp"
#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "tests/support/test_cluster.hpp"

#include <unistd.h>

#include <sstream>
#include <thread>

namespace troupe::bench {
namespace {

constexpr std::array<std::string_view, 3> conversation{"AV PEKSHA 15MAR", "SD 1Y1", "NM DEMO/TRAVELLER"};
constexpr duration trial = 4s;

/// `troupe host`, in a process of its own.
struct host_process {
  explicit host_process(const std::string& driver = "line")
      : running{{TROUPE_BINARY, "host", "--listen", address.text(), "--quota", "0", "--driver", driver}} {
    wait_until("the host", [&] { return testing::contains(running.errors(), "listens"); });
  }

  std::string definitions(int count, std::string_view driver = "line") const {
    std::string yaml = fmt::format(
        "cluster: {{timezone: UTC}}\nhosts: {{h: {{address: '{}', driver: {}{}}}}}\nterminals:\n", address.text(),
        driver, driver == "line" ? ", login: {send: 'SI {terminal_no} {password}'}, reset: {send: IG}" : "");
    for (int index = 0; index < count; ++index)
      yaml += fmt::format(
          "  - {{terminal_no: T{}, agent_id: A, host: h, password: sesame, limits: [{{commands: 100000, per: 1s}}, "
          "{{commands: 100000000, per: month}}]}}\n",
          index);
    return yaml;
  }

  endpoint address{"127.0.0.1", free_port()};
  process running;
};

/// Sends a request, and reads its answer of that many lines.
std::string talk(blocking_socket& link, std::string_view request, std::ptrdiff_t lines = 1) {
  link.send(request);
  std::string reply;
  while (std::ranges::count(reply, '\n') < lines)
    if (!link.receive(reply, 1min))
      throw std::runtime_error{"a connection was closed"};
  return reply;
}

void converse_on(blocking_socket& link) {
  for (const std::string_view command : conversation)
    talk(link, fmt::format("{}\r\n", command));
  talk(link, "IG\r\n");
}

void wait_for_logins(cluster_client client, int count) {
  wait_until("all terminals to log in", [&] {
    const answer pool = client.ask("actor.inspect", pack_map("kind", "pool", "key", "A"));
    return pool && std::cmp_equal(value{*pool}["state"]["free"].size(), count);
  });
}

/// Conversations a second, from callers that each have a thread. `make` gives each its way to hold one.
double rate_of(int callers, const std::function<std::function<void()>(int)>& make) {
  std::atomic<std::int64_t> done = 0;
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(callers));
  for (int index = 0; index < callers; ++index)
    threads.emplace_back([&done, converse = make(index)](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++done)
        converse();
    });
  std::this_thread::sleep_for(500ms);
  const std::int64_t before = done;
  const double seconds = seconds_of([] { std::this_thread::sleep_for(trial); });
  const std::int64_t after = done;
  for (std::jthread& each : threads)
    each.request_stop();
  return static_cast<double>(after - before) / seconds;
}

std::string run_fields() {
  return pack_map("agent_id", "A", "commands", std::vector(conversation.begin(), conversation.end()), "wait", "1m");
}

double rate_through_troupe(int callers, const endpoint& node) {
  return rate_of(callers, [&](int) -> std::function<void()> {
    return [client = std::make_shared<cluster_client>(client_of(node)), run = run_fields()] {
      client->call("terminal.run", run);
    };
  });
}

/// The callers share one connection, as they can with any client that pipelines.
double pipelined_rate(int callers, cluster_client client) {
  const std::string run = run_fields();
  for (int index = 0; index < callers; ++index)
    client.send("terminal.run", run);
  const auto next = [&] {
    if (!client.receive().outcome)
      throw std::runtime_error{"a run failed"};
    client.queue("terminal.run", run);
  };
  return rate_of(1, [&](int) { return next; });
}

/// The usual design: a list of free terminals and a lock in Redis, which does not sync. The callers'
/// process holds the host's links. It keeps no quota and no audit.
double rate_through_redis(int callers, int terminals) {
  const host_process host;
  const endpoint address{"127.0.0.1", free_port()};
  const process redis{{"redis-server", "--bind", "127.0.0.1", "--port", std::to_string(address.port), "--save", ""}};
  wait_until("redis-server", [&] { return testing::contains(redis.output(), "Ready to accept"); });
  blocking_socket setup{address};
  const std::string unlock =
      talk(setup,
           "SCRIPT LOAD \"if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]); "
           "redis.call('LPUSH', 'free', ARGV[2]) end return 1\"\r\n",
           2)
          .substr(5, 40);
  std::vector<blocking_socket> links;
  for (int index = 0; index < terminals; ++index) {
    talk(links.emplace_back(host.address), fmt::format("SI T{} sesame\r\n", index));
    talk(setup, fmt::format("LPUSH free {}\r\n", index));
  }
  return rate_of(callers, [&](int caller) -> std::function<void()> {
    return [&, caller, link = std::make_shared<blocking_socket>(address)] {
      const std::string popped = talk(*link, "BRPOP free 0\r\n", 5);
      const std::size_t number = std::stoul(popped.substr(popped.rfind('\n', popped.size() - 2) + 1));
      if (talk(*link, fmt::format("SET lock:{} {} NX PX 30000\r\n", number, caller)) != "+OK\r\n")
        throw std::runtime_error{"a free terminal was locked"};
      converse_on(links[number]);
      talk(*link, fmt::format("EVALSHA {0} 1 lock:{1} {2} {1}\r\n", unlock, number, caller));
    };
  });
}

/// Each caller has a terminal of its own, and nothing stands between it and the host.
double rate_without_broker(int callers) {
  const host_process host;
  return rate_of(callers, [&](int caller) -> std::function<void()> {
    const auto link = std::make_shared<blocking_socket>(host.address);
    talk(*link, fmt::format("SI T{} sesame\r\n", caller));
    return [link] { converse_on(*link); };
  });
}

bool compare_conversations(int callers, int terminals) {
  std::vector<double> threaded;
  std::vector<double> pipelined;
  std::vector<double> usual;
  std::vector<double> direct;
  for (int round = 0; round < 3; ++round) {
    usual.push_back(rate_through_redis(callers, terminals));
    direct.push_back(rate_without_broker(terminals));
    const host_process host;
    const testing::test_node node{host.definitions(terminals)};
    wait_for_logins(client_of(node.address()), terminals);
    threaded.push_back(rate_through_troupe(callers, node.address()));
    pipelined.push_back(pipelined_rate(callers, client_of(node.address())));
  }
  fmt::print("conversations a second, {} callers on {} terminals: {:.0f} with a connection each, {:.0f} on one, "
             "{:.0f} with Redis, and {:.0f} straight to the host with no sharing\n",
             callers, terminals, median_of(threaded), median_of(pipelined), median_of(usual), median_of(direct));
  return meets("  with a connection each, times Redis", median_of(threaded) / median_of(usual), 2);
}

std::string times_of(const std::function<void()>& work) {
  std::vector<double> times(10'000);
  std::generate(times.begin(), times.end(), [&] { return seconds_of(work); });
  return spread_of(times);
}

void time_one_command() {
  const host_process host;
  const testing::test_node node{host.definitions(1)};
  cluster_client client = client_of(node.address());
  const std::string granted = client.call("terminal.acquire", pack_map("agent_id", "A", "wait", "1m"));
  const std::string command = pack_map("lease", value{granted}["lease"], "command", "DA");
  fmt::print("terminal.send: {}\n", times_of([&] { client.call("terminal.send", command); }));
  blocking_socket direct{host.address};
  talk(direct, "SI DIRECT sesame\r\n");
  fmt::print("  straight to the host: {}\n", times_of([&] { talk(direct, "DA\r\n"); }));
}

struct process_use {
  explicit process_use(const process& of) {
    std::istringstream{read_file(fmt::format("/proc/{}/statm", of.id()))} >> bytes >> bytes;
    bytes *= static_cast<double>(sysconf(_SC_PAGESIZE));
    clockid_t clock{};
    timespec used{};
    clock_getcpuclockid(of.id(), &clock);
    clock_gettime(clock, &used);
    seconds = static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
  }

  double bytes = 0;
  double seconds = 0;
};

bool measure_idle_terminals() {
  constexpr int terminals = 5000;
  const host_process host{"eterm"};
  testing::test_node empty;
  testing::test_node node{host.definitions(terminals, "eterm")};
  const double logging_in = seconds_of([&] { wait_for_logins(client_of(node.address()), terminals); });
  std::this_thread::sleep_for(12s);
  const process_use before{node.running()};
  const double seconds = seconds_of([] { std::this_thread::sleep_for(20s); });
  const process_use after{node.running()};
  const double kib_each = (after.bytes - process_use{empty.running()}.bytes) / terminals / 1024;
  const double share = (after.seconds - before.seconds) / seconds * 100;
  const bool met = kib_each < 64 && share < 5;
  fmt::print("{} eterm terminals log in within {:.1f} s, and idle at {:.1f} KiB each and {:.1f}% of a core; targets of "
             "64 KiB and 5%: {}\n",
             terminals, logging_in, kib_each, share, met ? "met" : "MISSED");
  return met;
}

void time_one_large_agent() {
  constexpr int terminals = 1000;
  const host_process host;
  const testing::test_cluster cluster{3, host.definitions(terminals)};
  wait_for_logins(client_of(cluster.client("a")), terminals);
  const double rate = rate_through_troupe(192, cluster.client("a"));
  fmt::print("one agent with {} terminals on three nodes, 192 callers: {:.0f} conversations a second\n", terminals,
             rate);
}

} // namespace

bool time_conversations() {
  const bool is_quick = compare_conversations(200, 100);
  compare_conversations(8, 8);
  return is_quick;
}

bool time_terminals() {
  time_one_command();
  time_one_large_agent();
  return measure_idle_terminals();
}

} // namespace troupe::bench
