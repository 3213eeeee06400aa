#include "schemas/terminal_sheet.hpp"

#include "schemas/terminal.hpp"
#include "schemas/text.hpp"

#include <re2/re2.h>

namespace troupe {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 5> limit_columns{
    {{"per_second", "1s"}, {"per_minute", "1m"}, {"per_hour", "1h"}, {"per_day", "day"}, {"per_month", "month"}}};

/// By the names that the cluster file uses.
using named_cells = std::map<std::string, std::string, std::less<>>;

named_cells name_cells(const sheet_row& row) {
  std::vector<std::string_view> known{terminal_definition::keys.begin(), terminal_definition::keys.end()};
  std::erase(known, "limits");
  known.insert(known.end(), {"used", "note", "notes", "comment"});
  for (const auto& each : limit_columns)
    known.push_back(each.first);
  named_cells cells;
  for (const auto& [column, cell] : row.cells) {
    const std::string name = lower_case(column);
    if (std::find(known.begin(), known.end(), name) == known.end())
      refuse("{}", unknown("column", column, known));
    if (!cells.emplace(name, cell).second)
      refuse("there are two columns named {}", in_quotes(name));
  }
  return cells;
}

/// Spreadsheets set thousands apart, and data frames add a fraction of nothing.
std::string plain_count(std::string cell) {
  static const RE2 grouped{R"([1-9]\d{0,2}([,.' \x{a0}\x{202f}]\d{3})+([.,]00?)?|\d+[.,]00?)"};
  static const RE2 marks{R"([.,]00?$|\D)"};
  if (RE2::FullMatch(cell, grouped))
    RE2::GlobalReplace(&cell, marks, "");
  return cell;
}

/// A column replaces the entry's limit of the same period, and leaves its others.
std::string limits_in(const named_cells& cells, const field& entry) {
  std::vector<std::pair<std::string, std::string>> wanted;
  for (const auto& [column, per] : limit_columns)
    if (const auto cell = cells.find(column); cell != cells.end())
      wanted.emplace_back(per, plain_count(cell->second));
  collector limits;
  bool is_monthly = false;
  const auto add = [&](const std::string& per, const std::string& commands, const field& used) {
    const bool takes_cell = per == "month" && cells.contains("used");
    is_monthly = is_monthly || per == "month";
    limits.add().put_map("commands", commands, "per", per, "used",
                         takes_cell ? plain_count(cells.at("used"))
                         : used     ? used.text()
                                    : "0");
  };
  for (const field& given : entry["limits"].one_or_many()) {
    const std::string per = given["per"].text();
    if (std::none_of(wanted.begin(), wanted.end(), [&](const auto& each) {
          return each.first == per || (parse_duration(per) && parse_duration(per) == parse_duration(each.first));
        }))
      add(per, given["commands"].text(), given["used"]);
  }
  for (const auto& [per, commands] : wanted)
    add(per, commands, field{value{}});
  if (cells.contains("used") && !is_monthly)
    refuse("`used` counts against a monthly limit, and this terminal has none");
  return limits.as_list();
}

} // namespace

std::string terminal_in(const sheet_row& row, const field& entry) {
  const named_cells cells = name_cells(row);
  collector made;
  for (const std::string_view key : terminal_definition::keys) {
    const auto cell = cells.find(key);
    if (key == "limits") {
      made.add().put_all(key, raw{limits_in(cells, entry)});
    } else if (cell == cells.end()) {
      made.add().put_all(key, entry[key].content());
    } else if (key == "tags" || key == "nodes") {
      std::string words = cell->second;
      std::replace_if(
          words.begin(), words.end(), [](char letter) { return letter == ';' || letter == '|'; }, ',');
      made.add().put_all(key, split_text(words, ","));
    } else {
      made.add().put_all(key, cell->second);
    }
  }
  return made.as_map();
}

} // namespace troupe
