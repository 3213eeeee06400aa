#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// `profile.delete`.
void delete_profiles(front& node, const command_request& request, reply& done);

} // namespace troupe
