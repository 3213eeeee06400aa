#pragma once

#include "runtime/store/database.hpp"
#include "schemas/journal_record.hpp"

namespace troupe {

/// A node's one journal: numbered records, and a marker below which they are no longer needed.
/// For one thread at a time.
class journal {
public:
  /// Reads the marker. Throws `damage`.
  explicit journal(database& store);

  /// Visits the records after the marker. Call it once, before any append. Throws `damage`.
  void recover(absl::FunctionRef<void(std::string record)> visit);
  /// Writes all the records or none, and syncs.
  std::optional<error> append(const std::vector<std::string_view>& records);
  record_number last() const { return last_; }

  /// Moves the marker. Synced snapshots, and the next record, must hold everything up to it.
  std::optional<error> trim(record_number through);
  /// Deletes some records below the marker, so that their room is used again. Returns whether it
  /// should be called again.
  bool reclaim();

private:
  database& store_;
  record_number trimmed_{};
  record_number reclaimed_{};
  record_number last_{};
};

} // namespace troupe
