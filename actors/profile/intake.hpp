#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// Carries out `event.put`: checks and transforms each event, fills in its id and time, and
/// journals the good ones as one batch.
void put_events(front& node, const field& request, reply& done);

} // namespace troupe
