#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// Carries out `pipeline.get`.
void describe_pipeline(front& node, const field& request, reply& done);

} // namespace troupe
