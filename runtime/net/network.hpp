#pragma once

#include "runtime/net/descriptor.hpp"
#include "schemas/link_target.hpp"

#include <absl/functional/any_invocable.h>

#include <functional>
#include <memory>

namespace troupe {

/// One TCP connection. Safe from any thread, and harmless once closed.
class stream {
public:
  virtual ~stream() = default;

  /// Sends the pieces with nothing between them, when the thread's `batch_scope` closes.
  virtual void write(std::initializer_list<std::string_view> pieces) = 0;
  virtual std::size_t unsent() const = 0;
  /// The IP address that it leaves from. For `on_open`.
  virtual std::string local_address() const = 0;
  /// That of the other end, where it is known. For `on_open`.
  virtual std::string remote_address() const { return {}; }
  /// Asks the handler again whether it wants input.
  virtual void resume() = 0;
  /// Closes once all is sent.
  virtual void finish() = 0;
  /// Closes now. What is unsent never leaves this machine.
  virtual void abort() = 0;
};

/// Called on one network thread, which it must not hold up.
class stream_handler {
public:
  virtual ~stream_handler() = default;

  virtual void on_open(std::shared_ptr<stream> opened) = 0;
  /// Takes one message from the front, and returns its size. With 0, it waits for more bytes.
  virtual std::size_t on_data(std::string_view bytes) = 0;
  /// While this is false, nothing is read.
  virtual bool wants_input() const { return true; }
  /// Until the peer has shown who it is, it gets only a small buffer, and is dropped at this time.
  virtual instant trial_end() const { return never; }
  /// The peer will send no more. Unless `all_read`, some of what it sent is still to come.
  virtual void on_end(bool all_read) = 0;
  virtual void on_close(const std::string& reason) = 0;
};

/// The process's sockets and their threads.
class network {
public:
  using handler_factory = std::function<std::shared_ptr<stream_handler>()>;

  /// Whether its threads may be given other work, through `loop_turn`.
  enum class duty : std::uint8_t { shared, sole };

  explicit network(std::size_t threads, const char* thread_name = "network", duty given = duty::shared);
  ~network();

  /// Returns the address with its real port. Throws a refusal.
  endpoint listen(const endpoint& where, handler_factory make, const std::optional<tls_identity>& tls = {});
  /// `from` is a local IP address, or empty for any.
  std::shared_ptr<stream> dial(const endpoint& to, const std::string& from, std::shared_ptr<stream_handler> handler);
  /// These three use the same one thread as `dial`.
  std::shared_ptr<stream> adopt(descriptor connected, std::shared_ptr<stream_handler> handler);
  void post(absl::AnyInvocable<void()> work);
  void every(duration period, std::function<void()> work);
  /// Runs work that is too long for a network thread on another.
  void run_aside(std::function<void()> work);
  /// Closes everything. No handler is called after it returns.
  void stop();

private:
  struct state;
  std::unique_ptr<state> state_;
};

} // namespace troupe
