// Real processes, with faults at awkward moments.
#include "runtime/store/database.hpp"
#include "tests/cluster_checker.hpp"

namespace troupe::testing {
namespace {

std::vector<std::string> all_but(const test_cluster& cluster, const std::string& name) {
  std::vector<std::string> rest = cluster.running();
  std::erase(rest, name);
  return rest;
}

/// Holds up every write to a node's files while `then` runs, by taking LMDB's own lock on each.
void with_frozen_disk(const std::filesystem::path& folder, std::vector<std::string> files,
                      const std::function<void()>& then) {
  if (files.empty())
    return then();
  database held{folder / files.back()};
  files.pop_back();
  held.write([&](database::changes&) { with_frozen_disk(folder, files, then); });
}

TEST_CASE("when the raft leader freezes, or only its disk does, no other node is evicted") {
  test_cluster cluster{3};
  for (const bool only_disk : {false, true}) {
    const std::string leader = cluster.get("a", "cluster.status", "{}", "leader");
    const std::vector<std::string> rest = all_but(cluster, leader);
    const std::string user = cluster.user_of(leader);
    const std::size_t logged = cluster[rest[0]].errors().size();
    const auto wait_for_takeover = [&] {
      wait_until("a write to its shard", [&] {
        return cluster.get(rest[0], "event.put", fmt::format("{{events: [{{user: {}, action: a}}]}}", user),
                           "rejected") == "[]";
      });
      CHECK(cluster.get(rest[0], "cluster.locate", fmt::format("{{user: {}}}", user), "owner") != leader);
    };
    if (only_disk) {
      with_frozen_disk(cluster.data(leader), {"catalog.mdb", "journal.mdb", "snapshots.mdb"}, wait_for_takeover);
    } else {
      cluster[leader].signal(SIGSTOP);
      wait_for_takeover();
      cluster[leader].signal(SIGCONT);
    }
    cluster.wait_ready();
    for (const std::string& healthy : rest)
      CHECK_FALSE(contains(cluster[rest[0]].errors().substr(logged), fmt::format("\"{}\" is down", healthy)));
  }
  cluster_checker{cluster, cluster.running()}.finish();
}

/// Four nodes, of which d is drained and filled in turn.
struct moving_cluster {
  /// Returns once the move has begun or, at later steps, once a copy or a shard has changed its node.
  void move_until(int step) {
    const std::string path = step == 1 ? "nodes.3.copies" : "nodes.3.shards";
    const std::string before = nodes.get("b", "cluster.status", "{}", path);
    is_drained = !is_drained;
    wait_until("the drain to be taken", [&] {
      return nodes.get("b", "cluster.drain", fmt::format("{{node: d, undo: {}}}", !is_drained), "") == "null";
    });
    wait_until("the move's step", [&] { return step == 0 || nodes.get("b", "cluster.status", "{}", path) != before; });
  }

  test_cluster nodes{4};
  cluster_checker checker{nodes, {"b", "c"}};
  bool is_drained = false;
};

TEST_CASE_FIXTURE(moving_cluster, "the source, the target and the raft leader may be killed at each step of a move") {
  // Since d is filled and drained in turn, it and a are each a source and a target.
  for (int step = 0; step < 3; ++step)
    for (std::string victim : {"d", "a", "leader"}) {
      victim = victim == "leader" ? nodes.get("b", "cluster.status", "{}", "leader") : victim;
      move_until(step);
      nodes.stop(victim, SIGKILL);
      checker.wait_for_progress();
      nodes.start(victim);
      nodes.wait_ready();
    }
  checker.finish();
}

TEST_CASE_FIXTURE(moving_cluster, "a source that is paused while its shards move away and back harms nothing") {
  move_until(0);
  nodes["d"].signal(SIGSTOP);
  wait_until("its eviction", [&] { return nodes.get("b", "cluster.status", "{}", "nodes.3.state") == "down"; });
  checker.wait_for_progress();
  move_until(0);
  nodes["d"].signal(SIGCONT);
  nodes.wait_ready();
  CHECK(nodes.get("b", "cluster.status", "{}", "nodes.3.shards") != "0");
  checker.finish();
}

TEST_CASE("an owner that returns after two failovers drops the tail that nobody acknowledged") {
  test_cluster cluster{3};
  const std::string user = cluster.user_of("a");
  const auto event = [&](std::string_view id) {
    return fmt::format("{{events: [{{id: {}, user: {}, action: a}}]}}", id, user);
  };
  const auto put = [&](const std::string& via, std::string_view id) {
    wait_until("a write", [&] { return cluster.get(via, "event.put", event(id), "rejected") == "[]"; });
  };
  put("a", "first");
  with_frozen_disk(cluster.data("b"), {"journal.mdb"}, [&] {
    with_frozen_disk(cluster.data("c"), {"journal.mdb"}, [&] {
      rpc_client writer = cluster.connect("a");
      writer.send("event.put", from_yaml(event("unheard")));
      wait_until("a to store it", [&] { return contains(read_file(cluster.data("a") / "journal.mdb"), "unheard"); });
      for (const std::string& name : cluster.running())
        cluster.stop(name, SIGKILL);
    });
  });
  cluster.start("b");
  cluster.start("c");
  put("b", "second");
  const std::string successor = cluster.get("b", "cluster.locate", fmt::format("{{user: {}}}", user), "owner");
  cluster.stop(successor, SIGKILL);
  cluster.start("a");
  put("a", "third");
  cluster.start(successor);
  cluster.wait_ready();
  CHECK(cluster.get("a", "profile.get", fmt::format("{{user: {}}}", user), "features.n") == "3");
  CHECK_FALSE(contains(cluster.get("a", "profile.events", fmt::format("{{user: {}}}", user), ""), "unheard"));
}

TEST_CASE("a node whose snapshots have flipped bytes is filled again from the others") {
  test_cluster cluster{3};
  const std::string user = cluster.user_of("a");
  cluster.get("a", "event.put", fmt::format("{{events: [{{user: {}, action: a, target: landmark}}]}}", user), "");
  cluster_checker checker{cluster, {"b", "c"}};
  CHECK(cluster.stop("a", SIGTERM) == 0);
  const std::filesystem::path file = cluster.data("a") / "snapshots.mdb";
  std::string bytes = read_file(file);
  REQUIRE(contains(bytes, "landmark"));
  for (std::size_t at = 0; (at = bytes.find("landmark")) != std::string::npos;)
    bytes[at] = 'L';
  write_file(file, bytes);
  cluster.start("a");
  const auto target = [&] {
    return cluster.get("b", "profile.events", fmt::format("{{user: {}}}", user), "events.0.target");
  };
  wait_until("the repair", [&] {
    const std::string found = target();
    REQUIRE((found == "landmark" || found == "unavailable"));
    return contains(cluster["a"].errors(), "being filled again");
  });
  cluster.wait_ready();
  CHECK(target() == "landmark");
  checker.finish();
}

} // namespace
} // namespace troupe::testing
