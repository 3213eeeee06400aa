#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// `batch.put`.
void put_batch(front& node, const command_request& request, reply& done);

} // namespace troupe
