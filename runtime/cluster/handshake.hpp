#pragma once

#include "runtime/net/blocking_socket.hpp"

#include <absl/functional/function_ref.h>

namespace troupe {

/// What a node says of itself when it connects to another.
struct introduction {
  enum class purpose : std::uint8_t {
    knock,   ///< Asks to be dialled.
    control, ///< Starts a session, and carries raft and heartbeats.
    data,    ///< The session's second connection, for CAF.
  };

  std::string cluster_name;
  std::uint64_t cluster_id = 0; ///< 0 if it is in none yet.
  std::string name = {};
  std::string peer_address = {};
  std::string wanted_name = {};
  purpose why = purpose::knock;
  std::uint64_t session = 0;
};

/// The other node proved the secret, and will not have this one, or else did not prove it.
class unwelcome : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Each end proves the secret to the other, without reading a byte beyond the handshake. Both
/// throw `unwelcome`, or a refusal if the connection fails.
void introduce(blocking_socket& socket, std::string_view secret, const introduction& self);
/// `objection` says why the other node is refused, or gives nothing.
introduction receive_introduction(blocking_socket& socket, std::string_view secret,
                                  absl::FunctionRef<std::string(const introduction&)> objection);

} // namespace troupe
