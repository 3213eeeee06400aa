#pragma once

#include "runtime/client/cluster_client.hpp"

#include <stop_token>

namespace troupe {

/// Has a table's actor hold that version of it, unless it does. `packed` is `{columns, rows}`. Throws a refusal.
void upload_table(cluster_client& client, const std::string& name, std::uint64_t digest, const std::string& packed,
                  const std::stop_token& stop = {});

} // namespace troupe
