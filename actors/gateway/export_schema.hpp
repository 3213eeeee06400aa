#pragma once

#include "schemas/packer.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

namespace troupe {

/// The columns of an export: the five of every event, and one for each attr that has appeared. A column
/// keeps its name for good, and its type only widens.
class export_schema {
public:
  /// Takes what `packed` gave, or nil.
  explicit export_schema(value saved);
  std::string packed() const;

  /// One line of JSON for an event as `profile.events` shows it.
  std::string line_for(value event);
  /// An object of SQL types by column.
  std::string json() const;

private:
  struct column {
    std::string attr;
    std::string name;
    unsigned seen = 0; ///< A bit for each type of value that it has held.
  };

  /// Null once there are too many.
  column* column_for(std::string_view attr);
  column& add(column added);

  std::vector<column> columns_;
  absl::flat_hash_map<std::string, std::size_t> by_attr_;
  /// In lower case, since that is how most readers compare them.
  absl::flat_hash_set<std::string> taken_{"id", "user", "action", "target", "time", "dt", "hour", "other_attrs"};
};

} // namespace troupe
