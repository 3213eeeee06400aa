#include "runtime/gateway/http_server.hpp"

#include "schemas/limits.hpp"

#include <poll.h>

#include <future>
#include <list>

namespace troupe {
namespace {

constexpr std::size_t head_bytes = 32 * kib;
constexpr duration head_time = 10s;
constexpr duration idle_time = 2s;
constexpr std::size_t most_connections = 1000;

/// A thread for each connection, so that those that wait hold up no other.
class connection_threads final : public httplib::TaskQueue {
public:
  void enqueue(std::function<void()> work) override {
    threads_.remove_if([](const auto& each) { return each.wait_for(0s) == std::future_status::ready; });
    // Later connections wait in the kernel.
    while (threads_.size() >= most_connections)
      threads_.remove_if([](const auto& each) { return each.wait_for(10us) == std::future_status::ready; });
    threads_.push_back(std::async(std::launch::async, std::move(work)));
  }
  void shutdown() override { threads_.clear(); }

private:
  std::list<std::future<void>> threads_;
};

class connection final : public httplib::Stream {
public:
  connection(int accepted, const std::atomic<bool>& is_stopping)
      : link{descriptor{accepted}, "the client"}, number_{accepted}, is_stopping_{is_stopping} {}

  /// Returns false if no more is coming.
  bool await_request(duration patience) {
    allow(head_bytes, head_time);
    has_unread_body = false;
    return fill(read_steady_clock() + patience);
  }

  void allow(std::size_t bytes, duration patience) {
    allowance_ = bytes;
    deadline_ = read_steady_clock() + patience;
  }
  void flush() { link.send(std::exchange(output_, {})); }
  bool has_gone() const {
    pollfd watched{number_, POLLRDHUP, 0};
    return poll(&watched, 1, 0) > 0;
  }
  bool is_cut_off() const { return is_cut_off_; }

  /// Closing with bytes unread would reset the connection, and the client might lose its answer.
  void linger() {
    link.stop_sending();
    for (const instant end = read_steady_clock() + 1s; read_steady_clock() < end && fill(end);)
      taken_ = input_.size();
  }

  ssize_t read(char* into, std::size_t size) override {
    is_cut_off_ = is_cut_off_ || allowance_ == 0 || !fill(deadline_);
    if (is_cut_off_)
      return -1;
    const std::size_t count = input_.copy(into, std::min(size, allowance_), taken_);
    taken_ += count;
    allowance_ -= count;
    return static_cast<ssize_t>(count);
  }
  ssize_t write(const char* bytes, std::size_t size) override {
    output_.append(bytes, size);
    return static_cast<ssize_t>(size);
  }
  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& address, int& port) const override {
    sockaddr_storage other{};
    socklen_t size = sizeof other;
    std::array<char, NI_MAXHOST> host{};
    getpeername(number_, reinterpret_cast<sockaddr*>(&other), &size);
    getnameinfo(reinterpret_cast<sockaddr*>(&other), size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    address = host.data();
    port = 0;
  }
  void get_local_ip_and_port(std::string& /*address*/, int& /*port*/) const override {}
  socket_t socket() const override { return number_; }

  blocking_socket link;
  bool has_unread_body = false;
  httplib::Request* taker_of_gzip = nullptr; ///< The present request, if it is one.

private:
  /// Returns whether there is something to read by then.
  bool fill(instant deadline) {
    if (taken_ < input_.size())
      return true;
    input_.clear();
    taken_ = 0;
    while (!is_stopping_ && read_steady_clock() < deadline)
      try {
        // A client may be waiting to be told to continue.
        flush();
        return link.receive(input_, 200ms);
      } catch (const refusal&) {
        if (has_gone())
          break;
      }
    return false;
  }

  int number_;
  const std::atomic<bool>& is_stopping_;
  std::string input_;
  std::size_t taken_ = 0;
  std::string output_;
  std::size_t allowance_ = 0;
  instant deadline_;
  bool is_cut_off_ = false;
};

thread_local connection* current = nullptr;

} // namespace

http_server::http_server(std::optional<tls_identity> tls) : tls_{std::move(tls)} {
  set_tcp_nodelay(true).set_keep_alive_max_count(100'000).set_keep_alive_timeout(idle_time / 1s);
  // Its own default would let two nodes share a port.
  set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  new_task_queue = [] { return new connection_threads; };
}

bool http_server::listen_on(const endpoint& where) {
  // The library has the kernel hold five connections, and a sixth would be tried again only after a second.
  return bind_to_port(where.host, where.port) && ::listen(svr_sock_, SOMAXCONN) == 0;
}

void http_server::allow_gzip() {
  if (current->taker_of_gzip != nullptr)
    current->taker_of_gzip->set_header("Accept-Encoding", "gzip");
}

void http_server::allow_body(std::size_t bytes, duration patience) { current->allow(bytes, patience); }
void http_server::note_body_read() { current->has_unread_body = false; }
bool http_server::has_caller_gone() { return current->has_gone(); }

bool http_server::process_and_close_socket(socket_t accepted) {
  connection open{accepted, is_stopping};
  current = &open;
  const auto note_body = [&](httplib::Request& request) {
    open.has_unread_body = request.has_header("Transfer-Encoding") ||
                           request.get_header_value("Content-Length").find_first_not_of('0') != std::string::npos;
    // Or else the library would wait for the end of the connection.
    if (!open.has_unread_body && !request.has_header("Content-Length"))
      request.set_header("Content-Length", "0");
  };
  try {
    if (tls_)
      open.link.secure(tls_channel{*tls_, false}, idle_time);
    bool is_last = false;
    for (duration patience = head_time; !is_last && open.await_request(patience); patience = idle_time) {
      bool is_understood = false;
      process_request(open, false, is_last, [&](httplib::Request& request) {
        is_understood = true;
        // A list of ranges could make a small file a huge answer.
        request.ranges.clear();
        note_body(request);
        // The library would choose Brotli at its slowest, which takes a hundred times as long as the command.
        open.taker_of_gzip =
            request.get_header_value("Accept-Encoding").find("gzip") == std::string::npos ? nullptr : &request;
        request.headers.erase("Accept-Encoding");
      });
      open.flush();
      if (!is_understood || open.has_unread_body || open.is_cut_off()) {
        open.linger();
        break;
      }
    }
  } catch (const refusal&) {
    // It has gone, or does not speak TLS.
  }
  current = nullptr;
  return true;
}

} // namespace troupe
