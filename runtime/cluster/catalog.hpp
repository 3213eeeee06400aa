#pragma once

#include "actors/entity.hpp"
#include "runtime/store/database.hpp"

namespace troupe {

using catalog_entries = std::map<entry_name, catalog_entry>;

/// The cluster's definitions, as stored. Each change is checked as a whole, and synced before it
/// takes effect. For one thread at a time. Every change throws a refusal if it is not made.
class catalog {
public:
  struct change {
    entry_name name;
    std::optional<catalog_entry> entry; ///< Nothing for a removal.
    std::string_view verb;
    bool deletes_data = false;
  };

  /// Throws `damage`.
  explicit catalog(database& store);

  const std::shared_ptr<const definitions>& defs() const { return defs_; }

  /// Takes what differs between this file and the one that the node last started with, except
  /// for what would delete data. Returns a warning for each entry that it left.
  std::vector<std::string> start_with(const catalog_entries& file);
  /// What `apply` would do to make the definitions those of the file.
  std::vector<change> compare(const catalog_entries& file) const;
  void apply(const std::vector<change>& changes) { commit(changes, {}); }
  void edit_terminal(const entry_name& name, const front::editor& editor);

private:
  using file_hashes = std::map<entry_name, std::uint64_t>;

  change change_to(const entry_name& name, std::shared_ptr<const std::string> packed) const;
  definitions read_all(const catalog_entries& entries) const;
  void commit(const std::vector<change>& changes, const std::optional<file_hashes>& seen);
  void store(const std::vector<change>& changes, const std::optional<file_hashes>& seen, definitions next);

  database& store_;
  catalog_entries entries_;
  file_hashes last_file_;
  std::shared_ptr<const definitions> defs_;
};

} // namespace troupe
