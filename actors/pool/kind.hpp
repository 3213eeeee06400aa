#pragma once

#include "actors/entity.hpp"

namespace troupe {

kind pool_kind();

} // namespace troupe
