#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// Named numbers, with `counter.add` and `counter.get`. This folder is the model for a new kind of entity.
kind counter_kind();

} // namespace troupe
