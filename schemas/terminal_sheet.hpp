#pragma once

#include "schemas/field.hpp"

namespace troupe {

/// A row of a delimited file: the cells that are not blank, by column, as they were written.
struct sheet_row {
  std::uint64_t line;
  std::map<std::string, std::string> cells;
};

/// Packs the terminal of a row, as the cluster file would list it. The file's `entry` gives what
/// the row does not. Throws a refusal.
std::string terminal_in(const sheet_row& row, const field& entry);

} // namespace troupe
