#pragma once

#include "schemas/pipeline.hpp"

#include <filesystem>

namespace troupe {

/// Reads a delimited file and packs it for `lookup_table`. Throws a refusal.
std::string load_table(const std::filesystem::path& file, const std::string& key, const csv_dialect& dialect,
                       const std::vector<std::string>& attrs);

} // namespace troupe
