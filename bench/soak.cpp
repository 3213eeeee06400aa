// Three nodes under steady load, killed at random.

#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "runtime/cli/simulated_host.hpp"
#include "tests/support/dice.hpp"
#include "tests/support/test_cluster.hpp"

#include <fmt/format.h>

#include <csignal>
#include <numeric>
#include <set>
#include <thread>

namespace troupe::bench {
namespace {

/// Events expire and streams are trimmed, so that all that could grow is a leak. The daily counts keep the score.
constexpr std::string_view soak_definitions = R"(cluster: {{memory: 256MiB}}
events: {{keep: 1m}}
features: {{n: {{fn: count, days: 7}}}}
rules: {{first: {{action: view, once: ever, emit: rewards}}}}
hosts: {{h: {{driver: line, address: '{}', login: [{{send: 'SI {{terminal_no}} {{password}}', expect: ^OK}}], reset: {{send: IG, expect: ^OK}}}}}}
terminals: [{{terminal_no: T1, agent_id: A, host: h, password: sesame}}, {{terminal_no: T2, agent_id: A, host: h, password: sesame}}])";
constexpr std::size_t soak_users = 5000;
constexpr std::size_t users_a_batch = 250;

/// Calls through any node, until one answers with a success.
class stubborn_caller {
public:
  explicit stubborn_caller(const testing::test_cluster& cluster) : cluster_{cluster} {}

  std::string call(std::string_view method, const std::string& fields) {
    for (const instant deadline = read_steady_clock() + 45s;; std::this_thread::sleep_for(20ms))
      try {
        if (!client_)
          client_.emplace(cluster_.client(random_.pick(names_)), 20s);
        return client_->call(method, fields);
      } catch (const refusal&) {
        client_.reset();
        if (read_steady_clock() > deadline)
          throw;
      }
  }

private:
  const testing::test_cluster& cluster_;
  std::vector<std::string> names_{"a", "b", "c"};
  testing::dice random_{7};
  std::optional<rpc_client> client_;
};

/// Each round gives every user one event, so every count is known at every moment.
class soak_load {
public:
  explicit soak_load(const testing::test_cluster& cluster) : caller_{cluster} {}

  void make_round() {
    ++rounds;
    for (std::size_t first = 0; first < soak_users; first += users_a_batch) {
      const instant next = read_steady_clock() + 50ms;
      std::vector<std::string> users;
      collector events;
      while (users.size() < users_a_batch)
        events.add().put_map("id", rounds, "user", users.emplace_back(fmt::format("u{}", first + users.size())),
                             "action", "view", "target", fmt::format("s{}", rounds % 50));
      caller_.call("event.put", pack_map("events", raw{events.as_list()}));
      const std::string counts = caller_.call("profile.query", pack_map("users", users, "feature", "n"));
      for (const auto [user, count] : value{counts}["values"].members())
        wrong += count.natural() == rounds ? 0U : 1U;
      std::this_thread::sleep_until(next);
    }
  }

  /// How many rewards there are, and for how many users.
  std::pair<std::size_t, std::size_t> count_rewards() {
    const std::string items = caller_.call("stream.tail", pack_map("stream", "rewards", "after", 0, "limit", 10'000));
    std::set<std::string_view> users;
    for (const value item : value{items}["items"].items())
      users.insert(item["user"].text());
    return {value{items}["items"].size(), users.size()};
  }

  std::uint64_t rounds = 0;
  std::uint64_t wrong = 0;

private:
  stubborn_caller caller_;
};

/// Memory, open files, the journal and the snapshots. Sizes are in MiB.
using footprint = std::array<double, 4>;

footprint footprint_of(testing::test_cluster& cluster, const std::string& name) {
  const int id = cluster[name].id();
  const auto size_of = [&](const char* file) {
    return static_cast<double>(std::filesystem::file_size(cluster.data(name) / file)) / mib;
  };
  return {memory_mib(id),
          static_cast<double>(std::distance(std::filesystem::directory_iterator{fmt::format("/proc/{}/fd", id)}, {})),
          size_of("journal.mdb"), size_of("snapshots.mdb")};
}

/// Compares the last quarter of the samples with the one before. The memory of a node that is restarted says only how
/// long ago that was.
bool levels_off(std::string_view who, bool is_restarted, const std::vector<footprint>& samples) {
  constexpr std::array<std::string_view, 4> names{"MiB of memory", "open files", "MiB of journal", "MiB of snapshots"};
  bool is_level = true;
  for (std::size_t what = is_restarted ? 1 : 0; what < names.size(); ++what) {
    std::array<std::vector<double>, 4> quarters;
    for (std::size_t index = 0; index < samples.size(); ++index)
      quarters.at(index * 4 / samples.size()).push_back(samples[index].at(what));
    std::array<double, 4> medians{};
    std::ranges::transform(quarters, medians.begin(), median_of);
    const bool has_grown = medians[3] > 1.1 * medians[2] + 2;
    fmt::print("{}, {} by quarter: {:.0f}{}\n", who, names.at(what), fmt::join(medians, " "),
               has_grown ? ", STILL GROWING" : "");
    is_level = is_level && !has_grown;
  }
  return is_level;
}

} // namespace

bool soak() {
  const host_server host{{"127.0.0.1", 0}, simulate_host("sesame", 0)};
  testing::test_cluster cluster{3, fmt::format(soak_definitions, host.address().text())};
  soak_load load{cluster};
  std::uint64_t conversations = 0;
  std::vector<std::jthread> threads;
  threads.emplace_back([&](const std::stop_token& stop) {
    while (!stop.stop_requested())
      load.make_round();
  });
  threads.emplace_back([&](const std::stop_token& stop) {
    for (stubborn_caller caller{cluster}; !stop.stop_requested(); std::this_thread::sleep_for(20ms), ++conversations)
      caller.call("terminal.run", pack_map("agent_id", "A", "commands", std::vector<std::string>{"DA"}));
  });
  std::map<std::string, std::vector<footprint>> samples;
  testing::dice random{std::random_device{}()};
  std::size_t kills = 0;
  // A restart would hide a leak, so one node is spared after the first few minutes.
  for (const instant start = read_steady_clock(); read_steady_clock() < start + 20min; ++kills) {
    std::this_thread::sleep_for(random.pick(std::vector{2s, 5s, 11s, 23s}));
    for (const std::string& name : cluster.running())
      samples[name].push_back(footprint_of(cluster, name));
    const std::string victim =
        random.pick(read_steady_clock() < start + 4min ? cluster.running() : std::vector<std::string>{"b", "c"});
    cluster.stop(victim, SIGKILL);
    std::this_thread::sleep_for(random.pick(std::vector{0ms, 300ms, 2000ms, 12'000ms}));
    cluster.start(victim);
    cluster.wait_ready();
  }
  threads.clear();
  load.make_round();
  const auto [rewards, rewarded] = load.count_rewards();
  fmt::print("{} kills, {} events, {} conversations; {} wrong counts; {} rewards for {} of {} users\n", kills,
             load.rounds * soak_users, conversations, load.wrong, rewards, rewarded, soak_users);
  bool is_well = load.wrong == 0 && rewards == soak_users && rewarded == soak_users;
  for (const auto& [name, own] : samples)
    is_well = levels_off("node " + name, name != "a", own) && is_well;
  return is_well;
}

} // namespace troupe::bench
