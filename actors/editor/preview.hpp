#pragma once

#include "actors/gateway/intake.hpp"

namespace troupe {

void preview_definition(front& node, gateway_state& shared, const command_request& request, reply& done);

} // namespace troupe
