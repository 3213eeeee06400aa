#pragma once

#include "runtime/client/cluster_client.hpp"

namespace troupe::bench {

/// It has connected and has the map, before any clock starts.
inline cluster_client client_of(const endpoint& node) {
  cluster_client made{{.addresses = {node}}};
  made.learn_map();
  return made;
}

} // namespace troupe::bench
