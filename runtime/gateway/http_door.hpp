#pragma once

#include "runtime/cluster/node.hpp"

namespace troupe {

class http_server;

/// A node's HTTP server: records, commands, metrics and the console.
class http_door {
public:
  /// The arguments must outlive it. Throws a refusal.
  http_door(node& home, const node_settings& self);
  http_door(const http_door&) = delete;
  http_door& operator=(const http_door&) = delete;
  ~http_door();

private:
  std::unique_ptr<http_server> server_;
  std::thread thread_;
};

} // namespace troupe
