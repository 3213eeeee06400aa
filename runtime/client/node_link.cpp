#include "runtime/client/node_link.hpp"

namespace troupe {
namespace {

constexpr duration pulse = 1s;
/// With nowhere else to go, a node is given this long to come round.
constexpr duration longest_lone_silence = 1min;
/// Dialling holds up every request, so an address that swallows packets gets this small a share of the time.
constexpr int rest_per_wait = 20;

/// Whatever else may listen there would get the token, and leave the real request waiting.
void ping(rpc_client& node, bool is_secured) {
  try {
    node.call("ping");
  } catch (const refusal& problem) {
    refuse(problem.reason().code, "{}{}", problem.what(),
           is_secured ? "" : "; if it uses TLS, give its authority, as --ca or TROUPE_CA on the command line");
  }
}

} // namespace

rpc_client node_link::reach(const client_settings& settings, bool is_alone) {
  const duration patience = is_alone ? 5s : 2s;
  const instant start = read_steady_clock();
  try {
    blocking_socket socket{*address_, patience};
    if (!settings.ca.empty())
      socket.secure(tls_channel{tls_settings{address_->host, settings.ca == "system" ? "" : settings.ca}}, patience);
    rpc_client reached{std::move(socket)};
    reached.set_timeout(patience);
    ping(reached, !settings.ca.empty());
    reached.set_timeout(5s);
    return reached;
  } catch (const refusal&) {
    avoid(rest_per_wait * std::chrono::ceil<duration>(read_steady_clock() - start));
    throw;
  }
}

bool node_link::dial(const client_settings& settings, bool is_alone) {
  if (read_steady_clock() < dial_after_)
    return false;
  try {
    rpc_client reached = reach(settings, is_alone);
    if (!settings.token.empty())
      reached.call("auth", pack_map("token", settings.token));
    line_ = std::move(reached);
  } catch (const refusal& failure) {
    drop(failure.reason());
    dial_after_ = read_steady_clock() + 20ms;
  }
  return is_connected();
}

void node_link::drop(error reason) {
  line_.reset();
  open_ = 0;
  problem_ = std::move(reason);
  // For the requests that have yet to be sent.
  if (problem_.code == error_code::outcome_unknown)
    problem_.code = error_code::unavailable;
  avoid();
}

void node_link::avoid(duration length) { avoid_until_ = std::max(avoid_until_, read_steady_clock() + length); }

void node_link::queue(std::uint64_t id, std::string_view method, std::string_view fields) {
  line_->queue_as(id, method, fields);
  if (open_++ == 0)
    note_heard();
}

void node_link::note_heard() {
  heard_at_ = read_steady_clock();
  check_at_ = heard_at_ + pulse;
  is_pinged_ = false;
}

void node_link::check_pulse(const client_settings& settings, bool is_alone) {
  check_at_ = read_steady_clock() + pulse;
  if (!std::exchange(is_pinged_, true))
    return line_->queue_as(unheeded_id, "ping", {});
  // A node does not read a connection that has many requests open, so only a new one can tell.
  try {
    reach(settings, is_alone);
    note_heard();
  } catch (const refusal& failure) {
    if (!is_alone || read_steady_clock() > heard_at_ + longest_lone_silence)
      refuse(error_code::outcome_unknown, "{}", failure.what());
  }
}

} // namespace troupe
