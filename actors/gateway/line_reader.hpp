#pragma once

#include "actors/gateway/byte_source.hpp"
#include "schemas/limits.hpp"

namespace troupe {

struct text_line {
  std::uint64_t number;
  std::string text; ///< Without its end, and cut short if it is too long.
  bool too_long = false;
};

/// Reads UTF-8 a line at a time. LF, CRLF and CR each end a line.
class line_reader {
public:
  static constexpr std::size_t longest_line = mib;

  /// The source must outlive it. Throws a refusal, as `next` does.
  explicit line_reader(byte_source& source);

  std::optional<text_line> next();

private:
  byte_source& source_;
  std::string_view unread_;
  std::uint64_t lines_ = 0;
  bool after_return_ = false;
};

} // namespace troupe
