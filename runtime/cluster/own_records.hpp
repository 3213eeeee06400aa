#pragma once

#include "runtime/cluster/catalog.hpp"
#include "runtime/cluster/control.hpp"
#include "runtime/store/catalog_file.hpp"
#include "schemas/cluster_file.hpp"

namespace troupe {

/// A way back after a majority has been lost for good.
struct recovery {
  std::vector<std::string> survivors; ///< Empty for an ordinary start.
  bool accepts_loss = false;
};

/// What a node keeps in its catalog file: its control's values, and what it remembers of the
/// cluster file that it last started with.
class own_records {
public:
  /// Throws `damage`.
  explicit own_records(catalog_file& store);

  /// Each is to be called once. The second throws a refusal if the folder is another node's.
  stored_values take_values() { return std::move(values_); }
  control::settings settings_for(const cluster_file& file, const node_settings& self, const recovery& recovers) const;

  /// Nothing for a node that is starting for the first time, which applies no definitions.
  const std::optional<catalog::file_hashes>& last_file() const { return last_file_; }
  void remember_file(const catalog::file_hashes& seen, std::size_t copies, const std::string& name);
  /// Returns whether the changes are synced.
  bool store(const stored_values& changes);

private:
  catalog_file& store_;
  stored_values values_;
  std::optional<catalog::file_hashes> last_file_;
  std::size_t last_copies_ = 0;
  std::string last_name_;
  std::optional<cluster_state> format_1_catalog_;
  std::vector<std::string> format_1_keys_;
};

} // namespace troupe
