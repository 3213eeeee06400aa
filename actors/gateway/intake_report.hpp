#pragma once

#include "actors/gateway/transformer.hpp"

namespace troupe {

/// What became of a batch's events.
struct intake_report {
  /// As `event.put` answers.
  std::string packed() const;
  std::string packed_warnings() const;
  /// The list of `events` that a trial answers with.
  std::string packed_trial() const;

  std::size_t accepted = 0;
  std::size_t duplicates = 0;
  std::size_t filtered = 0;
  std::vector<std::pair<std::size_t, std::string>> rejected = {}; ///< In order of index.
  bool hides_reasons = false; ///< One may quote what was looked up, which the writer may not see.
  warning_counts warnings = {};
  std::vector<std::string> stages = {}; ///< In a trial: for each event, packed `{step, event}` maps, one after another.
  std::vector<std::vector<std::string>> destinations = {};
  /// When it only transforms: each event that came through, by its index, as `event::pack_body` gives it.
  std::vector<std::pair<std::size_t, std::string>> bodies = {};
  std::vector<std::pair<std::string, std::string>> items =
      {}; ///< In a trial: users, and what their profiles would get.
};

} // namespace troupe
