#pragma once

#include "runtime/net/network.hpp"

namespace troupe {

/// Serves one connection's lines. It is destroyed when the connection ends.
using line_handler = std::function<void(std::string_view line, stream& connection)>;

/// Listens for connections that send lines, on a thread of its own.
class line_server {
public:
  /// Throws a refusal.
  line_server(const endpoint& where, std::function<line_handler()> make);

  const endpoint& address() const { return address_; }

private:
  network network_{1};
  endpoint address_;
};

/// Makes handlers that share one new `reservation_host`.
std::function<line_handler()> simulate_host(std::string password, int per_second);

} // namespace troupe
