#pragma once

#include "actors/monitor/alert_book.hpp"
#include "runtime/cluster/node.hpp"

namespace troupe {

/// Checks the cluster for alerts, and gives its node their metrics. One node runs it at a time. Throws a refusal.
class monitor {
public:
  monitor(node& home, rpc_client& client, std::stop_token stop)
      : home_{home}, client_{client}, stop_{std::move(stop)} {}
  monitor(const monitor&) = delete;
  monitor& operator=(const monitor&) = delete;
  ~monitor() { home_.publish({}); }

  /// Returns how long to rest before the next.
  duration make_round();

private:
  std::string look(std::string_view method, std::string_view fields = {});
  void tell(const std::vector<std::string>& news, moment now);

  node& home_;
  rpc_client& client_;
  std::stop_token stop_;
  std::optional<alert_book> book_;
  std::uint64_t version_ = 0; ///< Of its note.
};

} // namespace troupe
