#pragma once

#include "schemas/value.hpp"

#include <string>

namespace troupe {

/// Packs one JSON value. Throws a refusal.
std::string from_json(std::string_view json);

/// One line of JSON. Binary data becomes printable text, and an infinite number null.
std::string to_json(value subject);

/// A value as a key, or as a part of a longer text. Empty for nil.
std::string text_of(value content);

} // namespace troupe
