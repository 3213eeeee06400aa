#pragma once

#include "actors/gateway/intake.hpp"

namespace troupe {

/// Carries out `pipeline.replay`, for the dead letters that are there when it starts.
void replay(front& node, gateway_state& shared, const std::string& pipeline, reply done);

} // namespace troupe
