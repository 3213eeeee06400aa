#include "schemas/seal.hpp"

#include "schemas/hash.hpp"

#include <endian.h>
#include <fmt/core.h>

#include <cstring>

namespace troupe {
namespace {

std::uint64_t checksum(std::string_view key, std::string_view content) {
  return htole64(hash_of(content, hash_of(key)));
}

} // namespace

void seal(char* out, std::string_view key, std::string_view content) {
  const std::uint64_t sum = checksum(key, content);
  *out = static_cast<char>(format_version);
  std::memcpy(out + 1, &sum, sizeof sum);
  content.copy(out + seal_bytes, content.size());
}

std::string_view unseal(std::string_view key, std::string_view sealed) {
  if (sealed.size() < seal_bytes)
    throw damage{"a stored record is damaged: it is cut short"};
  if (const auto version = static_cast<std::uint8_t>(sealed.front()); version != format_version)
    throw damage{fmt::format("a stored record is damaged or newer: it has format {}, and this release reads format {}",
                             version, format_version)};
  const std::string_view content = sealed.substr(seal_bytes);
  const std::uint64_t sum = checksum(key, content);
  if (std::memcmp(sealed.data() + 1, &sum, sizeof sum) != 0)
    throw damage{"a stored record is damaged: its checksum is wrong"};
  return content;
}

} // namespace troupe
