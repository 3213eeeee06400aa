#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// Makes one answer from the entities' answers, which are in the order of their keys.
using combiner =
    absl::AnyInvocable<std::string(const std::vector<std::string>& keys, const std::vector<std::string>& answers)>;

/// Receives the entities' answers, in the order of their keys, and the reply that is still to be made.
using follow_up =
    absl::AnyInvocable<void(const std::vector<std::string>& keys, const std::vector<std::string>& answers, reply done)>;

/// Asks many entities the same thing, a few hundred at a time so that other callers are not held
/// up. The first error ends it, unless `may_lack` lets an empty answer stand for one that is unavailable.
void gather(front& node, kind_id kind, std::vector<std::string> keys, std::string message, combiner combine, reply done,
            bool may_lack = false);

/// As `gather`, for when there is more to ask afterwards.
void gather_then(front& node, kind_id kind, std::vector<std::string> keys, std::string message, follow_up then,
                 reply done, bool may_lack = false);

} // namespace troupe
