#pragma once

#include "schemas/clock.hpp"

#include <absl/functional/function_ref.h>

#include <thread>

namespace troupe {

/// Holds up the thread while `condition` holds, for `patience` at most. Returns whether it still does.
inline bool wait_while(duration patience, absl::FunctionRef<bool()> condition) {
  for (const instant deadline = read_steady_clock() + patience; condition(); std::this_thread::sleep_for(2ms))
    if (read_steady_clock() >= deadline)
      return true;
  return false;
}

} // namespace troupe
