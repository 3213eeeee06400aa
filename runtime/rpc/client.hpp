#pragma once

#include "runtime/net/blocking_socket.hpp"
#include "schemas/framer.hpp"

namespace troupe {

/// A MessagePack-RPC client for one thread. A broken connection throws a refusal.
class rpc_client {
public:
  struct response {
    std::uint64_t id;
    answer outcome;
    std::string method = {}; ///< Set for a notification, whose fields are the outcome.
  };

  static constexpr duration longest_wait = 25h;

  /// `timeout` bounds each silence of the node.
  explicit rpc_client(const endpoint& node, duration timeout = longest_wait) : socket_{node}, timeout_{timeout} {}
  explicit rpc_client(blocking_socket connected) : socket_{std::move(connected)}, timeout_{longest_wait} {}

  void set_timeout(duration timeout) { timeout_ = timeout; }

  /// `fields` is a packed map, or empty. Returns the request's id.
  std::uint64_t send(std::string_view method, std::string_view fields = {});
  /// Puts off sending, so that several requests leave together at the next `receive` that must wait.
  std::uint64_t queue(std::string_view method, std::string_view fields = {});
  response receive();
  /// Requires that no other request is open.
  answer ask(std::string_view method, std::string_view fields = {});
  /// As `ask`, but throws the error.
  std::string call(std::string_view method, std::string_view fields = {});

  /// These are for a caller that waits on several connections, and numbers its requests itself. None waits.
  void queue_as(std::uint64_t id, std::string_view method, std::string_view fields);
  bool has_queued() const { return !queued_.empty() || socket_.has_unsent(); }
  void send_some() { socket_.send_some(queued_); }
  void receive_some();
  /// The next message, if the whole of it has been received.
  std::optional<response> take();

  blocking_socket& socket() { return socket_; }

private:
  blocking_socket socket_;
  duration timeout_;
  framer framer_{gib};
  std::string queued_;
  std::string input_;
  std::size_t input_start_ = 0;
  std::uint64_t last_id_ = 0;
};

} // namespace troupe
