#pragma once

#include "actors/entity.hpp"
#include "runtime/net/network.hpp"
#include "runtime/observe/command_stats.hpp"
#include "runtime/rpc/access.hpp"
#include "schemas/commands.hpp"

namespace troupe {

/// Checks a command, and carries it out. A refusal that it throws is the answer.
using dispatcher = std::function<void(const command_spec& command, const field& request, credentials& caller,
                                      const std::weak_ptr<listener>& connection, reply& done)>;

/// Speaks MessagePack-RPC to clients. It must outlive the network's threads.
class rpc_server {
public:
  using runner = std::function<void(std::function<void()>)>;

  rpc_server(dispatcher dispatch, runner run_aside, command_stats& stats)
      : dispatch_{std::move(dispatch)}, run_aside_{std::move(run_aside)}, stats_{stats} {}

  std::shared_ptr<stream_handler> make_connection(credentials caller);
  /// A request that comes by another protocol. It is safe from any thread.
  void call(const command_spec& command, value fields, credentials& caller, reply done);
  std::size_t connections() const { return connections_; }
  /// Requests that have not been answered.
  std::size_t open_requests() const { return open_requests_; }

private:
  class connection;

  /// A request is open, and timed, until `then` has its answer.
  template <class Receiver>
  reply counted(const command_spec& command, departure gone, Receiver then);

  dispatcher dispatch_;
  runner run_aside_;
  command_stats& stats_;
  std::atomic<std::size_t> connections_ = 0;
  std::atomic<std::size_t> open_requests_ = 0;
};

} // namespace troupe
