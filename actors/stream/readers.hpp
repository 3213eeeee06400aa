#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// Throws `denied` if the group is not for a service to use.
std::string checked_group(std::string group, const service_definition& reader);

/// `stream.read` and `stream.tail`.
void read_items(front& node, const command_request& request, reply& done);
void subscribe(front& node, const command_request& request, reply& done);

} // namespace troupe
