#pragma once

#include "actors/entity.hpp"

namespace troupe {

kind terminal_kind();

/// Refuses commands that cannot be sent as they are, and a `timeout` that is out of range.
void check_commands(const field& request, const std::vector<field>& commands);

} // namespace troupe
