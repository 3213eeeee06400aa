#pragma once

#include "runtime/net/descriptor.hpp"
#include "runtime/store/database.hpp"

namespace troupe {

/// Syncs a file or a folder. Throws a refusal.
void sync_path(const std::filesystem::path& path);

/// A node's files, which this process holds against all others.
class data_folder {
public:
  /// Makes the folder if it is new. Throws a refusal if it is in use, newer, or missing a file.
  explicit data_folder(const std::filesystem::path& path);

  /// Moves the files of a folder that is not in use into a subfolder, and returns that.
  static std::filesystem::path set_aside(const std::filesystem::path& path);

  database& catalog() { return catalog_; }
  database& journal() { return journal_; }
  database& snapshots() { return snapshots_; }

private:
  descriptor lock_;
  database catalog_;
  database journal_;
  database snapshots_;
};

} // namespace troupe
