#pragma once

#include "schemas/calendar.hpp"

#include <vector>

namespace troupe {

/// Lines of cells in aligned columns. The cells must be printable.
std::string align(const std::vector<std::vector<std::string>>& table);

/// Each line of a screen, safe to show.
std::vector<std::string> printable_lines(std::string_view screen);

/// A result for people to read: a map as a line for each key, and a list of maps as a table.
std::string render(value result, const calendar& zone);

/// A line for each scalar or list within a map, named by its path.
std::vector<std::vector<std::string>> flatten(value map, const calendar& zone);

} // namespace troupe
