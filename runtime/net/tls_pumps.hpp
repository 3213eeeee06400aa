#pragma once

#include "runtime/net/blocking_socket.hpp"

#include <atomic>
#include <list>
#include <mutex>
#include <thread>

namespace troupe {

/// Lets code that wants a plain socket, as CAF does, use one with TLS. Safe from any thread.
class tls_pumps {
public:
  /// The socket itself, or else one end of a pair whose other end a thread joins to it, until either closes.
  /// Throws a refusal.
  descriptor make_plain(blocking_socket socket);

private:
  struct pump {
    std::atomic<bool> has_ended = false;
    std::jthread thread;
  };

  std::mutex mutex_;
  std::list<pump> pumps_;
};

} // namespace troupe
