#pragma once

#include "runtime/store/data_folder.hpp"
#include "schemas/cluster_state.hpp"

#include <fstream>

namespace troupe {

/// Writes a backup, which has its name only once it is whole and synced. Everything here throws a refusal.
class backup_writer {
public:
  /// `header` is what `cluster.backup` gives without a shard.
  backup_writer(std::filesystem::path file, std::string_view header);
  backup_writer(const backup_writer&) = delete;
  backup_writer& operator=(const backup_writer&) = delete;
  ~backup_writer();

  void add(shard_id shard, std::string_view entities);
  /// Returns the size of the file.
  std::size_t finish();

private:
  void write(std::string_view bytes);
  void write_block(std::string_view content);

  std::filesystem::path file_;
  std::string draft_;
  descriptor out_;
  packer unwritten_;
  std::uint64_t blocks_ = 0;
  std::size_t bytes_ = 0;
};

/// Everything here throws a refusal, or `damage`.
class backup_reader {
public:
  explicit backup_reader(const std::filesystem::path& file);

  moment begun() const { return moment_of(value{header_}["time"]); }
  bool is_readable_with(const secrets& known) const;
  /// As it was when the backup began.
  cluster_state state(const secrets& known) const;
  /// Writes all its entities to empty snapshots, and returns the latest place in each shard. Call it once.
  std::vector<stamp> unpack_into(database& snapshots);

private:
  std::string read(std::size_t count);
  /// Empty at the end.
  std::string read_block();
  [[noreturn]] void fail(std::string_view problem) const;

  std::string name_;
  std::ifstream in_;
  std::uintmax_t unread_ = 0;
  std::uint64_t blocks_ = 0;
  std::string header_;
};

} // namespace troupe
