#include "runtime/net/tcp_stream.hpp"

#include "runtime/net/batch_scope.hpp"
#include "runtime/net/descriptor.hpp"
#include "schemas/limits.hpp"

#include <asio/connect.hpp>
#include <asio/post.hpp>
#include <poll.h>

namespace troupe {
namespace {

using asio::ip::tcp;

constexpr std::size_t least_buffer = 4 * kib;
constexpr std::size_t busy_buffer = 256 * kib;
/// A peer that takes no answer, or sends no more of a request, for this long is dropped.
constexpr duration stall_limit = 60s;
/// How long a peer has to read its last answer.
constexpr duration farewell = 2s;

/// Past this, over all connections, those with large buffers are dropped.
constexpr std::size_t all_buffers_limit = gib;
std::atomic<std::size_t> all_buffers{0};

} // namespace

tcp_stream::tcp_stream(tcp::socket socket, std::shared_ptr<stream_handler> handler)
    : socket_{std::move(socket)}, handler_{std::move(handler)} {}

void tcp_stream::post(std::function<void()> action) {
  asio::post(socket_.get_executor(), [self = shared_from_this(), action = std::move(action)] {
    if (!self->is_closed())
      action();
  });
}

void tcp_stream::connect(const endpoint& to, const std::string& from) {
  const auto resolver = std::make_shared<tcp::resolver>(socket_.get_executor());
  const auto on_resolve = [self = shared_from_this(), resolver, from](const asio::error_code& failure,
                                                                      const tcp::resolver::results_type& found) {
    if (failure)
      self->close(failure.message());
    else if (!self->is_closed())
      self->connect_to_any(found, from);
  };
  resolver->async_resolve(to.host, std::to_string(to.port), tcp::resolver::numeric_service, on_resolve);
}

void tcp_stream::connect_to_any(const tcp::resolver::results_type& found, const std::string& from) {
  const auto on_connect = [self = shared_from_this()](const asio::error_code& failure) {
    if (failure)
      self->close(failure.message());
    else if (!self->is_closed())
      self->start();
  };
  if (from.empty())
    return asio::async_connect(
        socket_, found, [on_connect](const asio::error_code& failure, const tcp::endpoint&) { on_connect(failure); });
  asio::error_code failure;
  const tcp::endpoint local{asio::ip::make_address(from, failure), 0};
  const auto remote = std::find_if(found.begin(), found.end(),
                                   [&](const auto& each) { return each.endpoint().protocol() == local.protocol(); });
  if (remote == found.end())
    return close(fmt::format("it has no address of the same family as {}", from));
  if (failure || socket_.open(local.protocol(), failure) || socket_.bind(local, failure))
    return close(fmt::format("cannot connect from {}: {}", from, failure.message()));
  socket_.async_connect(*remote, on_connect);
}

std::string tcp_stream::local_address() const {
  asio::error_code ignored;
  return socket_.local_endpoint(ignored).address().to_string();
}

std::string tcp_stream::remote_address() const {
  asio::error_code ignored;
  return socket_.remote_endpoint(ignored).address().to_string();
}

void tcp_stream::start() {
  asio::error_code ignored;
  socket_.set_option(tcp::no_delay{true}, ignored);
  socket_.set_option(tcp::socket::keep_alive{true}, ignored);
  {
    const std::lock_guard lock{mutex_};
    descriptor_ = aborted_ ? -1 : socket_.native_handle();
  }
  handler_->on_open(shared_from_this());
  pump();
}

void tcp_stream::pump() {
  const batch_scope scope;
  std::string_view unread{input_.data(), input_used_};
  bool wanted = true;
  for (std::size_t used = 1; wanted && used > 0; unread.remove_prefix(used)) {
    wanted = finishing_ || handler_->wants_input();
    used = !wanted || unread.empty() ? 0 : finishing_ ? unread.size() : handler_->on_data(unread);
  }
  if (unread.size() < input_used_)
    std::memmove(input_.data(), unread.data(), unread.size());
  input_used_ = unread.size();
  if (wanted)
    return read();
  paused_ = true;
  // Another thread may have found it not yet paused.
  if (finishing_ || handler_->wants_input())
    resume();
}

void tcp_stream::resume() {
  if (paused_ && paused_.exchange(false))
    batch_scope::defer([self = shared_from_this()] { self->post([raw = self.get()] { raw->pump(); }); });
}

void tcp_stream::read() {
  if (input_used_ == 0 && input_.size() > busy_buffer)
    input_ = std::string(busy_buffer, '\0');
  if (input_used_ >= input_.size() / 2)
    input_.resize(std::max(least_buffer, 2 * input_.size()));
  account();
  if (is_closed())
    return;
  reading_ = true;
  last_read_ = read_steady_clock();
  socket_.async_read_some(
      asio::buffer(input_.data() + input_used_, input_.size() - input_used_),
      [self = shared_from_this()](const asio::error_code& failure, std::size_t got) { self->on_read(failure, got); });
}

void tcp_stream::on_read(const asio::error_code& failure, std::size_t got) {
  reading_ = false;
  if (is_closed())
    return;
  if (failure == asio::error::eof && !(finishing_ && unsent_ == 0)) {
    peer_ended_ = true;
    return handler_->on_end(true);
  }
  if (failure)
    return close(failure.message());
  const bool was_filled = input_used_ + got == input_.size();
  if (channel_ && !decrypt(got))
    return;
  input_used_ += got;
  if (was_filled && input_.size() < busy_buffer && handler_->trial_end() == never)
    input_.resize(4 * input_.size());
  pump();
}

bool tcp_stream::decrypt(std::size_t& got) {
  thread_local std::string plain;
  plain.clear();
  std::unique_lock lock{mutex_};
  const auto failure = channel_->take({&input_[input_used_], got}, plain);
  const std::size_t before = output_.size();
  channel_->drain(output_);
  const bool must_flush = output_.size() > before && !std::exchange(flush_due_, true);
  lock.unlock();
  if (must_flush)
    flush();
  if (failure)
    close("TLS: " + *failure);
  input_.resize(std::max(input_.size(), input_used_ + plain.size()));
  got = plain.copy(&input_[input_used_], plain.size());
  return !failure;
}

void tcp_stream::account() {
  const std::size_t held = is_closed() ? 0 : input_.size() + unsent_;
  if (held == accounted_)
    return;
  const std::size_t total = all_buffers += held - std::exchange(accounted_, held);
  if (total > all_buffers_limit && held > 4 * busy_buffer)
    close("the node's buffers are full");
}

void tcp_stream::write(std::initializer_list<std::string_view> pieces) {
  {
    const std::lock_guard lock{mutex_};
    if (descriptor_ < 0 || finishing_)
      return;
    for (const std::string_view piece : pieces)
      (channel_ ? plain_output_ : output_) += piece;
    unsent_ = plain_output_.size() + output_.size() - output_sent_;
    if (std::exchange(flush_due_, true))
      return;
  }
  batch_scope::defer([self = shared_from_this()] { self->flush(); });
}

void tcp_stream::flush() {
  std::unique_lock lock{mutex_};
  if (descriptor_ < 0)
    return;
  if (!plain_output_.empty()) {
    channel_->give(std::exchange(plain_output_, {}));
    channel_->drain(output_);
  }
  const std::size_t left = output_.size() - output_sent_;
  const ssize_t sent = left == 0 ? 0 : send(descriptor_, &output_[output_sent_], left, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN && errno != EINTR)
    return close_later(system_problem());
  output_sent_ += static_cast<std::size_t>(std::max<ssize_t>(sent, 0));
  if (output_sent_ >= output_.size() / 2)
    output_.erase(0, std::exchange(output_sent_, 0));
  unsent_ = output_.size() - output_sent_;
  flush_due_ = unsent_ > 0;
  last_write_ = flush_due_ || finishing_ ? read_steady_clock() : never;
  if (flush_due_)
    post([this] {
      socket_.async_wait(tcp::socket::wait_write,
                         [self = shared_from_this()](const asio::error_code&) { self->flush(); });
    });
  else if (finishing_)
    shutdown(descriptor_, SHUT_WR);
  else if (output_.capacity() > busy_buffer)
    output_.shrink_to_fit();
  lock.unlock();
  resume();
}

void tcp_stream::finish() {
  {
    const std::lock_guard lock{mutex_};
    finishing_ = true;
    if (std::exchange(flush_due_, true))
      return;
  }
  flush();
}

void tcp_stream::abort() {
  const std::lock_guard lock{mutex_};
  aborted_ = true;
  close_later("closed");
}

void tcp_stream::close_later(std::string reason) {
  descriptor_ = -1;
  post([this, reason = std::move(reason)] { close(reason); });
}

void tcp_stream::close(const std::string& reason) {
  if (is_closed())
    return;
  asio::error_code ignored;
  {
    const std::lock_guard lock{mutex_};
    descriptor_ = -1;
    output_ = plain_output_ = {};
    if (aborted_)
      socket_.set_option(tcp::socket::linger{true, 0}, ignored);
  }
  socket_.close(ignored);
  std::exchange(handler_, nullptr)->on_close(reason);
  account();
}

void tcp_stream::inspect(instant now) {
  account();
  if (is_closed() || !socket_.is_open())
    return;
  std::unique_lock lock{mutex_};
  const instant last_write = last_write_;
  lock.unlock();
  const duration write_limit = unsent_ > 0 ? stall_limit : peer_ended_ ? 0ms : farewell;
  const bool write_stalled = last_write != never && now > last_write + write_limit;
  if (write_stalled || (reading_ && input_used_ > 0 && now > last_read_ + stall_limit))
    return close("it stalled");
  if (now > handler_->trial_end())
    return close("it did not authenticate in time");
  pollfd watched{socket_.native_handle(), POLLRDHUP, 0};
  if (!paused_ || poll(&watched, 1, 0) <= 0)
    return;
  if ((watched.revents & (POLLERR | POLLHUP)) != 0)
    close("the peer has gone");
  else
    handler_->on_end(false);
}

} // namespace troupe
