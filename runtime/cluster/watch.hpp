#pragma once

#include "schemas/cluster_state.hpp"
#include "schemas/timing.hpp"

namespace troupe {

/// What each node tells every other, many times a second.
struct heartbeat {
  static heartbeat read(value packed);
  std::string packed() const;

  instant sent;
  std::uint64_t tenure = 0;
  std::uint64_t voters_index = 0; ///< Which set of voters it counts on.
  std::uint64_t applied = 0;
  node_list hears = {};
  std::map<node_id, std::uint64_t> shuns = {}; ///< Whom it will not answer again, up to which tenure.
};

/// Leases, and the detection of failures.
///
/// A node has its lease while a majority of voters have answered a recent heartbeat. A voter that
/// has not answered a node for a whole lease shuns it: it stores that it never will again in that
/// tenure. So once a majority shun a node, its lease has ended and cannot start again. None of
/// this waits for a leader.
class watch {
public:
  watch(node_id self, std::string_view stored_shuns, instant now);

  /// A change of voters starts every wait again.
  void set_voters(node_list voters, std::uint64_t index, instant now);
  /// Returns whether it shuns anyone new, which must be stored before its next heartbeat.
  bool tick(const cluster_state& state, instant now);
  std::string packed_shuns() const;

  heartbeat beat(const cluster_state& state, instant now) const;
  /// Returns whether to answer it.
  bool hear(node_id from, heartbeat received, const cluster_state& state, instant now);
  void take_answer(node_id from, instant sent);

  instant lease_end() const;
  bool hears(node_id peer, instant now) const;
  /// Null if there has been none lately.
  const heartbeat* last_beat(node_id peer, instant now) const;
  bool may_evict(const cluster_member& subject) const;
  /// Whether a voter that it hears shuns its present tenure.
  bool is_shunned(const cluster_member& self, instant now) const;
  const node_list& voters() const { return voters_; }

private:
  struct peer {
    heartbeat last = {};
    std::uint64_t tenure = 0; ///< As of the last tick.
    instant heard = instant::min();
    instant answered = instant::min();
    instant their_answer = instant::min(); ///< When the last heartbeat that it answered was sent.
  };

  node_id self_;
  std::map<node_id, peer> peers_;
  std::map<node_id, std::uint64_t> shuns_;
  node_list voters_;
  std::uint64_t voters_index_ = 0;
  instant waiting_since_; ///< No lease is taken to have ended before a whole one after this.
  instant voters_since_;
  instant last_tick_;
};

} // namespace troupe
