#pragma once

#include "runtime/client/settings.hpp"
#include "runtime/rpc/client.hpp"

namespace troupe {

/// A request whose answer nobody waits for.
constexpr std::uint64_t unheeded_id = 0;

/// One address, the connection to it if there is one, and how it has fared.
class node_link {
public:
  explicit node_link(endpoint address) : address_{std::move(address)} {}
  /// It is never dialled again.
  explicit node_link(rpc_client connected) : line_{std::move(connected)}, dial_after_{never} {}

  const std::optional<endpoint>& address() const { return address_; }
  bool is_connected() const { return line_.has_value(); }
  /// Requires that it is connected.
  rpc_client& line() { return *line_; }
  /// Why it was last lost, or could not be dialled.
  const error& problem() const { return problem_; }

  /// Connects and authenticates, unless that has only just failed. Returns whether it did.
  bool dial(const client_settings& settings, bool is_alone);
  void drop(error reason);

  /// While it is avoided, other nodes are tried first.
  bool is_avoided(instant now) const { return now < avoid_until_; }
  void avoid(duration length = 1s);

  bool is_idle() const { return open_ == 0; }
  /// Throws a refusal if the request is too large.
  void queue(std::uint64_t id, std::string_view method, std::string_view fields);
  void note_answer() { --open_; }
  void note_heard();

  /// When `check_pulse` is next due.
  instant next_check() const { return is_idle() || !address_ ? never : check_at_; }
  /// Tells a node that takes its time from one that hangs or is cut off. Throws a refusal for the second.
  void check_pulse(const client_settings& settings, bool is_alone);

private:
  rpc_client reach(const client_settings& settings, bool is_alone);

  std::optional<endpoint> address_;
  std::optional<rpc_client> line_;
  error problem_{error_code::unavailable, "no node has been dialled"};
  std::size_t open_ = 0;
  instant avoid_until_;
  instant dial_after_;
  instant heard_at_;
  instant check_at_;
  bool is_pinged_ = false;
};

} // namespace troupe
