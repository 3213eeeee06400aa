#pragma once

#include "schemas/definitions.hpp"
#include "schemas/placement.hpp"

namespace troupe {

constexpr kind_id profile_kind_id{1};

/// What a profile's journal item starts with. Stored by number.
enum class profile_item : std::uint8_t {
  event,     ///< Then its time, id and body. Only formats before 4 have it.
  expiry,    ///< Then an `expiry`.
  usage,     ///< Then an event's time, id and body, its day, and its rules. More of these and the next may follow.
  caller,    ///< Then the name of a service that has used a terminal.
  arrival,   ///< Then when an event arrived, a list of its rules, and its time, id and body.
  deadline,  ///< Then a time that has passed, and the names of the rules that still exist.
  delivered, ///< Then the number of a reward that is in its stream.
  batch, ///< Then when it arrived, a list of its rules, the feature, its view, and a list of day, its start and figure.
  stage, ///< Then when it was seen, the feature, the stage, and the stream to tell.
  amendment, ///< Then when it arrived, an event's time and id, and maps of its new own and looked-up attrs.
  erasure,   ///< Then when it was asked for, and a salt.
};

/// A packed list of the rules that a new event is to be tested by.
inline std::string rules_for(const definitions& defs, const stored_event& added, moment now) {
  collector rules;
  for (const auto& [name, rule] : defs.rules)
    if (rule->on_events && added.time() >= now - rule->max_age && rule->trigger.matches(added))
      rules.add().put(blob{rule->packed});
  return rules.as_list();
}

/// A message to a profile is a list of one of these, the fields of the command, and the calling service.
enum class profile_verb : std::uint8_t { get, query, events, usage, intent };

/// A survey's question is a list of one of these, its fields, the calling service, and the moment that it was asked.
enum class profile_survey : std::uint8_t { values, segment, search, funnel, paths, events };

} // namespace troupe
