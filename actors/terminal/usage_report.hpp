#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// Carries out `terminal.usage`.
void report_usage(front& node, const command_request& request, reply& done);

/// The day on which a month's quota runs out at its rate so far, unless it lasts the month.
std::optional<day> forecast(std::int64_t commands, std::int64_t left, moment now, const calendar& zone);

} // namespace troupe
