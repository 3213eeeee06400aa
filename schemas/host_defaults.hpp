#pragma once

#include "schemas/field.hpp"

namespace troupe {

/// What a driver brings to a host's definition.
struct driver_defaults {
  std::string_view name;
  std::vector<std::string_view> own_keys; ///< Those that only this driver takes.
  std::string packed;                     ///< A map of the keys that it has defaults for.
};

/// Throws a refusal if there is no such driver.
const driver_defaults& defaults_for(const field& driver);

/// A map of the defaults that all drivers share.
value common_host_defaults();

} // namespace troupe
