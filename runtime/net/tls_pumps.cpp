#include "runtime/net/tls_pumps.hpp"

#include "schemas/limits.hpp"

#include <poll.h>
#include <sys/socket.h>

namespace troupe {
namespace {

/// One socket, and what waits to be written to it.
struct side {
  /// It is read only while the other side has nothing waiting, which bounds what is held.
  pollfd watch(const side& other) const {
    return {socket.get(),
            static_cast<short>(POLLRDHUP | (other.unsent.empty() ? POLLIN : 0) | (unsent.empty() ? 0 : POLLOUT)), 0};
  }

  /// Returns false if the socket has failed.
  bool flush() {
    const ssize_t sent =
        unsent.empty() ? 0 : send(socket.get(), unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    unsent.erase(0, static_cast<std::size_t>(std::max<ssize_t>(sent, 0)));
    return sent >= 0 || errno == EAGAIN || errno == EINTR;
  }

  std::string_view read(const pollfd& watched, std::string& buffer) const {
    const ssize_t got =
        (watched.revents & POLLIN) != 0 ? recv(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT) : 0;
    return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0))};
  }

  descriptor socket;
  std::string unsent = {};
};

void run_pump(side wire, side plain, tls_channel& channel, const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "tls");
  std::string buffer(128 * kib, '\0');
  while (!stop.stop_requested() && wire.flush() && plain.flush()) {
    std::array watched{wire.watch(plain), plain.watch(wire)};
    poll(watched.data(), watched.size(), 200);
    if (((watched[0].revents | watched[1].revents) & (POLLRDHUP | POLLHUP | POLLERR)) != 0)
      return;
    if (const std::string_view got = wire.read(watched[0], buffer); !got.empty() && channel.take(got, plain.unsent))
      return;
    channel.give(plain.read(watched[1], buffer));
    channel.drain(wire.unsent);
  }
}

} // namespace

descriptor tls_pumps::make_plain(blocking_socket socket) {
  if (!socket.channel_)
    return socket.release();
  auto [ours, theirs] = socket_pair();
  const std::lock_guard lock{mutex_};
  pumps_.remove_if([](const pump& each) { return each.has_ended.load(); });
  pump& added = pumps_.emplace_back();
  added.thread =
      std::jthread{[&added, socket = std::move(socket), near = std::move(ours)](const std::stop_token& stop) mutable {
        run_pump({socket.release()}, {std::move(near), std::move(socket.unread_)}, *socket.channel_, stop);
        added.has_ended = true;
      }};
  return std::move(theirs);
}

} // namespace troupe
