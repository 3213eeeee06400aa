#pragma once

#include "runtime/observe/command_stats.hpp"

namespace troupe {

/// In the text format of Prometheus, with the figures of the commands and of the process beside those given.
std::string render_metrics(measurements given, const command_stats& commands);

} // namespace troupe
