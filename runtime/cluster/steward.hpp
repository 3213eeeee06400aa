#pragma once

#include "runtime/cluster/consensus.hpp"
#include "runtime/cluster/watch.hpp"

namespace troupe {

/// The raft leader's duties: evicting, replacing and forgiving members, and choosing the voters.
/// Shards are moved by their owners, so nothing else waits for a leader.
class steward {
public:
  static constexpr std::size_t most_voters = 5;

  explicit steward(duration replace_after) : replace_after_{replace_after} {}

  /// Every node keeps this up, so that a new leader knows how long things have been as they are.
  void observe(const cluster_state& state, instant now);
  std::vector<std::string> due_operations(const cluster_state& state, const watch& peers, instant now) const;

  /// The servers after one more step towards what they should be, if one is due.
  static std::optional<std::vector<consensus::server>> next_servers(const cluster_state& state,
                                                                    std::vector<consensus::server> servers,
                                                                    const std::function<bool(node_id)>& is_current);

private:
  struct spell {
    bool is_up;
    unsigned faults;
    instant since;
  };

  duration replace_after_;
  std::map<node_id, spell> spells_;
};

} // namespace troupe
