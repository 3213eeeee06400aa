#pragma once

#include "schemas/error.hpp"
#include "schemas/limits.hpp"

#include <array>

namespace troupe {

/// Finds where a MessagePack value ends in bytes that arrive in pieces. A value is refused as
/// soon as its heads show that it will break a limit, and each byte is looked at once.
class framer {
public:
  explicit framer(std::size_t most_bytes = limits::request_bytes) : most_bytes_{most_bytes} {}

  void set_limit(std::size_t most_bytes) { most_bytes_ = most_bytes; }

  /// `bytes` must begin where the value begins, on every call until it is whole.
  /// Gives the value's size, or 0 while more is needed.
  result<std::size_t> measure(std::string_view bytes);

private:
  std::size_t most_bytes_;
  std::size_t scanned_ = 0;
  std::uint64_t pending_ = 1; ///< Values still to come. Each takes at least a byte.
  std::size_t depth_ = 0;
  std::array<std::uint64_t, limits::nesting> closes_at_{}; ///< `pending_` when each level ends.
};

/// Whether the bytes are one value, and no more.
inline bool is_whole_value(std::string_view bytes) {
  const result<std::size_t> size = framer{}.measure(bytes);
  return size && *size > 0 && *size == bytes.size();
}

} // namespace troupe
