#pragma once

#include "actors/entity.hpp"

namespace troupe {

kind table_kind();

} // namespace troupe
