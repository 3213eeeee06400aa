#pragma once

#include "runtime/cli/host_server.hpp"
#include "runtime/cli/subcommands.hpp"

namespace troupe {

/// Both make handlers that share one new `reservation_host`.
std::function<host_handler()> simulate_host(std::string password, int per_second);
std::function<host_handler()> simulate_eterm_host(const host_options& options);

} // namespace troupe
