#pragma once

#include "schemas/definitions.hpp"

namespace troupe {

/// Why a service may not read a stream that exists, as `service_definition::deny` takes it.
std::optional<std::string> objection_to_reading(const definitions& defs, const std::string& stream,
                                                const service_definition& reader);

} // namespace troupe
