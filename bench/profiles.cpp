// Profiles beside Redis and its like, on the same work.

#include "bench/load.hpp"
#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "bench/troupe_contender.hpp"

namespace troupe::bench {
namespace {

struct score {
  std::string what;
  double figure;
  double least_ratio = 0; ///< To the best peer.
};
using race = std::function<std::vector<score>(contender&, shoppers&)>;

/// Runs the race on troupe and then on each peer, each from the same seed.
bool compare(std::size_t nodes, std::uint32_t users, const race& run) {
  const std::uint64_t seed = std::random_device{}();
  std::vector<std::vector<score>> scores;
  std::string heading;
  const auto enter = [&](contender& server) {
    shoppers source{seed, users};
    scores.push_back(run(server, source));
    check_answers(server, source);
    heading += fmt::format("{:>14}", server.name());
  };
  enter(*std::make_unique<troupe_contender>(nodes));
  for (const auto& program : find_peers())
    enter(*start_peer(program, nodes));
  fmt::print("{:40}{}\n", "", heading);
  bool met = true;
  for (std::size_t row = 0; row < scores[0].size(); ++row) {
    const score& ours = scores[0][row];
    double best = 0;
    fmt::print("  {:38}{:14.0f}", ours.what, ours.figure);
    for (const auto& theirs : std::span{scores}.subspan(1)) {
      fmt::print("{:14.0f}", theirs[row].figure);
      best = std::max(best, theirs[row].figure);
    }
    if (ours.least_ratio > 0)
      met = meets("ratio", ours.figure / best, ours.least_ratio) && met;
    else
      fmt::print("\n");
  }
  return met;
}

traffic spread(traffic flow, std::size_t connections, std::size_t open) {
  flow.connections = connections;
  flow.open = open;
  return flow;
}

} // namespace

bool compare_ingest(std::size_t nodes) {
  fmt::print("ingest for {} s, a million users, {} nodes\n", trial_of(1min) / 1s, nodes);
  bool is_small = true;
  const bool is_quick = compare(nodes, 1'000'000, [&](contender& server, shoppers& source) -> std::vector<score> {
    const double rate = ingest(server, source, ~std::uint64_t{0}, trial_of(1min));
    const double disk = disk_bytes(server.folder()) / static_cast<double>(source.events());
    if (nodes == 1 && server.name() == "troupe")
      is_small = stays_under("troupe's bytes an event on disk", disk, 60);
    return {{"events/s", rate, nodes == 1 ? 3.0 : 2.0},
            {"bytes an event on disk", disk},
            {"MiB of memory", memory_mib(server.process_id())}};
  });
  return is_quick && is_small;
}

bool compare_requests(std::uint64_t events, std::uint32_t users) {
  fmt::print("{} events of {} users\n", events, users);
  return compare(1, users, [&](contender& server, shoppers& source) -> std::vector<score> {
    const auto write_now = [&](line& to, std::uint64_t number, double) { to.write(number, source.next(1, 1)); };
    return {{"events/s, in batches", ingest(server, source, events), 3},
            {"reads/s, pipelined", drive(server, spread(reads_of(source), 1, 400), trial_of(12s)), 3},
            {"reads/s, 1 connection", drive(server, reads_of(source), trial_of(3s))},
            {"reads/s, 64 connections", drive(server, spread(reads_of(source), 64, 1), trial_of(6s)), 1},
            {"single events/s, 1 connection", drive(server, {write_now}, trial_of(3s))},
            {"single events/s, 64 connections", drive(server, {write_now, 64}, trial_of(6s)), 1}};
  });
}

} // namespace troupe::bench
