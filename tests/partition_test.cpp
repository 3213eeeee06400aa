// Skipped unless asked for: `./dev partitions` runs these in a network namespace of their own.

#include "tests/cluster_checker.hpp"

namespace troupe::testing {
namespace {

std::string state_of(const test_cluster& cluster, const std::string& via, const std::string& name) {
  return cluster.get(via, "cluster.status", "{}", fmt::format("nodes.{}.state", name.front() - 'a'));
}

std::vector<std::string> others_than(const test_cluster& cluster, const std::string& name) {
  std::vector<std::string> others = cluster.running();
  std::erase(others, name);
  return others;
}

TEST_SUITE("partitions" * doctest::skip()) {
  TEST_CASE("a node that is cut off, both ways or one, is replaced, refuses everything, and comes back") {
    test_cluster cluster{3};
    const std::string leader = cluster.get("a", "cluster.status", "{}", "leader");
    for (const bool both_ways : {true, false}) {
      const std::string victim = both_ways ? leader : "c";
      const std::vector<std::string> rest = others_than(cluster, victim);
      const std::string user = cluster.user_of(victim);
      const std::string put = fmt::format("{{events: [{{user: {}, action: refused}}]}}", user);
      {
        const partition cut{cluster, {{victim, rest[0]}, {victim, rest[1]}}, both_ways};
        wait_until("the eviction", [&] { return state_of(cluster, rest[0], victim) == "down"; });
        CHECK(cluster.get(victim, "profile.get", fmt::format("{{user: {}}}", user), "known") == "unavailable");
        CHECK(cluster.get(victim, "event.put", put, "accepted") == "unavailable");
        CHECK(cluster.get(victim, "cluster.drain", fmt::format("{{node: {}}}", rest[0]), "") == "unavailable");
        CHECK(cluster.get(rest[1], "profile.get", fmt::format("{{user: {}}}", user), "known") == "false");
      }
      cluster.wait_ready();
      CHECK(state_of(cluster, victim, rest[0]) == "up");
      CHECK(cluster.get(victim, "profile.get", fmt::format("{{user: {}}}", user), "known") == "false");
    }
  }

  TEST_CASE("nothing is lost while a node is cut off under load") {
    test_cluster cluster{3};
    cluster_checker checker{cluster, {"b", "c"}};
    for (const bool both_ways : {true, false}) {
      {
        const partition cut{cluster, {{"b", "a"}, {"c", "a"}}, both_ways};
        wait_until("the eviction", [&] { return state_of(cluster, "b", "a") == "down"; });
        checker.wait_for_progress();
      }
      cluster.wait_ready();
    }
    checker.finish();
  }

  TEST_CASE("a cut between just two of three nodes evicts neither, and the third serves everything") {
    test_cluster cluster{3};
    const std::string leader = cluster.get("a", "cluster.status", "{}", "leader");
    const std::vector<std::string> rest = others_than(cluster, leader);
    cluster_checker checker{cluster, {rest[1]}};
    const std::string moves = cluster.get(leader, "cluster.status", "{}", "moves");
    {
      const partition cut{cluster, {{leader, rest[0]}}};
      wait_until("both to drop the other", [&] {
        return cluster.get(rest[1], "cluster.locate", fmt::format("{{user: {}}}", cluster.user_of(rest[0])),
                           "copies.2") == "null";
      });
      checker.wait_for_progress();
      CHECK(cluster.get(rest[1], "cluster.status", "{}", "moves") == moves);
    }
    cluster.wait_ready();
    checker.finish();
  }
}

} // namespace
} // namespace troupe::testing
