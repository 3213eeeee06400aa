#pragma once

#include "schemas/value.hpp"

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace troupe {

bool is_utf8(std::string_view bytes);

/// Without white space at either end, no-break and ideographic spaces included.
std::string_view trim(std::string_view text);

bool same_ignoring_case(std::string_view left, std::string_view right);

/// Takes as long however much of a guess is right.
bool same_secret(std::string_view guess, std::string_view secret);

std::string upper_case(std::string_view text);
std::string lower_case(std::string_view text);

/// The pieces between separators, trimmed, without those that are empty.
std::vector<std::string_view> split_text(std::string_view text, std::string_view separator);

/// With control characters and stray bytes escaped, so that it is safe on a screen or in a log.
std::string printable(std::string_view text);

/// A user's text as a message shows it: printable, in quotes, and cut short if long.
std::string in_quotes(std::string_view text);

/// Says that `given` is no valid `what`, and offers the nearest of `valid`.
std::string unknown(std::string_view what, std::string_view given, std::span<const std::string_view> valid);

/// The number that `text` plainly is, unless taking it for one would lose something, as with 007.
std::optional<number> plain_number(std::string_view text);

/// The decimal text of a whole number that is known to be exact.
std::optional<std::string> whole_text(value subject);

std::string format_bytes(std::size_t bytes);

/// Big-endian, so that keys sort as their numbers do.
std::string sortable(std::uint64_t whole, std::size_t bytes);

} // namespace troupe
