#include "actors/gateway/gateway_state.hpp"

namespace troupe {
namespace {

/// In a request with a user's token, and in a second.
constexpr std::int64_t most_user_events = 100;

} // namespace

void charge_events(front& node, gateway_state& shared, const service_definition& writer, std::size_t count) {
  const instant now = node.now().steady;
  if (!writer.only_user.empty()) {
    if (std::cmp_greater(count, most_user_events))
      refuse("with a user's token, a request has at most {} events", most_user_events);
    const std::shared_ptr<rate_gate> gate{std::shared_ptr<void>{},
                                          &shared.user_gates.at(hash_of(writer.only_user) % shared.user_gates.size())};
    rate_limit{most_user_events, gate}.charge(std::max<std::size_t>(count, 1), now, "events");
  }
  writer.event_rate.charge(count, now, "events");
}

} // namespace troupe
