#pragma once

#include <map>
#include <string_view>

namespace troupe {

/// The files of `console/`, by name. The build writes this function.
const std::map<std::string_view, std::string_view>& console_files();

} // namespace troupe
