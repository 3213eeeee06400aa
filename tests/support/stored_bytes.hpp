#pragma once

#include "tests/check.hpp"

namespace troupe::testing {

inline void replace_in(const std::filesystem::path& file, std::string_view from, std::string_view to) {
  std::string bytes = read_file(file);
  REQUIRE(contains(bytes, from));
  for (std::size_t at = bytes.find(from); at != std::string::npos; at = bytes.find(from, at + 1))
    bytes.replace(at, from.size(), to);
  write_file(file, bytes);
}

/// Whether any file in the folder has those bytes.
inline bool is_anywhere_in(const std::filesystem::path& folder, std::string_view bytes) {
  for (const auto& each : std::filesystem::recursive_directory_iterator{folder})
    if (each.is_regular_file() && contains(read_file(each), bytes))
      return true;
  return false;
}

} // namespace troupe::testing
