#pragma once

#include <cstddef>

namespace troupe {

/// Starts to fetch memory into the processor's cache, and does not wait.
inline void prefetch(const void* start, std::size_t bytes) {
  constexpr std::size_t line_bytes = 64;
  const char* const first = static_cast<const char*>(start);
  for (std::size_t offset = 0; offset < bytes; offset += line_bytes)
    __builtin_prefetch(first + offset);
  if (bytes > 0)
    __builtin_prefetch(first + bytes - 1);
  // GCC would find that this function has no effect, and drop calls of it.
  asm volatile("");
}

} // namespace troupe
