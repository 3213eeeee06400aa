#pragma once

#include "runtime/cluster/node.hpp"

namespace httplib {
class Server;
}

namespace troupe {

/// A node's HTTP server: records, commands, metrics and the console.
class http_door {
public:
  /// The arguments must outlive it. Throws a refusal.
  http_door(node& home, const node_settings& self);
  http_door(const http_door&) = delete;
  http_door& operator=(const http_door&) = delete;
  ~http_door();

private:
  std::unique_ptr<httplib::Server> server_;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

} // namespace troupe
