#pragma once

#include "actors/gateway/gateway_state.hpp"
#include "actors/gateway/intake_report.hpp"

namespace troupe {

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

/// Checks and transforms a list of events, fills in their ids and times, and stores the good ones
/// wherever their pipeline sends them. The list need only last for the call.
void take_events(front& node, gateway_state& shared, const intake_options& options, value events,
                 absl::AnyInvocable<void(result<intake_report>)> then);

} // namespace troupe
