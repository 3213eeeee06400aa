#pragma once

#include "schemas/commands.hpp"

namespace troupe {

/// Splits at white space that is outside quotes and brackets. Throws a refusal.
std::vector<std::string> split_words(std::string_view line);

/// A word without the quotes round it, if it has any.
std::string unquote(std::string_view word);

/// Packs a command's fields from `name=value` words, bare words that stand for its required
/// fields in order, or one `{...}`. `lease` stands in for a lease that is not given.
std::string read_fields(const command_spec& command, std::span<const std::string> words, const std::string& lease);

} // namespace troupe
