#pragma once

#include "runtime/cluster/running_member.hpp"

namespace troupe {

/// Answers `cluster.status`. `figures` holds what each node that answered said of itself, by name.
std::string pack_status(running_member& member, const cluster_file& settings, const node_settings& self,
                        const warnings& problems, const std::map<std::string, std::string>& figures);

} // namespace troupe
