#pragma once

#include "schemas/calendar.hpp"

#include <filesystem>
#include <map>

namespace troupe {

/// One round's files of an export, a file for each partition. They are written in a folder of their own, and
/// moved into place whole. Everything here throws a refusal.
class partition_files {
public:
  /// Takes away the unfinished files of any other, which then fails. Refuses a folder that has another series.
  partition_files(std::filesystem::path folder, std::string series, std::uint64_t nonce);
  partition_files(const partition_files&) = delete;
  partition_files& operator=(const partition_files&) = delete;
  ~partition_files();

  void add(day date, int hour, std::string_view line);
  bool empty() const { return partitions_.empty(); }
  /// Writes out what is left, and syncs.
  void finish();
  /// Replaces the schema, and then any files of that round.
  void publish(std::string_view schema, std::uint64_t round);

private:
  struct partition {
    std::size_t number;
    std::string unwritten = {};
  };

  void write_out();
  void replace(const std::string& name, std::string_view content) const;

  std::filesystem::path folder_;
  std::string series_;
  std::filesystem::path staging_;
  std::map<std::pair<day, int>, partition> partitions_;
  std::size_t unwritten_bytes_ = 0;
};

} // namespace troupe
