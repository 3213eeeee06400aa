#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string_view>

namespace troupe {

/// XXH3. Placement, checksums and made-up ids are stored, so this can never change.
inline std::uint64_t hash_of(std::string_view bytes, std::uint64_t seed = 0) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

} // namespace troupe
