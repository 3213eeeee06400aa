#pragma once

#include "schemas/definitions.hpp"

namespace troupe {

/// A packed map of the attrs that the definitions mention, each as `any`, `number` or `list`. It tells a
/// reader of delimited text how to spell and type its columns.
std::string attr_uses_of(const definitions& defs, const pipeline_definition& pipeline);

} // namespace troupe
