#pragma once

#include "actors/gateway/row_fetcher.hpp"
#include "actors/gateway/stream_feed.hpp"
#include "actors/gateway/transformer.hpp"

namespace troupe {

/// What all batches of one node share.
struct gateway_state {
  row_fetcher rows;
  stream_feed feed;
};

struct intake_report {
  /// As `event.put` answers.
  std::string packed() const;

  std::size_t accepted = 0;
  std::size_t duplicates = 0;
  std::size_t filtered = 0;
  std::vector<std::pair<std::size_t, std::string>> rejected = {}; ///< In order of index.
  warning_counts warnings = {};
  std::vector<std::string> stages = {}; ///< In a trial: for each event, packed `{step, event}` maps, one after another.
  std::vector<std::vector<std::string>> destinations = {};
};

struct intake_options {
  std::string pipeline; ///< Empty for none.
  bool is_history = false;
  bool is_trial = false;    ///< Nothing is stored.
  std::string id_stem = {}; ///< From `make_id`, for a caller that must know which ids are made up.

  std::string id_at(std::size_t index) const { return fmt::format("{}{:05x}", id_stem, index); }
};

/// Made-up ids rise, so that events with neither id nor time keep the order in which they came.
std::string make_id(moment now);

/// Checks and transforms a list of events, fills in their ids and times, and stores the good ones
/// wherever their pipeline sends them. The list need only last for the call. Throws `not_found`, before
/// it has taken `then`, if there is no such pipeline.
void take_events(front& node, gateway_state& shared, const intake_options& options, value events,
                 absl::AnyInvocable<void(result<intake_report>)>&& then);

} // namespace troupe
