#pragma once

#include "schemas/cluster_file.hpp"

namespace troupe {

/// Reads `cluster.tls` and `cluster.insecure` into the nodes. Refuses an address that others could reach without
/// encryption or authentication, unless `insecure` names what is lacking.
void secure_nodes(cluster_file& made, const field& root);

} // namespace troupe
