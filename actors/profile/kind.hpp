#pragma once

#include "actors/entity.hpp"

namespace troupe {

kind profile_kind();

} // namespace troupe
