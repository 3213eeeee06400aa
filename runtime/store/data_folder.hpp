#pragma once

#include "runtime/net/descriptor.hpp"
#include "runtime/store/catalog_file.hpp"

namespace troupe {

/// A node's files, which this process holds against all others.
class data_folder {
public:
  static constexpr std::string_view catalog_name = "catalog.mdb";
  static constexpr std::string_view journal_name = "journal.mdb";
  static constexpr std::string_view snapshots_name = "snapshots.mdb";

  /// Makes the folder if it is new. Throws a refusal if it is in use, newer, missing a file, or encrypted
  /// with another secret.
  data_folder(const std::filesystem::path& path, const secrets& known);

  /// Moves the files of a folder that is not in use into a subfolder, and returns that.
  static std::filesystem::path set_aside(const std::filesystem::path& path);
  /// Has `restore` write to an empty folder, in which no node can start until all of that is synced. If it
  /// throws, the folder is left empty.
  static void fill(const std::filesystem::path& path, const secrets& known,
                   absl::FunctionRef<void(data_folder&)> restore);
  /// Keeps nodes out of a folder for as long as the result lives, and changes nothing in it. Throws a
  /// refusal if it is in use, newer, or missing a file.
  static descriptor hold(const std::filesystem::path& path);

  catalog_file& catalog() { return catalog_; }
  database& journal() { return journal_; }
  database& snapshots() { return snapshots_; }

private:
  descriptor lock_;
  catalog_file catalog_;
  database journal_;
  database snapshots_;
};

} // namespace troupe
