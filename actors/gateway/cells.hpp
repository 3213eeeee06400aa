#pragma once

#include "schemas/packer.hpp"

namespace troupe {

/// Packs a cell as the number that it plainly is, or else as text.
void put_cell(packer& out, std::string_view cell);

/// A cell as an id: 12572.0 is 12572, which is how data frames write whole numbers.
std::string_view cell_id(std::string_view cell);

/// A number written with a decimal comma, with its thousands set apart, or with a plus sign.
struct local_number {
  std::optional<number> reading;
  bool ambiguous = false; ///< As 1,234 is, when the decimal mark is not known.
};
local_number read_local_number(std::string_view cell, std::optional<char> decimal);

/// For text that is declared to be a number, where 007 is 7. Nothing if it has no reading, or two.
std::optional<number> read_declared_number(std::string_view text, std::optional<char> decimal);

} // namespace troupe
