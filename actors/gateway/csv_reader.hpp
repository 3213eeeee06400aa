#pragma once

#include "actors/gateway/line_reader.hpp"
#include "schemas/parse.hpp"

#include <deque>

namespace troupe {

struct csv_row {
  std::uint64_t line;
  std::vector<std::string> cells; ///< One for each column, trimmed, unless there is a problem.
  std::string problem;
  std::string text = {}; ///< As it was written.
};

/// A file must have one of each list of names.
using required_columns = std::vector<std::vector<std::string>>;

/// Reads a delimited file. The header is the first line that names every required column, which
/// also shows the delimiter. A faulty row costs only its own first line.
class csv_reader {
public:
  /// Throws a refusal, as `next` does.
  csv_reader(line_reader& lines, const csv_dialect& dialect, const required_columns& required);

  /// As it was written, with a line end. Empty if the dialect gives the columns.
  const std::string& header_line() const { return header_line_; }
  const std::vector<std::string>& columns() const { return columns_; }
  /// The place of a column. Case counts only between columns that differ in nothing else.
  std::optional<std::size_t> column_named(std::string_view name) const;

  std::optional<csv_row> next();

  /// Packs a cell as a number or as text. `is_numeric` says that its column is known to hold
  /// numbers. Throws a refusal if it could be either of two numbers.
  void put_typed(packer& out, std::string_view column, std::string_view cell, bool is_numeric) const;

private:
  std::optional<text_line> take_line();
  void find_header(const std::string& delimiters, const required_columns& required);
  bool has_any(const std::vector<std::string>& names) const;
  void guess_delimiter(const std::string& delimiters);
  void name_columns();
  void read_long_row(csv_row& row);
  void fit_to_columns(csv_row& row) const;

  line_reader& lines_;
  std::deque<text_line> unread_;
  std::vector<std::string> columns_;
  std::vector<std::string> header_; ///< As written.
  std::string header_line_;
  std::optional<char> decimal_;
  char delimiter_ = ',';
};

} // namespace troupe
