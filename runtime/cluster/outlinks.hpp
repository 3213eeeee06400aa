#pragma once

#include "runtime/net/network.hpp"
#include "schemas/cluster_state.hpp"

#include <absl/functional/function_ref.h>

#include <filesystem>
#include <mutex>

namespace troupe {

/// Opens entities' links to the outside. One that must leave from certain nodes is relayed through
/// one of them, so its entity can stay where the ring puts it. Safe from any thread.
class outlinks {
public:
  struct surroundings {
    network& net;
    std::string self;
    std::filesystem::path folder; ///< That paths in definitions are relative to.
    std::function<std::shared_ptr<const cluster_state>()> state;
    std::function<bool(node_id)> can_reach;
    std::function<bool()> has_lease;
    /// Messages keep their order. If one may have been lost, `on_link_lost` follows at both ends.
    std::function<void(node_id, const std::string&)> send;
  };

  explicit outlinks(surroundings given) : around_{std::move(given)} {}

  /// `handler` must take all the data that it is given.
  std::shared_ptr<stream> dial(const link_target& to, std::shared_ptr<stream_handler> handler);
  void receive(node_id from, value message);
  void on_link_lost(node_id peer);
  /// Ends the relayed links of nodes that have been evicted, and all of them without a lease.
  void tick();

private:
  class near_end;
  class far_end;
  enum class verb : std::uint8_t { open, write, abort, opened, data, closed };
  using tunnel = std::pair<node_id, std::uint64_t>;

  std::shared_ptr<stream> dial_plain(const link_target& to, std::shared_ptr<stream_handler> handler);
  void post(tunnel to, verb action, std::string_view body = {}) const;
  void serve(tunnel from, verb action, std::string_view body);
  void end_tunnels(absl::FunctionRef<bool(node_id)> ends);

  surroundings around_;
  std::pair<std::uint64_t, bool> last_seen_; ///< The layout and the lease, for the thread of `tick`.
  std::mutex mutex_;                         ///< Guards what follows.
  std::map<tunnel, std::shared_ptr<near_end>> near_;
  std::map<tunnel, std::shared_ptr<stream>> far_;
};

} // namespace troupe
