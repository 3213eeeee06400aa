#pragma once

#include "actors/entity.hpp"

#include <filesystem>
#include <stop_token>

namespace troupe {

/// Exports what is new, once. Throws a refusal.
///
/// A round is the events that each shard gained between two places in its journal. The places are noted before
/// its files appear, and it is noted again afterwards. So whoever finds a round that was left in between makes
/// the same files under the same names.
void export_round(front& node, const export_definition& wanted, const std::filesystem::path& folder,
                  const std::stop_token& stop);

} // namespace troupe
