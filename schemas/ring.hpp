#pragma once

#include "schemas/cluster_state.hpp"

namespace troupe {

/// Walks a consistent-hash ring, with 160 points for each unit of a member's weight. The first
/// member met owns the shard. Members of zones that have no copy yet come next, then the rest.
/// The points follow from the names alone, so this can never change.
ring_order draw_ring(const std::vector<cluster_member>& members, std::size_t shards);

} // namespace troupe
