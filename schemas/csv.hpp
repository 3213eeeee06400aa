#pragma once

#include "schemas/value.hpp"

#include <string>

namespace troupe {

/// One line of CSV, with its line end, from a list of values. A list or a map becomes JSON. A spreadsheet shows each
/// text as text: one that it would take for a formula gets an apostrophe before it.
std::string csv_line(value cells);

} // namespace troupe
