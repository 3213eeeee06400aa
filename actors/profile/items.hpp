#pragma once

#include "schemas/definitions.hpp"
#include "schemas/placement.hpp"

namespace troupe {

constexpr kind_id profile_kind_id{1};

/// What a profile's journal item starts with. Stored by number.
enum class profile_item : std::uint8_t {
  event,      ///< Then its time, id and body.
  expiry,     ///< Then a time.
  usage,      ///< Then an event's time, id and body, its day, and its rules. More of these and the next may follow.
  caller,     ///< Then the name of a service that has used a terminal.
  live_event, ///< Then when it arrived, its rules, and what an event has.
  deadline,   ///< Then a time that has passed, and the names of the rules that still exist.
  delivered,  ///< Then the number of a reward that is in its stream.
};

/// A packed list of the rules that a new event is to be tested by, or nothing if there are none.
inline std::string rules_for(const definitions& defs, const stored_event& added, moment now) {
  collector rules;
  for (const auto& [name, rule] : defs.rules)
    if (added.time() >= now - rule->max_age && rule->trigger.matches(added))
      rules.add().put(blob{rule->packed});
  return rules.count() == 0 ? std::string{} : rules.as_list();
}

/// A message to a profile is a list of one of these, the fields of the command, and the calling service.
enum class profile_verb : std::uint8_t { get, query, events, usage };

} // namespace troupe
