#pragma once

#include "schemas/endpoint.hpp"
#include "schemas/placement.hpp"

namespace troupe {

/// An answer of `cluster.map`, as far as it is of use to a caller that knows the cluster by the `given` addresses.
struct shard_map {
  static shard_map read(value answered, std::span<const endpoint> given);

  std::vector<endpoint> nodes;
  /// For each shard, an index into `nodes`.
  std::array<std::optional<std::size_t>, shard_count> owners;
};

} // namespace troupe
