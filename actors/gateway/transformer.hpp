#pragma once

#include "schemas/pipeline.hpp"

namespace troupe {

/// How many events each problem was found in.
using warning_counts = std::map<std::string, std::uint64_t>;

/// Whether a step must first fetch something for the whole batch.
inline bool needs_rows(const transform_step& step) {
  return std::holds_alternative<lookup_step>(step) || std::holds_alternative<call_step>(step);
}

/// Applies a step that does not. Returns false if it filters the event out. Throws a refusal.
bool apply_step(const transform_step& step, event& subject, const calendar& zone);

std::string_view name_of(const transform_step& step);

} // namespace troupe
