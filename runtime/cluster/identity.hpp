#pragma once

#include "schemas/cluster_state.hpp"

namespace troupe {

/// Who a data folder is. Every message between nodes' controls starts with it.
struct identity {
  static identity read(value packed) {
    return {enum_of<node_id>(packed.item(0)),
            packed.item(1).natural(),
            packed.item(2).natural(),
            {packed.item(3).natural(), packed.item(4).natural()},
            packed.item(5).boolean()};
  }
  std::string packed() const { return pack_list(id, cluster, generation, boot.count, boot.nonce, is_recorded); }

  node_id id{};
  std::uint64_t cluster = 0;    ///< 0 until it has founded or joined one.
  std::uint64_t generation = 0; ///< Rises when the cluster is recovered from a minority.
  boot_mark boot = {};
  bool is_recorded = true; ///< Whether the cluster is known to have recorded `boot`.
};

} // namespace troupe
