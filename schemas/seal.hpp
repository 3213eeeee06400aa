#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace troupe {

/// The version of a data folder, and that of the seal on its records. docs/storage.md describes both.
constexpr int folder_format = 6;
constexpr std::uint8_t format_version = 1;

/// Stored bytes are not what was written, or not in a format that this release knows.
class damage : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

constexpr std::size_t seal_bytes = 9;

/// Writes the format version, a checksum and `content`, `seal_bytes + content.size()` in all.
/// The checksum covers `key` too, so a record that turns up under another key is refused.
void seal(char* out, std::string_view key, std::string_view content);

/// The content of a sealed record. Throws `damage`.
std::string_view unseal(std::string_view key, std::string_view sealed);

} // namespace troupe
