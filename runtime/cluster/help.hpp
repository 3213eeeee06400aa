#pragma once

#include "schemas/field.hpp"

namespace troupe {

/// Answers `help`.
std::string describe_commands(const field& request);

} // namespace troupe
