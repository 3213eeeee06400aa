#pragma once

#include "actors/entity.hpp"
#include "schemas/cluster_state.hpp"

namespace troupe {

/// The catalog of one state of the cluster, read and checked, and the changes that could be made to it.
class catalog {
public:
  /// An entry of nothing removes it.
  using changes = std::map<entry_name, std::optional<catalog_entry>>;
  using file_hashes = std::map<entry_name, std::uint64_t>;

  /// An empty one.
  catalog();
  /// Definitions that have not changed since `before` keep their addresses. Throws a refusal.
  catalog(const cluster_state& state, const catalog& before);

  const std::shared_ptr<const definitions>& defs() const { return defs_; }
  const std::shared_ptr<const catalog_entries>& entries() const { return entries_; }
  bool is_of(const cluster_state& state) const { return defs_->version == state.catalog_version; }

  /// What would make the definitions those of the file.
  changes compare(const catalog_entries& file) const;
  /// Those of them in which the file differs from the one that the node last started with, but for
  /// any that would delete data. `seen` becomes what to remember of this file.
  changes start_with(const catalog_entries& file, file_hashes& seen, std::vector<std::string>& left_alone) const;
  changes edit(const entry_name& name, const front::editor& editor) const;
  /// Adds the new versions to the histories of those that have one.
  changes with_history(changes planned, const std::string& service, moment now) const;
  /// As `front::draft`.
  std::shared_ptr<const definitions> draft(const entry_name& name, const document& content) const;

  /// Throws a refusal if the definitions would not be valid together.
  void check(const changes& planned) const { with(planned); }
  bool deletes_data(const entry_name& name, const std::optional<catalog_entry>& entry) const;
  std::string_view verb_for(const entry_name& name, const std::optional<catalog_entry>& entry) const;

private:
  catalog_entry revise(const entry_name& name, std::shared_ptr<const std::string> packed) const;
  /// `source` is where the one entry of `made` was written, for errors to name a line.
  definitions with(const changes& made, const document* source = nullptr) const;

  std::shared_ptr<const catalog_entries> entries_;
  std::shared_ptr<const definitions> defs_;
};

} // namespace troupe
