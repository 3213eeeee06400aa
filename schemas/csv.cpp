#include "schemas/csv.hpp"

#include "schemas/json.hpp"
#include "schemas/text.hpp"

#include <csv.h>
#include <fmt/format.h>

#include <utility>

namespace troupe {

std::string csv_line(value cells) {
  std::string line;
  const char* separator = "";
  for (const value cell : cells.items()) {
    line += std::exchange(separator, ",");
    if (!cell.is_string() && !cell.is_list() && !cell.is_map()) {
      line += cell.is_nil() ? "" : to_json(cell);
      continue;
    }
    std::string text = text_of(cell);
    if (text.find_first_of("=+-@\t\r") == text.find_first_not_of(' ') && !trim(text).empty())
      text = fmt::format("'{}", text);
    std::string quoted(2 * text.size() + 2, '\0');
    quoted.resize(csv_write(quoted.data(), quoted.size(), text.data(), text.size()));
    line += quoted;
  }
  return line + "\r\n";
}

} // namespace troupe
