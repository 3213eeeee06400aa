#pragma once

#include "actors/gateway/bulk_lane.hpp"
#include "actors/gateway/row_fetcher.hpp"
#include "actors/gateway/stream_feed.hpp"
#include "actors/gateway/transformer.hpp"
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

struct intake_options {
  enum class task : std::uint8_t { store, trial, transform };

  std::string pipeline; ///< Empty for none.
  bool is_history = false;
  task does = task::store;
  std::string id_stem = {}; ///< From `make_id`, for a caller that must know which ids are made up.

  std::shared_ptr<const service_definition> writer = service_definition::anonymous();
  bool is_charged = false;                       ///< Its events count towards the writer's rate.
  bool can_retry = true;                         ///< False if nobody would hear that the node is busy.
  std::shared_ptr<const definitions> draft = {}; ///< For a trial, in place of the node's.

  bool stores() const { return does == task::store; }
  bool is_trial() const { return does == task::trial; }
  std::string id_at(std::size_t index) const { return fmt::format("{}{:05x}", id_stem, index); }
};

/// An empty name is that of the one that does nothing but store. Throws `not_found`.
const pipeline_definition& pipeline_named(const definitions& defs, const std::string& name);

/// Made-up ids rise, so that events with neither id nor time keep the order in which they came.
std::string make_id(moment now);

/// Counts events towards their writer's rate. Throws a refusal.
void charge_events(front& node, gateway_state& shared, const service_definition& writer, std::size_t count);

/// Checks and transforms a list of events, fills in their ids and times, and stores the good ones
/// wherever their pipeline sends them. The list need only last for the call.
void take_events(front& node, gateway_state& shared, const intake_options& options, value events,
                 absl::AnyInvocable<void(result<intake_report>)> then);

} // namespace troupe
