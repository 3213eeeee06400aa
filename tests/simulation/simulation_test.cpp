#include "tests/simulation/faults.hpp"
#include "tests/simulation/simulated_shards.hpp"
#include "tests/simulation/workload.hpp"

#include <doctest/doctest.h>

namespace troupe::simulation {
namespace {

struct totals {
  bool operator==(const totals&) const = default;

  std::size_t writes = 0;
  std::uint64_t moves = 0;
};

std::string describe_voters(const universe& all) {
  std::string text;
  for (const machine& each : all.machines)
    if (each.running)
      text += fmt::format(" {} counts on {} voters, {} a lease;", each.name, each.running->agreement().voters().size(),
                          each.running->has_lease() ? "with" : "without");
  return text;
}

void check_copies_agree(const universe& all) {
  std::map<shard_id, entity_table> agreed;
  for (const machine& each : all.machines) {
    for (std::size_t index = 0; each.running && index < shards; ++index) {
      const shard_id shard = shard_at(index);
      if (!has((*each.running->published())[shard].copies, each.running->agreement().self().id))
        continue;
      entity_table held = each.running->shards().entities();
      std::erase_if(
          held, [&](const auto& entry) { return entry.first.kind != list_kind || shard_of(entry.first.key) != shard; });
      if (agreed.try_emplace(shard, held).first->second != held)
        throw violation{"two in-sync copies differ"};
    }
  }
}

/// Never freed if it fails, since a violation can leave callbacks half run.
struct trial {
  explicit trial(std::uint64_t seed) : all{seed} {}

  totals run() {
    all.founders = all.random.pick<std::size_t>({3, 3, 3, 4, 5});
    all.copies = all.random.pick<std::size_t>({2, 3, 3});
    for (std::size_t index = 0; index < all.founders; ++index)
      harm.add_machine();
    clients.start();
    all.run_until(all.now + all.up_to(1s));
    harm.start();
    all.run_until(all.now + 8s);
    clients.stop();
    harm.heal();
    for (const instant deadline = all.now + 40s; !harm.is_at_rest(); all.run_until(all.now + 200ms))
      if (all.now > deadline)
        throw violation{"the cluster did not come to rest:" + describe_voters(all)};
    clients.check_everything();
    check_copies_agree(all);
    totals made{clients.acknowledged()};
    for (machine& each : all.machines) {
      made.moves = each.running ? each.running->published()->moves : made.moves;
      process::crash(all, each);
    }
    all.run_until(all.now);
    return made;
  }

  airline host;
  universe all;
  workload clients{all, host};
  faults harm{all, host};
};

totals run_seed(std::uint64_t seed) {
  auto running = std::make_unique<trial>(seed);
  try {
    const totals made = running->run();
    running->all.clear();
    return made;
  } catch (const std::exception& problem) {
    const duration when = std::chrono::floor<duration>(running.release()->all.now - instant{1h});
    throw violation{fmt::format("seed {}, at {} ms: {}", seed, when.count(), problem.what())};
  }
}

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* given = std::getenv(name);
  return given == nullptr ? otherwise : std::stoull(given);
}

TEST_SUITE("simulation") {
  TEST_CASE("under random faults a cluster loses nothing, answers nothing stale, and keeps its terminal's promises") {
    const std::uint64_t first = setting("FIRST_SEED", 0);
    const std::uint64_t seeds = setting("SEEDS", 300);
    totals sum;
    for (std::uint64_t seed = first; seed < first + seeds; ++seed) {
      const totals made = run_seed(seed);
      sum = {sum.writes + made.writes, sum.moves + made.moves};
    }
    MESSAGE(fmt::format("{} seeds from {}: {} writes acknowledged, {} moves", seeds, first, sum.writes, sum.moves));
    CHECK(sum.writes > 10 * seeds);
  }

  TEST_CASE("a seed always runs the same way") { CHECK(run_seed(7) == run_seed(7)); }
}

} // namespace
} // namespace troupe::simulation
