#pragma once

#include "actors/gateway/dead_letter.hpp"
#include "actors/gateway/intake.hpp"

namespace troupe {

/// Parses letters, takes their events in, and adds what fails to the pipeline's dead letters before it
/// answers. An index in the report is a letter's.
void take_letters(front& node, gateway_state& shared, const intake_options& options, const std::vector<letter>& letters,
                  absl::AnyInvocable<void(result<intake_report>)> then);

/// Counts records that have become dead letters, for `cluster.status`.
void warn_of_letters(front& node, std::string_view stream, std::size_t count);

/// Journals pieces that `letter::piece` made.
void store_dead_letters(front& node, std::string_view pipeline, const std::vector<std::string>& pieces,
                        absl::AnyInvocable<void(const std::optional<error>&)> then);

} // namespace troupe
