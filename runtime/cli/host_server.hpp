#pragma once

#include "runtime/net/network.hpp"

namespace troupe {

/// Serves one connection's commands. It is destroyed when the connection ends.
using host_handler = std::function<void(std::string_view command, stream& connection)>;

enum class host_protocol : std::uint8_t { line, eterm };

/// Listens for terminals, on a thread of its own.
class host_server {
public:
  /// Throws a refusal.
  host_server(const endpoint& where, std::function<host_handler()> make, host_protocol protocol = host_protocol::line);

  const endpoint& address() const { return address_; }

private:
  network network_{1};
  endpoint address_;
};

/// An eTerm login reaches its handler as this, the account, a space and the password.
constexpr std::string_view eterm_login = "\1LOGIN ";

/// What an eTerm host sends. A login is accepted if there is no `refusal`.
std::string eterm_login_reply(std::string_view refusal = {});
std::string eterm_reply(std::string_view screen);

} // namespace troupe
