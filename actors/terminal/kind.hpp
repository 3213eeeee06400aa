#pragma once

#include "actors/entity.hpp"

namespace troupe {

kind terminal_kind();

} // namespace troupe
