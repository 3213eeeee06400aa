#pragma once

#include "actors/gateway/intake.hpp"

namespace troupe {

/// One step of `pipeline.backfill`. How far it has got is kept in a note, so any node can take the next.
void backfill(front& node, gateway_state& shared, const command_request& request, reply& done);

} // namespace troupe
