#pragma once

#include "actors/entity.hpp"
#include "actors/stream/messages.hpp"

namespace troupe {

kind stream_kind();

/// Those that are defined, and any others that have been.
void find_all_streams(front& node, absl::AnyInvocable<void(result<std::set<std::string>>)> then);

/// Journals one piece for a stream. `then` gets its verdict.
void write_to_stream(front& node, std::string_view stream, std::string_view piece,
                     absl::AnyInvocable<void(result<verdict>)> then);

} // namespace troupe
