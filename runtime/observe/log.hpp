#pragma once

#include <string_view>

namespace troupe {

/// Each writes one line to standard error. Users' text must have been made printable.
void log_info(std::string_view message);
void log_warning(std::string_view message);

} // namespace troupe
