#pragma once

#include "actors/gateway/gateway_state.hpp"

namespace troupe {

/// The commands that take events in, and the entities that count them.
kind gateway_kind(const std::shared_ptr<gateway_state>& shared);

} // namespace troupe
