#pragma once

#include "schemas/field.hpp"

#include <memory>

namespace troupe {

inline const std::string utf8 = "UTF-8";

/// Converts text with iconv, in as many pieces as it comes in.
class transcoder {
public:
  transcoder(const std::string& from, const std::string& to);

  bool is_known() const { return converter_ != nullptr; }
  /// Converts what it can, and leaves in `text` the start of a character that is cut off. A byte
  /// that cannot be converted becomes 0xff, which is no UTF-8. Returns whether there was none.
  bool convert(std::string_view& text, std::string& out);

private:
  std::shared_ptr<void> converter_;
};

/// Gives nothing if `to` lacks a character, the text is not valid in `from`, or either name is unknown.
std::optional<std::string> transcode(std::string_view text, const std::string& from, const std::string& to);

/// Reads an encoding's name. Throws a refusal.
std::string read_encoding(const field& given);

} // namespace troupe
