#pragma once

#include "schemas/event.hpp"
#include "schemas/field.hpp"

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <variant>

namespace troupe {

/// Where a part of an event comes from: a column of the file, or the same text for every row.
struct column_source {
  std::string text;
  bool is_constant = false;
};

/// What cannot be told from a delimited file itself.
struct csv_dialect {
  /// Reads the keys `delimiter`, `decimal` and `columns`.
  static csv_dialect read(const field& given);

  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::vector<std::string> columns; ///< Given only if the file has no header row.
};

/// How the rows of a file become events.
struct parse_definition {
  static parse_definition read(const field& given, const calendar& cluster_zone);

  enum class syntax : std::uint8_t { csv, json_lines };

  syntax format = syntax::csv;
  csv_dialect dialect;
  column_source user;
  column_source action;
  std::optional<column_source> id;
  std::optional<column_source> target;
  std::optional<column_source> time; ///< Absent for `time: now`.
  std::string time_format;
  calendar zone;
};

struct lookup_step {
  std::string table;
  event_field by;
};

struct split_step {
  std::string attr;
  std::string separator;
};

struct pipeline_definition {
  static pipeline_definition read(const field& given, const calendar& cluster_zone);

  std::string parse; ///< Packed as written, or nil: importers read it for themselves.
  std::vector<std::variant<lookup_step, split_step>> transform;
};

/// Rows by key, for `lookup`.
class lookup_table {
public:
  /// Takes `{columns: [name], rows: {key: [cell]}}`.
  explicit lookup_table(std::shared_ptr<const std::string> packed);

  const std::vector<std::string_view>& columns() const { return columns_; }
  /// A list with a cell for each column, or nil.
  value row(std::string_view key) const;

private:
  std::shared_ptr<const std::string> packed_;
  std::vector<std::string_view> columns_;
  absl::flat_hash_map<std::string_view, value> rows_;
};

/// Reads a time zone's name.
calendar read_zone(const field& given);

} // namespace troupe
