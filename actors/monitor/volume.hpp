#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// Events are counted by their action, and by the step in which they happened.
constexpr duration volume_step = 5min;
constexpr std::int64_t volume_steps_a_day = 24h / volume_step;
constexpr duration volume_kept = 24h * 10;

inline std::int64_t volume_step_of(moment time) { return time.time_since_epoch() / volume_step; }

/// Past a limit, the actions that come last share one entry.
template <class Map>
auto& counts_of(Map& actions, std::string_view action) {
  constexpr std::size_t most_actions = 500;
  const auto found = actions.find(action);
  return found != actions.end() ? found->second
                                : actions[std::string{actions.size() < most_actions ? action : "(other)"}];
}

/// The entity that has the counts of one day since 1970. Its items are lists of an action, a step and a count.
address volume_address(std::int64_t date);

kind volume_kind();

} // namespace troupe
