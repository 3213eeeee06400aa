#include "runtime/client/shard_map.hpp"

#include <algorithm>

namespace troupe {
namespace {

std::optional<endpoint> address_of(value node) {
  try {
    return endpoint::parse(node["client"].text());
  } catch (const refusal&) {
    return std::nullopt;
  }
}

/// Whether it means whichever machine dials it.
bool is_local(const endpoint& address) {
  return address.is_loopback() || address.host == "0.0.0.0" || address.host == "::";
}

/// From another machine or through a tunnel, a node's local address could lead to another cluster.
bool is_on_this_machine(value nodes, std::span<const endpoint> given) {
  for (const value node : nodes.items())
    if (const auto address = address_of(node);
        address && is_local(*address) &&
        std::ranges::any_of(given, [&](const endpoint& each) { return is_local(each) && each.port == address->port; }))
      return true;
  return false;
}

} // namespace

shard_map shard_map::read(value answered, std::span<const endpoint> given) {
  shard_map made;
  const value listed = answered["nodes"];
  // A lone node is the one that has answered, by whatever address.
  if (listed.size() < 2 || answered["owners"].size() > shard_count)
    return made;
  const bool trusts_local = is_on_this_machine(listed, given);
  std::vector<std::optional<std::size_t>> places;
  for (const value node : listed.items()) {
    const auto address = address_of(node);
    const bool is_usable = address && (trusts_local || !is_local(*address));
    places.push_back(is_usable ? std::optional{made.nodes.size()} : std::nullopt);
    if (is_usable)
      made.nodes.push_back(*address);
  }
  std::size_t shard = 0;
  for (const value owner : answered["owners"].items())
    made.owners.at(shard++) =
        owner.is_integer() && owner.natural() < places.size() ? places[owner.natural()] : std::nullopt;
  return made;
}

} // namespace troupe
