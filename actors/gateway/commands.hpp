#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// `event.put`, and the `pipeline.*` commands.
command_handlers gateway_commands();

} // namespace troupe
