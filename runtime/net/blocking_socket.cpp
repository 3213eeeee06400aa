#include "runtime/net/blocking_socket.hpp"

#include "schemas/limits.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <memory>

namespace troupe {

namespace {

/// Tries each of the addresses, until `use` takes a socket for one.
template <class Use>
descriptor first_usable(const endpoint& where, std::string_view action, Use use) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(where.host.c_str(), std::to_string(where.port).c_str(), &wanted, &found);
      status != 0)
    refuse(error_code::unavailable, "cannot {} {}: {}", action, where.text(), gai_strerror(status));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses{found, freeaddrinfo};
  std::string problem;
  for (; found != nullptr; found = found->ai_next) {
    descriptor made{socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    const int on = 1;
    setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(made.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (use(made.get(), *found))
      return made;
    problem = errno == EINPROGRESS ? "no answer" : system_problem();
  }
  refuse(error_code::unavailable, "cannot {} {}: {}", action, where.text(), problem);
}

} // namespace

blocking_socket::blocking_socket(const endpoint& to, duration patience, const descriptor* beside) : name_{to.text()} {
  socket_ = first_usable(to, "connect to", [&](int made, const addrinfo& address) {
    const timeval limit{patience / 1s, patience % 1s / 1us};
    setsockopt(made, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    sockaddr_in6 local{};
    socklen_t size = sizeof local;
    if (beside != nullptr && getsockname(beside->get(), reinterpret_cast<sockaddr*>(&local), &size) == 0 &&
        local.sin6_family == address.ai_family) {
      local.sin6_port = 0; // It is in the same place for IPv4.
      setsockopt(made, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &size, sizeof size);
      if (bind(made, reinterpret_cast<sockaddr*>(&local), size) != 0)
        return false;
    }
    return connect(made, address.ai_addr, address.ai_addrlen) == 0;
  });
}

descriptor blocking_socket::listen(const endpoint& where) {
  return first_usable(where, "listen on", [](int made, const addrinfo& address) {
    return bind(made, address.ai_addr, address.ai_addrlen) == 0 && ::listen(made, SOMAXCONN) == 0;
  });
}

void blocking_socket::secure(tls_channel channel, duration timeout) {
  channel_ = std::move(channel);
  send_records();
  for (const instant deadline = read_steady_clock() + timeout; !channel_->is_open();)
    if (!receive_records(timeout) || read_steady_clock() > deadline)
      refuse(error_code::unavailable, "{} did not finish a TLS handshake", name_);
}

void blocking_socket::send_records() {
  std::string wire;
  channel_->drain(wire);
  send_as_is(wire);
}

bool blocking_socket::receive_records(duration timeout) {
  std::string wire;
  if (channel_->has_ended() || !receive_as_is(wire, timeout, ~std::size_t{0}))
    return false;
  const auto failure = channel_->take(wire, unread_);
  send_records();
  if (failure)
    refuse(channel_->is_open() ? error_code::outcome_unknown : error_code::denied, "TLS with {}: {}", name_, *failure);
  return true;
}

void blocking_socket::send(std::string_view bytes) {
  if (!channel_)
    return send_as_is(bytes);
  channel_->give(bytes);
  send_records();
}

bool blocking_socket::receive(std::string& buffer, duration timeout, std::size_t most) {
  if (!channel_)
    return receive_as_is(buffer, timeout, most);
  while (unread_.empty())
    if (!receive_records(timeout))
      return false;
  buffer.append(unread_, 0, most);
  unread_.erase(0, most);
  return true;
}

void blocking_socket::send_as_is(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0)
      refuse(error_code::outcome_unknown, "lost the connection to {}: {}", name_, system_problem());
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
}

bool blocking_socket::receive_as_is(std::string& buffer, duration timeout, std::size_t most) {
  pollfd watched{socket_.get(), POLLIN, 0};
  const int ready = poll(&watched, 1, static_cast<int>(timeout.count()));
  if (ready == 0)
    refuse(error_code::outcome_unknown, "{} did not answer in {}", name_, format_duration(timeout));
  if (ready < 0)
    refuse(error_code::outcome_unknown, "stopped waiting for {}: {}", name_, system_problem());
  return read_as_is(buffer, most);
}

bool blocking_socket::read_as_is(std::string& buffer, std::size_t most) {
  thread_local std::array<char, 64 * kib> piece;
  const ssize_t got = recv(socket_.get(), piece.data(), std::min(piece.size(), most), MSG_DONTWAIT);
  if (got < 0 && errno == EAGAIN)
    return true;
  if (got < 0)
    refuse(error_code::outcome_unknown, "lost the connection to {}: {}", name_, system_problem());
  buffer.append(piece.data(), static_cast<std::size_t>(got));
  return got > 0;
}

void blocking_socket::send_some(std::string& bytes) {
  if (channel_) {
    channel_->give(bytes);
    channel_->drain(unsent_);
  } else if (unsent_.empty()) {
    unsent_.swap(bytes);
  } else {
    unsent_ += bytes;
  }
  bytes.clear();
  const std::string_view rest = std::string_view{unsent_}.substr(unsent_start_);
  const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent < 0 && errno != EAGAIN)
    refuse(error_code::outcome_unknown, "lost the connection to {}: {}", name_, system_problem());
  unsent_start_ += static_cast<std::size_t>(std::max<ssize_t>(sent, 0));
  if (2 * unsent_start_ >= unsent_.size())
    unsent_.erase(0, std::exchange(unsent_start_, 0));
}

bool blocking_socket::receive_some(std::string& buffer) {
  if (!channel_)
    return read_as_is(buffer, ~std::size_t{0});
  std::string wire;
  if (channel_->has_ended() || !read_as_is(wire, ~std::size_t{0}))
    return false;
  if (const auto failure = channel_->take(wire, buffer))
    refuse(error_code::outcome_unknown, "TLS with {}: {}", name_, *failure);
  channel_->drain(unsent_);
  return true;
}

void blocking_socket::stop_sending() { shutdown(socket_.get(), SHUT_WR); }

} // namespace troupe
