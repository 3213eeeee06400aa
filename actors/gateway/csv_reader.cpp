#include "actors/gateway/csv_reader.hpp"

#include "actors/gateway/cells.hpp"
#include "schemas/text.hpp"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace troupe {
namespace {

/// Splits one row, fed a line at a time.
class splitter {
public:
  splitter(char delimiter, bool strict) {
    csv_init(&parser_, strict ? CSV_STRICT : 0);
    csv_set_delim(&parser_, static_cast<unsigned char>(delimiter));
    csv_set_space_func(&parser_, delimiter == '\t' ? is_space : nullptr);
  }
  splitter(const splitter&) = delete;
  splitter& operator=(const splitter&) = delete;
  ~splitter() { csv_free(&parser_); }

  /// Returns false if the quotes are wrong.
  bool feed(std::string_view line) {
    return csv_parse(&parser_, line.data(), line.size(), on_cell, on_row, this) == line.size() &&
           csv_parse(&parser_, "\n", 1, on_cell, on_row, this) == 1;
  }

  std::vector<std::string> cells;
  bool whole = false;

private:
  static int is_space(unsigned char letter) { return letter == ' ' ? 1 : 0; }
  static void on_cell(void* text, std::size_t size, void* self) {
    static_cast<splitter*>(self)->cells.emplace_back(trim({static_cast<const char*>(text), size}));
  }
  static void on_row(int /*end*/, void* self) { static_cast<splitter*>(self)->whole = true; }

  csv_parser parser_{};
};

std::vector<std::string> split_line(std::string_view line, char delimiter) {
  splitter row{delimiter, false};
  row.feed(line);
  return std::move(row.cells);
}

/// Most rows have no quotes, and for those the parser is three times slower than this.
void split_unquoted(std::string_view line, char delimiter, std::vector<std::string>& cells) {
  for (std::size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = line.find(delimiter, start);
    cells.emplace_back(trim(line.substr(start, end - start)));
  }
}

bool is_blank(const std::vector<std::string>& cells) {
  return std::all_of(cells.begin(), cells.end(), [](const std::string& cell) { return cell.empty(); });
}

} // namespace

csv_reader::csv_reader(line_reader& lines, const csv_dialect& dialect, const required_columns& required)
    : lines_{lines}, columns_{dialect.columns}, decimal_{dialect.decimal} {
  const std::string delimiters = dialect.delimiter ? std::string{*dialect.delimiter} : ",;\t|";
  if (columns_.empty())
    find_header(delimiters, required);
  else
    guess_delimiter(delimiters);
  header_ = columns_;
  name_columns();
  for (const std::vector<std::string>& names : required)
    if (!has_any(names))
      refuse("{}", unknown("column", names.front(), std::vector<std::string_view>{columns_.begin(), columns_.end()}));
}

std::optional<text_line> csv_reader::take_line() {
  if (unread_.empty())
    return lines_.next();
  text_line line = std::move(unread_.front());
  unread_.pop_front();
  return line;
}

void csv_reader::find_header(const std::string& delimiters, const required_columns& required) {
  // If no line has them all, the likeliest is left for the error to speak of.
  std::pair<std::size_t, std::size_t> best{0, 0};
  std::vector<std::string> likeliest;
  constexpr int most_title_lines = 30;
  for (int tried = 0; tried < most_title_lines && (best.first < required.size() || likeliest.empty()); ++tried) {
    const auto line = take_line();
    if (!line)
      break;
    for (const char delimiter : delimiters) {
      columns_ = split_line(line->text, delimiter);
      const auto found = static_cast<std::size_t>(
          std::count_if(required.begin(), required.end(), [&](const auto& names) { return has_any(names); }));
      const bool is_better = found > best.first || (found == best.first && columns_.size() > best.second);
      if (is_better && !is_blank(columns_)) {
        best = {found, columns_.size()};
        likeliest = columns_;
        header_line_ = line->text + '\n';
        delimiter_ = delimiter;
      }
    }
  }
  columns_ = std::move(likeliest);
  if (columns_.empty())
    refuse("is empty: it has no header row");
  if (best.first == 0 && !required.empty())
    refuse(
        "has no header row with the column {}; its likeliest is {}. If it has none, list its columns under `columns`",
        in_quotes(required.front().front()), in_quotes(fmt::format("{}", fmt::join(columns_, ", "))));
}

bool csv_reader::has_any(const std::vector<std::string>& names) const {
  return std::any_of(names.begin(), names.end(), [&](const std::string& name) { return column_named(name); });
}

