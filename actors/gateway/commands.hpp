#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// `event.put`, and the `pipeline.*` commands.
/// The commands that take events in, and the entities that count them.
kind gateway_kind();

} // namespace troupe
