#pragma once

#include "schemas/error.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace troupe {

/// Owns a file descriptor.
class descriptor {
public:
  explicit descriptor(int number = -1) : number_{number} {}
  descriptor(descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~descriptor() {
    if (number_ >= 0)
      close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

private:
  int number_;
};

/// Why the last system call failed.
inline std::string system_problem() { return std::generic_category().message(errno); }

/// Two sockets that are joined to each other. Throws `busy`.
inline std::pair<descriptor, descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    refuse(error_code::busy, "cannot open a connection: {}", system_problem());
  return {descriptor{ends[0]}, descriptor{ends[1]}};
}

} // namespace troupe
