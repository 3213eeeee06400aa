#pragma once

#include <sys/random.h>

#include <cstdint>
#include <stdexcept>

namespace troupe {

inline std::uint64_t secure_random() {
  std::uint64_t bits = 0;
  if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
    throw std::runtime_error{"the system gave no random numbers"};
  return bits;
}

} // namespace troupe
