#include "actors/gateway/cells.hpp"

#include "schemas/text.hpp"

#include <re2/re2.h>

namespace troupe {
namespace {

std::optional<number> read_with_mark(std::string_view cell, char decimal) {
  static const RE2 with_point{R"(-?(\d+|\d{1,3}([, '\x{a0}\x{202f}]\d{3})+)(\.\d+)?([eE][-+]?\d+)?)"};
  static const RE2 with_comma{R"(-?(\d+|\d{1,3}([. '\x{a0}\x{202f}]\d{3})+)(,\d+)?([eE][-+]?\d+)?)"};
  if (!RE2::FullMatch(cell, decimal == '.' ? with_point : with_comma))
    return std::nullopt;
  std::string plain;
  for (const char letter : cell)
    if (letter == decimal)
      plain += '.';
    else if (std::string_view{"0123456789eE+-"}.find(letter) != std::string_view::npos)
      plain += letter;
  return plain_number(plain);
}

} // namespace

void put_cell(packer& out, std::string_view cell) {
  if (const auto plain = plain_number(cell))
    out.put(*plain);
  else
    out.put(cell);
}

std::string_view cell_id(std::string_view cell) {
  if (!cell.ends_with(".0"))
    return cell;
  const std::size_t point = cell.find_first_not_of("0123456789", cell.starts_with('-') ? 1 : 0);
  const bool is_whole = point != std::string_view::npos && point > 0 && cell.substr(point) == ".0";
  return is_whole && plain_number(cell) ? cell.substr(0, point) : cell;
}

std::optional<number> read_declared_number(std::string_view text, std::optional<char> decimal) {
  while (text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9')
    text.remove_prefix(1);
  const auto plain = decimal == ',' ? std::nullopt : plain_number(text);
  return plain ? plain : read_local_number(text, decimal).reading;
}

local_number read_local_number(std::string_view cell, std::optional<char> decimal) {
  cell.remove_prefix(cell.starts_with('+') ? 1 : 0);
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  if (cell.empty() || !is_digit(cell.back()) || (cell.front() != '-' && !is_digit(cell.front())))
    return {};
  if (decimal)
    return {read_with_mark(cell, *decimal)};
  const auto by_point = read_with_mark(cell, '.');
  const auto by_comma = read_with_mark(cell, ',');
  if (by_point && by_comma && *by_point != *by_comma)
    return {std::nullopt, true};
  return {by_point ? by_point : by_comma};
}

} // namespace troupe
