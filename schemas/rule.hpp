#pragma once

#include "schemas/feature_set.hpp"

#include <memory>

namespace troupe {

/// Another event of the user, near the one that a rule is tested on.
struct related_event {
  filter takes;
  duration within;
  std::vector<event_field> same; ///< What the two must have in common.
};

struct rule_definition {
  enum class repetition : std::uint8_t { ever, after_pause, always };

  static rule_definition read(const std::string& name, const field& given, const feature_set& declared,
                              const calendar& zone);
  /// Takes what `packed` holds. Safe from any thread, and quick for one that it has seen.
  static std::shared_ptr<const rule_definition> unpack(std::string_view packed);

  std::string name;
  filter trigger;
  bool on_events = true;
  bool on_batch = false; ///< It is also tested after a batch row for one of its features.
  std::vector<condition> when = {};
  feature_set features = {};             ///< Those that `when` needs.
  std::vector<related_event> after = {}; ///< In order of time.
  std::optional<related_event> unless = {};
  repetition once = repetition::ever;
  duration pause = {};
  duration max_age = 1h;
  std::string stream = {};
  /// The rule with its features and time zone. It goes into the journal with each event that it is
  /// to be tested on, so every copy comes to the same result, whenever it replays the event.
  std::string packed = {};
};

} // namespace troupe
