#pragma once

#include "runtime/shard/stage.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>

namespace troupe {

struct stage::state {
  static caf::actor_system_config& configure(caf::actor_system_config& config, std::size_t threads);
  explicit state(std::size_t threads) : system{configure(config, threads)} {}

  caf::actor_system_config config;
  caf::actor_system system;
};

} // namespace troupe
