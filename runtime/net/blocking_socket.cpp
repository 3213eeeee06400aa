#include "runtime/net/blocking_socket.hpp"

#include "schemas/limits.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <memory>

namespace troupe {

blocking_socket::blocking_socket(const endpoint& to) : name_{to.text()} {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(to.host.c_str(), std::to_string(to.port).c_str(), &wanted, &found); status != 0)
    refuse(error_code::unavailable, "cannot connect to {}: {}", name_, gai_strerror(status));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses{found, freeaddrinfo};
  for (; found != nullptr; found = found->ai_next) {
    socket_ = descriptor{socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    const timeval patience{60, 0};
    const int on = 1;
    setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(socket_.get(), found->ai_addr, found->ai_addrlen) == 0)
      return;
  }
  refuse(error_code::unavailable, "cannot connect to {}: {}", name_, system_problem());
}

void blocking_socket::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0)
      refuse(error_code::outcome_unknown, "lost the connection to {}: {}", name_, system_problem());
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
}

bool blocking_socket::receive(std::string& buffer, duration timeout) {
  pollfd watched{socket_.get(), POLLIN, 0};
  const int ready = poll(&watched, 1, static_cast<int>(timeout.count()));
  if (ready == 0)
    refuse(error_code::outcome_unknown, "{} did not answer in {}", name_, format_duration(timeout));
  if (ready < 0)
    refuse(error_code::outcome_unknown, "stopped waiting for {}: {}", name_, system_problem());
  thread_local std::array<char, 64 * kib> piece;
  const ssize_t got = recv(socket_.get(), piece.data(), piece.size(), 0);
  if (got < 0)
    refuse(error_code::outcome_unknown, "lost the connection to {}: {}", name_, system_problem());
  buffer.append(piece.data(), static_cast<std::size_t>(got));
  return got > 0;
}

void blocking_socket::stop_sending() { shutdown(socket_.get(), SHUT_WR); }

} // namespace troupe
