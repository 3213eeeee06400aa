#pragma once

#include "schemas/clock.hpp"

/// How soon the cluster acts. docs/cluster.md explains what follows from these.
namespace troupe::timing {

constexpr duration tick = 10ms;
constexpr duration heartbeat = 50ms;
/// A voter that has not answered a node for this long stops answering it.
constexpr duration lease = 500ms;
/// What the holder counts on, which leaves room for clocks whose rates differ by a tenth.
constexpr duration usable_lease = lease * 9 / 10;
/// Before a message that had no effect is sent again.
constexpr duration resend = 150ms;
/// A request that meets a failover or a move is held for this long at most.
constexpr duration hold = 2500ms;
/// A copy that leaves its owner waiting for this long is taken out of sync.
constexpr duration copy_stall = 2s;
/// A conversation on a terminal that has to move has this long to finish.
constexpr duration conversation_grace = 10s;

} // namespace troupe::timing
