#pragma once

#include "schemas/filter.hpp"

namespace troupe {

/// Where a part of an event comes from: the first of some columns that is not blank.
struct column_source {
  enum class cell_type : std::uint8_t { any, text, number, boolean, time, list };

  std::vector<std::string> columns;
  std::string fallback = {}; ///< Packed, or empty. With no columns, it is the same in every row.
  cell_type as = cell_type::any;
};

/// What cannot be told from a delimited file itself.
struct csv_dialect {
  /// Reads the keys `delimiter`, `decimal`, `columns` and `encoding`.
  static csv_dialect read(const field& given);

  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::vector<std::string> columns; ///< Given only if the file has no header row.
  std::string encoding;             ///< Empty for UTF-8.
};

/// How records become events.
struct parse_definition {
  enum class syntax : std::uint8_t { csv, json, msgpack };

  /// Absent is for JSON records that are events already.
  static parse_definition read(const field& given, const calendar& cluster_zone);
  /// The sources of the id, the user, the action, the target and the time.
  std::vector<const column_source*> event_sources() const;

  syntax format = syntax::json;
  csv_dialect dialect;
  std::vector<std::string> json_columns; ///< Text in these is JSON.
  std::string each;                      ///< The column that lists a record's events, if there is one.
  std::vector<condition> where;          ///< By column.
  column_source user;
  column_source action;
  std::optional<column_source> id;
  std::optional<column_source> target;
  std::optional<column_source> time; ///< Absent for `time: now`.
  std::vector<std::string> time_formats;
  calendar zone;
  std::vector<std::pair<std::string, column_source>> attrs;
  bool keeps_other_columns = true;
};

/// Reads a time zone's name.
calendar read_zone(const field& given);

} // namespace troupe
