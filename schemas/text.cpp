#include "schemas/text.hpp"

#include "schemas/limits.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>
#include <openssl/crypto.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <vector>

namespace troupe {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

char lower(char letter) { return absl::ascii_tolower(static_cast<unsigned char>(letter)); }

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits{text.begin(), std::find_if_not(text.begin(), text.end(), is_digit)};
  text.remove_prefix(digits.size());
  return digits;
}

bool take(std::string_view& text, std::string_view any_of) {
  const bool found = !text.empty() && any_of.find(text.front()) != std::string_view::npos;
  text.remove_prefix(found ? 1 : 0);
  return found;
}

std::size_t significant_digits(std::string_view whole, std::string_view fraction) {
  const std::string digits = std::string{whole}.append(fraction);
  const std::size_t first = digits.find_first_not_of('0');
  return first == std::string::npos ? 0 : digits.find_last_not_of('0') - first + 1;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (lower(letter) == lower(to[at - 1]) ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

/// The bytes of the first character, or 0 if it is a control character or no character at all.
std::size_t visible_width(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  if (first < 0x80)
    return first >= 0x20 && first != 0x7f ? 1 : 0;
  const std::string_view letter = text.substr(0, static_cast<std::size_t>(std::countl_one(first)));
  const bool is_control = letter >= "\xc2\x80" && letter <= "\xc2\x9f";
  return is_utf8(letter) && !is_control ? letter.size() : 0;
}

} // namespace

bool is_utf8(std::string_view bytes) {
  // Most text here is a few ASCII letters, for which the vector code costs more than it saves.
  unsigned seen = 0;
  for (const char byte : bytes)
    seen |= static_cast<unsigned char>(byte);
  return seen < 0x80 || simdjson::validate_utf8(bytes.data(), bytes.size());
}

std::string_view trim(std::string_view text) {
  const auto is_solid = [](char letter) { return letter > ' '; };
  if (text.empty() || (is_solid(text.front()) && is_solid(text.back())))
    return text;
  constexpr std::array<std::string_view, 8> spaces{" ", "\t", "\r", "\n", "\u00a0", "\u3000", "\u200b", "\ufeff"};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : spaces) {
      text.remove_prefix(text.starts_with(space) ? space.size() : 0);
      text.remove_suffix(text.ends_with(space) ? space.size() : 0);
    }
  }
  return text;
}

bool same_ignoring_case(std::string_view left, std::string_view right) {
  return absl::EqualsIgnoreCase({left.data(), left.size()}, {right.data(), right.size()});
}

bool same_secret(std::string_view guess, std::string_view secret) {
  const bool starts_alike = CRYPTO_memcmp(guess.data(), secret.data(), std::min(guess.size(), secret.size())) == 0;
  return starts_alike && guess.size() == secret.size();
}

std::string upper_case(std::string_view text) { return absl::AsciiStrToUpper({text.data(), text.size()}); }

std::string lower_case(std::string_view text) { return absl::AsciiStrToLower({text.data(), text.size()}); }

std::vector<std::string_view> split_text(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (const std::string_view piece = trim(text.substr(0, end)); !piece.empty())
      pieces.push_back(piece);
    text.remove_prefix(std::min(end + separator.size(), text.size()));
  }
  return pieces;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t width = visible_width(text);
    if (width > 0)
      shown += text.substr(0, width);
    else if (text.front() == '\n')
      shown += "\\n";
    else
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    text.remove_prefix(std::max<std::size_t>(width, 1));
  }
  return shown;
}

std::string in_quotes(std::string_view text) {
  std::size_t kept = std::min<std::size_t>(text.size(), 80);
  while (kept < text.size() && kept > 76 && (static_cast<unsigned char>(text[kept]) & 0xc0U) == 0x80)
    --kept;
  return fmt::format("\"{}{}\"", printable(text.substr(0, kept)), kept < text.size() ? "..." : "");
}

std::string unknown(std::string_view what, std::string_view given, std::span<const std::string_view> valid) {
  if (valid.empty())
    return fmt::format("unknown {} {}; there are none", what, in_quotes(given));
  const std::string_view compared = given.substr(0, 64);
  const auto nearest = std::min_element(valid.begin(), valid.end(), [&](auto left, auto right) {
    const auto distance = [&](std::string_view name) {
      const std::size_t dot = name.find('.');
      return dot != std::string_view::npos && name.substr(dot + 1) == compared ? 0 : edit_distance(compared, name);
    };
    return distance(left) < distance(right);
  });
  return fmt::format("unknown {} {}; the nearest is {}", what, in_quotes(given), in_quotes(*nearest));
}

std::optional<number> plain_number(std::string_view text) {
  std::string_view rest = text;
  const bool negative = take(rest, "-");
  const std::string_view whole = take_digits(rest);
  const bool has_point = take(rest, ".");
  const std::string_view fraction = take_digits(rest);
  const bool has_exponent = take(rest, "eE");
  // 12E3 is as likely a product code, so an exponent needs a point or a sign beside it.
  if (has_exponent && (!(take(rest, "+-") || has_point) || take_digits(rest).empty()))
    return std::nullopt;
  if (!rest.empty() || (has_point ? fraction.empty() : whole.empty()) || (whole.size() > 1 && whole[0] == '0'))
    return std::nullopt;
  if (!has_exponent && fraction.find_first_not_of('0') == std::string_view::npos) {
    std::uint64_t magnitude = 0;
    std::from_chars(whole.begin(), whole.end(), magnitude);
    if (whole.size() >= 20 || (negative && magnitude > std::uint64_t{1} << 63U))
      return std::nullopt;
    return negative ? -static_cast<number>(magnitude) : static_cast<number>(magnitude);
  }
  double real = 0;
  if (std::from_chars(text.begin(), text.end(), real).ec != std::errc{} ||
      (text.size() > 17 && significant_digits(whole, fraction) > 17))
    return std::nullopt;
  return real;
}

std::optional<std::string> whole_text(value subject) {
  if (subject.kind() == type::natural)
    return std::to_string(subject.natural());
  if (subject.kind() == type::integer)
    return std::to_string(subject.integer());
  const number real = subject.number();
  const number exact_up_to = subject.kind() == type::real32 ? 0x1p24L : 0x1p53L;
  if (!subject.is_number() || real != std::floor(real) || std::abs(real) > exact_up_to)
    return std::nullopt;
  return std::to_string(static_cast<std::int64_t>(real));
}

std::string format_bytes(std::size_t bytes) {
  for (const auto& [unit, name] : {std::pair{gib, "GiB"}, {mib, "MiB"}, {kib, "KiB"}})
    if (bytes >= unit)
      return fmt::format("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(unit), name);
  return fmt::format("{} B", bytes);
}

std::string sortable(std::uint64_t whole, std::size_t bytes) {
  std::string digits(bytes, '\0');
  for (; bytes > 0; whole >>= 8U)
    digits[--bytes] = static_cast<char>(whole);
  return digits;
}

} // namespace troupe
