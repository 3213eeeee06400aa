#pragma once

#include "schemas/field.hpp"

namespace troupe {

/// Converts with iconv. Gives nothing if `to` lacks a character, the text is not valid in `from`,
/// or either name is unknown.
std::optional<std::string> transcode(std::string_view text, const std::string& from, const std::string& to);

inline const std::string utf8 = "UTF-8";

/// Reads an encoding's name. Throws a refusal.
std::string read_encoding(const field& given);

} // namespace troupe
