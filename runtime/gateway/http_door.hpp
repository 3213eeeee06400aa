#pragma once

#include "runtime/cluster/node.hpp"

namespace httplib {
class Server;
}

namespace troupe {

/// Takes records by HTTP POST, and passes them to its node as a client would.
class http_door {
public:
  /// Throws a refusal.
  http_door(node& home, const endpoint& where);
  http_door(const http_door&) = delete;
  http_door& operator=(const http_door&) = delete;
  ~http_door();

private:
  std::unique_ptr<httplib::Server> server_;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

} // namespace troupe
