#pragma once

#include "schemas/definitions.hpp"
#include "schemas/limits.hpp"

#include <filesystem>
#include <functional>

namespace troupe {

struct node_settings {
  std::string name = "local";
  endpoint client{"127.0.0.1", 7400};
  std::filesystem::path data = "troupe-data";
};

/// The default is what `troupe node` runs with no file.
struct cluster_file {
  /// Loads a table from `file` and packs it for `lookup_table`, with its columns spelt as in `attrs`. Throws a refusal.
  using table_loader = std::function<std::string(const std::filesystem::path& file, const std::string& key,
                                                 const csv_dialect& dialect, const std::vector<std::string>& attrs)>;

  /// Checks the whole file. Its paths are relative to `folder`. Throws a refusal.
  static cluster_file read(const document& file, const std::filesystem::path& folder, const table_loader& load);

  std::string name = "troupe";
  std::size_t memory = 2 * gib;
  duration sleep_after = 10min;
  std::vector<node_settings> nodes{node_settings{}};
  /// Absent when there is no file, which leaves the catalog as it is.
  std::optional<std::map<entry_name, catalog_entry>> entries;
};

} // namespace troupe
