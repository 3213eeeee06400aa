#pragma once

#include "schemas/pipeline.hpp"
#include "schemas/terminal_sheet.hpp"

#include <filesystem>

namespace troupe {

/// Reads a delimited file and packs it as a table. Throws a refusal.
std::string load_table(const std::filesystem::path& file, const std::string& key, const csv_dialect& dialect,
                       const std::vector<std::string>& attrs);

/// Reads a delimited file as text. Throws a refusal.
std::vector<sheet_row> load_sheet(const std::filesystem::path& file, const std::string& key,
                                  const csv_dialect& dialect);

} // namespace troupe
