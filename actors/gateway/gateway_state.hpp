#pragma once

#include "actors/gateway/bulk_lane.hpp"
#include "actors/gateway/row_fetcher.hpp"
#include "actors/gateway/stream_feed.hpp"
#include "actors/monitor/volume_meter.hpp"

namespace troupe {

/// What all batches of one node share.
struct gateway_state {
  row_fetcher rows;
  stream_feed feed;
  bulk_lane bulk;
  volume_meter volume;
  std::array<rate_gate, 4096> user_gates; ///< For users' own tokens, by a hash of the user.
};

/// Counts events towards their writer's rate. Throws a refusal.
void charge_events(front& node, gateway_state& shared, const service_definition& writer, std::size_t count);

} // namespace troupe
