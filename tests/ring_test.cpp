#include "schemas/ring.hpp"
#include "tests/check.hpp"

namespace troupe::testing {
namespace {

std::vector<cluster_member> members(std::size_t count, std::size_t zones = 0) {
  std::vector<cluster_member> made;
  for (std::size_t index = 0; index < count; ++index)
    made.push_back({{fmt::format("node{}", index), {}, {}, zones == 0 ? "" : fmt::format("zone{}", index % zones)},
                    node_id{index + 1}});
  return made;
}

std::ptrdiff_t owned_by(const ring_order& ring, node_id id) {
  return std::ranges::count_if(ring, [&](const node_list& order) { return order.front() == id; });
}

TEST_CASE("one to sixteen nodes give one map in any order, and a new node takes shards only for itself") {
  ring_order smaller;
  for (std::size_t count = 1; count <= 16; ++count) {
    CAPTURE(count);
    std::vector<cluster_member> nodes = members(count);
    const ring_order ring = draw_ring(nodes, shard_count);
    dice{count}.shuffle(nodes);
    REQUIRE(draw_ring(nodes, shard_count) == ring);
    for (std::size_t shard = 0; shard < shard_count; ++shard) {
      node_list order = ring[shard];
      REQUIRE(std::set(order.begin(), order.end()).size() == count);
      order.erase(std::find(order.begin(), order.end(), node_id{count}));
      REQUIRE((smaller.empty() || order == smaller[shard]));
    }
    for (const cluster_member& each : nodes)
      CHECK(owned_by(ring, each.id) < static_cast<std::ptrdiff_t>(shard_count / count * 3 / 2));
    smaller = ring;
  }
}

TEST_CASE("copies go to different zones, and weight gives a node more") {
  std::vector<cluster_member> nodes = members(7, 3);
  nodes[0].weight = 3;
  const ring_order ring = draw_ring(nodes, shard_count);
  for (const node_list& order : ring) {
    const auto zone_of = [&](std::size_t rank) { return nodes[static_cast<std::size_t>(order[rank]) - 1].zone; };
    REQUIRE(std::set{zone_of(0), zone_of(1), zone_of(2)}.size() == 3);
  }
  CHECK(owned_by(ring, node_id{1}) > 2 * owned_by(ring, node_id{2}));
}

TEST_CASE("troupe check refuses a cluster that cannot work, and warns of one that cannot fail over") {
  const scratch_folder folder;
  const auto check = [&](std::initializer_list<std::string_view> nodes) {
    std::string text = "nodes:\n";
    int port = 7400;
    for (const std::string_view each : nodes)
      text += fmt::format("  - {{client: '127.0.0.1:{0}', data: d{0}, {1}}}\n", ++port, each);
    write_file(folder.path() / "file.yaml", text);
    return run_troupe({"check", folder.path() / "file.yaml"}).errors;
  };
  CHECK_CONTAINS(check({"name: a, peer: 'localhost:1'", "name: b, peer: 'localhost:2'"}), "two nodes cannot fail over");
  CHECK_CONTAINS(check({"name: a, peer: 'localhost:1', zone: x", "name: b, peer: 'localhost:2', zone: x",
                        "name: c, peer: 'localhost:3', zone: y"}),
                 R"(zone "x" holds 2 of the 3 nodes)");
  CHECK_CONTAINS(check({"name: a, peer: 'localhost:1'", "name: a, peer: 'localhost:2'"}),
                 "line 3: nodes[1].name: is the same");
  CHECK_CONTAINS(check({"name: a", "name: b"}), "peer: is required");
  CHECK_CONTAINS(check({"name: a, peer: 'one.example:1'"}), "cluster.secret is required");
}

} // namespace
} // namespace troupe::testing
