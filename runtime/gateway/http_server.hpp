#pragma once

#include "runtime/net/blocking_socket.hpp"

#include <httplib.h>

#include <atomic>

namespace troupe {

/// cpp-httplib's server, on connections that bound what a stranger can make it read or wait for.
class http_server final : public httplib::Server {
public:
  explicit http_server(std::optional<tls_identity> tls);

  /// Returns false if it cannot have the address.
  bool listen_on(const endpoint& where);

  /// These are for a handler, about its own request. Until `allow_body`, little can be read.
  static void allow_body(std::size_t bytes, duration patience);
  /// Unless this is called for a request that has a body, its connection is closed.
  static void note_body_read();
  static bool has_caller_gone();
  /// Unless this is called, the answer is not compressed.
  static void allow_gzip();

  std::atomic<bool> is_stopping = false;

private:
  bool process_and_close_socket(socket_t accepted) override;

  std::optional<tls_identity> tls_;
};

} // namespace troupe
