#include "schemas/ring.hpp"

#include <cmath>

namespace troupe {
namespace {

struct point {
  /// Names break ties, so that the order in which members joined does not count.
  auto order() const { return std::tie(place, owner->name); }

  std::uint64_t place;
  const cluster_member* owner;
};

node_list spread_over_zones(std::vector<const cluster_member*> met) {
  node_list order;
  while (!met.empty()) {
    std::vector<std::string_view> zones;
    std::erase_if(met, [&](const cluster_member* each) {
      if (!each->zone.empty() && std::find(zones.begin(), zones.end(), each->zone) != zones.end())
        return false;
      zones.emplace_back(each->zone);
      order.push_back(each->id);
      return true;
    });
  }
  return order;
}

} // namespace

ring_order draw_ring(const std::vector<cluster_member>& members, std::size_t shards) {
  std::vector<point> points;
  for (const cluster_member& each : members)
    for (auto left = static_cast<std::uint64_t>(std::ceil(each.weight * 160)); left > 0; --left)
      // A coarse ring has points that collide, as a fine one also may, only too rarely to be tested.
      points.push_back({hash_of(each.name, left) >> 44U, &each});
  std::sort(points.begin(), points.end(),
            [](const point& left, const point& right) { return left.order() < right.order(); });

  ring_order orders(shards);
  for (std::size_t shard = 0; shard < shards; ++shard) {
    const std::uint64_t place = (std::uint64_t{shard} << 20U) / shards;
    auto at = std::partition_point(points.begin(), points.end(), [&](const point& each) { return each.place < place; });
    std::vector<const cluster_member*> met;
    for (; met.size() < members.size(); ++at) {
      at = at == points.end() ? points.begin() : at;
      if (std::find(met.begin(), met.end(), at->owner) == met.end())
        met.push_back(at->owner);
    }
    orders[shard] = spread_over_zones(std::move(met));
  }
  return orders;
}

} // namespace troupe
