#pragma once

#include "schemas/placement.hpp"

namespace troupe {

constexpr kind_id profile_kind_id{1};

/// What a profile's journal item starts with. Stored by number.
enum class profile_item : std::uint8_t {
  event,  ///< Then its time, id and body.
  expiry, ///< Then a time.
  usage,  ///< Then an event's time, id and body, and its day. More of these and the next may follow.
  caller, ///< Then the name of a service that has used a terminal.
};

/// A message to a profile is a list of one of these, the fields of the command, and the calling service.
enum class profile_verb : std::uint8_t { get, query, events, usage };

} // namespace troupe
