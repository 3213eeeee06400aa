#pragma once

#include "schemas/cluster_state.hpp"
#include "schemas/limits.hpp"
#include "schemas/terminal_sheet.hpp"

#include <filesystem>
#include <functional>

namespace troupe {

struct node_settings {
  node_description description() const { return {name, peer ? peer->text() : "", client.text(), zone, weight}; }

  std::string name = "local";
  endpoint client{"127.0.0.1", 7400};
  std::filesystem::path data = "troupe-data";
  std::optional<endpoint> peer = {};
  std::optional<endpoint> http = {};
  std::string zone = {};
  double weight = 1;
  std::optional<tls_identity> tls = {};
  /// Others can reach it, so no caller is anonymous, whatever becomes of the services.
  bool needs_token = false;
};

/// The default is what `troupe node` runs with no file.
struct cluster_file {
  /// How to read the files that it names. Both throw a refusal.
  struct loaders {
    /// Packs a table as `{columns: [name], rows: {key: [cell]}}`, with its columns spelt as in `attrs`.
    std::function<std::string(const std::filesystem::path& file, const std::string& key, const csv_dialect& dialect,
                              const std::vector<std::string>& attrs)>
        table;
    /// `key` is a column that it must have.
    std::function<std::vector<sheet_row>(const std::filesystem::path& file, const std::string& key,
                                         const csv_dialect& dialect)>
        sheet;
  };

  /// Checks the whole file. Its paths are relative to `folder`. Throws a refusal.
  static cluster_file read(const document& file, const std::filesystem::path& folder, const loaders& load);

  /// What is valid, but will not stand the loss of a machine or a zone.
  std::vector<std::string> weaknesses() const;

  std::filesystem::path folder;
  std::string name = "troupe";
  std::string secret;
  std::optional<std::string> old_secret; ///< What a data folder may still be encrypted with.
  std::size_t copies = 3;
  duration replace_after = 10s;
  std::size_t memory = 4 * gib;
  duration sleep_after = 10min;
  std::vector<node_settings> nodes{node_settings{}};
  /// Absent when there is no file, which leaves the catalog as it is.
  std::optional<std::map<entry_name, catalog_entry>> entries;
  /// The packed tables that the entries name, by digest.
  std::map<std::uint64_t, std::shared_ptr<const std::string>> tables;
};

} // namespace troupe
