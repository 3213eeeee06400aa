#include "bench/contender.hpp"
#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "runtime/cli/child_process.hpp"
#include "tests/support/dice.hpp"

#include <map>

namespace troupe::bench {
namespace {

constexpr std::size_t batch_events = 500;
constexpr std::size_t batch_reads = 50;
constexpr std::size_t bursts_open = 8;
constexpr std::size_t lone_requests = 2000;
constexpr double least_ratio = 2;

struct workload {
  workload(std::size_t event_count, std::size_t user_count) {
    testing::dice random{std::random_device{}()};
    // The product of two draws: a few users and shops get far more than their share.
    const auto skewed = [&](std::size_t below) {
      return static_cast<std::uint32_t>(random.between(0, random.between(0, static_cast<std::int64_t>(below) - 1)));
    };
    const duration month = 24h * 30;
    for (std::size_t id = 0; id < event_count + lone_requests; ++id)
      events.push_back(
          {id, skewed(user_count), skewed(50'000),
           now - month + month * static_cast<std::int64_t>(id) / static_cast<std::int64_t>(event_count + lone_requests),
           random.one_in(10) ? static_cast<int>(random.between(1, 500)) : 0});
    for (std::size_t left = std::min<std::size_t>(event_count, 300'000); left > 0; --left)
      readers.push_back(random.pick(events).user);
  }

  moment now = read_clocks().wall;
  std::vector<shop_event> events;
  std::vector<std::uint32_t> readers;
};

template <class Item, class Encoder>
std::vector<burst> in_bursts(std::span<const Item> items, std::size_t size, Encoder encode) {
  std::vector<burst> bursts;
  for (std::size_t first = 0; first < items.size(); first += size)
    bursts.push_back(encode(items.subspan(first, std::min(size, items.size() - first))));
  return bursts;
}

double seconds_for(contender& server, const std::vector<burst>& bursts, std::size_t open) {
  return seconds_of([&] {
    for (std::size_t index = 0; index < bursts.size() + open - 1; ++index) {
      if (index < bursts.size())
        server.send(bursts[index]);
      if (index + 1 >= open)
        server.await(bursts[index + 1 - open]);
    }
  });
}

using scores = std::map<std::string, std::vector<double>>;

std::vector<figures> race(contender& server, const workload& load, scores& out) {
  const auto write = [&](std::span<const shop_event> events) { return server.writes(events); };
  const auto read = [&](std::span<const std::uint32_t> users) { return server.reads(users, load.now); };
  const auto score = [&](const std::string& name, auto items, std::size_t size, auto encode) {
    const double seconds = seconds_for(server, in_bursts(items, size, encode), size == 1 ? 1 : bursts_open);
    out[name].push_back(static_cast<double>(items.size()) / seconds);
  };
  const std::span events{load.events};
  const std::span readers{load.readers};
  score("events/s, batched", events.first(events.size() - lone_requests), batch_events, write);
  score("reads/s, pipelined", readers, batch_reads, read);
  score("events/s, one at a time", events.last(lone_requests), 1, write);
  score("reads/s, one at a time", readers.first(lone_requests), 1, read);
  out["MiB of memory"].push_back(memory_mib(server.process_id()));
  std::vector<figures> answers;
  for (const std::uint32_t user : readers.first(lone_requests))
    answers.push_back(server.read(user, load.now));
  return answers;
}

} // namespace

bool compare_profiles(std::size_t events, std::size_t users, int rounds, std::size_t nodes) {
  fmt::print("profiles: {} events of up to {} users on {} nodes, median of {}\n", events, users, nodes, rounds);
  scores ours;
  scores theirs;
  for (int round = 0; round < rounds; ++round) {
    const workload load{events, users};
    const std::vector<figures> expected = race(*start_redis(nodes), load, theirs);
    if (race(*start_troupe(nodes), load, ours) != expected)
      throw std::runtime_error{"troupe and Redis gave different features"};
  }
  bool met = true;
  for (const auto& [name, each] : ours)
    fmt::print("  {:24} troupe {:9.0f}   Redis {:9.0f}\n", name, median_of(each), median_of(theirs[name]));
  for (const char* name : {"events/s, batched", "reads/s, pipelined"})
    met =
        meets(fmt::format("{}, over Redis", name), median_of(ours[name]) / median_of(theirs[name]), least_ratio) && met;
  return met;
}

} // namespace troupe::bench