void csv_reader::guess_delimiter(const std::string& delimiters) {
  delimiter_ = delimiters.front();
  std::optional<text_line> line = take_line();
  while (line && trim(line->text).empty())
    line = take_line();
  if (!line)
    return;
  const auto fitting = std::find_if(delimiters.begin(), delimiters.end(), [&](char delimiter) {
    return split_line(line->text, delimiter).size() == columns_.size();
  });
  if (fitting != delimiters.end())
    delimiter_ = *fitting;
  unread_.push_back(std::move(*line));
}

void csv_reader::name_columns() {
  while (columns_.back().empty())
    columns_.pop_back();
  std::set<std::string_view> seen;
  for (std::string& name : columns_) {
    if (name.empty())
      name = fmt::format("column_{}", &name - columns_.data() + 1);
    if (!is_utf8(name))
      refuse("the column name {} is not UTF-8; save the file as UTF-8", in_quotes(name));
    if (!seen.insert(name).second)
      refuse("has two columns named {}", in_quotes(name));
  }
}

std::optional<std::size_t> csv_reader::column_named(std::string_view name) const {
  auto found = std::find(columns_.begin(), columns_.end(), name);
  if (found == columns_.end())
    found = std::find_if(columns_.begin(), columns_.end(),
                         [&](const std::string& column) { return same_ignoring_case(column, name); });
  return found == columns_.end() ? std::nullopt : std::optional{static_cast<std::size_t>(found - columns_.begin())};
}

std::optional<csv_row> csv_reader::next() {
  while (auto line = take_line()) {
    if (line->too_long)
      return csv_row{line->number,
                     {},
                     fmt::format("the line is longer than {}", format_bytes(line_reader::longest_line)),
                     std::move(line->text)};
    csv_row row{line->number, {}, {}, std::move(line->text)};
    bool is_whole = true;
    if (delimiter_ != ' ' && row.text.find('"') == std::string::npos) {
      row.cells.reserve(columns_.size());
      split_unquoted(row.text, delimiter_, row.cells);
    } else {
      splitter first{delimiter_, false};
      first.feed(row.text);
      row.cells = std::move(first.cells);
      is_whole = first.whole || trim(row.text).empty();
    }
    if (!is_whole)
      read_long_row(row);
    else if (is_blank(row.cells) || row.cells == header_)
      continue;
    else
      fit_to_columns(row);
    return row;
  }
  return std::nullopt;
}

void csv_reader::read_long_row(csv_row& row) {
  splitter joined{delimiter_, true};
  std::vector<text_line> borrowed;
  std::size_t bytes = 0;
  for (bool sound = joined.feed(row.text); sound && !joined.whole && bytes <= limits::event_bytes;) {
    std::optional<text_line> line = take_line();
    if (!line)
      break;
    sound = joined.feed(line->text);
    bytes += line->text.size() + 1;
    borrowed.push_back(std::move(*line));
  }
  row.cells = std::move(joined.cells);
  fit_to_columns(row);
  if (joined.whole && row.problem.empty()) {
    for (const text_line& each : borrowed)
      row.text.append("\n").append(each.text);
    return;
  }
  if (!joined.whole)
    row.problem = "a quote opens a cell, and none closes it";
  unread_.insert(unread_.begin(), std::move_iterator{borrowed.begin()}, std::move_iterator{borrowed.end()});
}

void csv_reader::fit_to_columns(csv_row& row) const {
  while (row.cells.size() > columns_.size() && row.cells.back().empty())
    row.cells.pop_back();
  if (row.cells.size() != columns_.size())
    row.problem = fmt::format("the row has {} cells, and there are {} columns", row.cells.size(), columns_.size());
  else if (!std::all_of(row.cells.begin(), row.cells.end(), is_utf8))
    row.problem = "the row is not UTF-8; save the file as UTF-8, or give its `encoding`";
}

void csv_reader::put_typed(packer& out, std::string_view column, std::string_view cell, bool is_numeric) const {
  const auto plain = decimal_ == ',' && cell.find('.') != std::string_view::npos ? std::nullopt : plain_number(cell);
  if (plain) {
    out.put(*plain);
    return;
  }
  // Elsewhere, "4,5" may be a list and "+86 138" a telephone number.
  const bool comma_is_free = delimiter_ == ';' && cell.find(',') != std::string_view::npos;
  const bool may_be_local =
      is_numeric || comma_is_free || (decimal_ && cell.find_first_of(",.") != std::string_view::npos);
  const local_number local = may_be_local ? read_local_number(cell, decimal_) : local_number{};
  if (local.ambiguous)
    refuse(R"({} in column {} could be two numbers; set decimal to "." or ",")", in_quotes(cell), in_quotes(column));
  if (local.reading)
    out.put(*local.reading);
  else
    out.put(cell);
}

} // namespace troupe
