#pragma once

#include "schemas/endpoint.hpp"

#include <stop_token>

namespace troupe {

struct client_settings {
  std::vector<endpoint> addresses = {};
  std::string token = {};
  /// A PEM file, or `system`. Empty means no TLS.
  std::string ca = {};
  /// How long a request is tried again, from its first failure.
  duration patience = 10s;
  /// The same, while no node can be reached at all.
  duration patience_to_connect = 10s;
  /// Ends all patience.
  std::stop_token stop = {};
  /// Whether a signal makes a wait throw, and gives up all open requests.
  bool is_interruptible = false;
};

} // namespace troupe
