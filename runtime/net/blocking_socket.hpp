#pragma once

#include "runtime/net/descriptor.hpp"
#include "runtime/net/tls_channel.hpp"
#include "schemas/endpoint.hpp"

namespace troupe {

/// A TCP connection for a program that does one thing at a time. Every call throws a refusal.
class blocking_socket {
public:
  /// `patience` bounds connecting, and each wait to send. It connects from the address that
  /// `beside` is bound to, if that is a socket of the same family.
  explicit blocking_socket(const endpoint& to, duration patience = 1min, const descriptor* beside = nullptr);
  blocking_socket(descriptor accepted, std::string name) : socket_{std::move(accepted)}, name_{std::move(name)} {}
  static descriptor listen(const endpoint& where);

  /// Shakes hands, after which all is encrypted. A handshake that TLS refuses is `denied`.
  void secure(tls_channel channel, duration timeout);
  void secure(const tls_settings& other) { secure(tls_channel{other}, 5s); }
  /// Requires that it is secured.
  bool peer_is_named(const std::string& name) const { return channel_->peer_is_named(name); }

  void send(std::string_view bytes);
  /// Adds what arrives to `buffer`. Returns false if the peer has closed.
  bool receive(std::string& buffer, duration timeout, std::size_t most = ~std::size_t{0});
  void stop_sending();
  descriptor release() { return std::move(socket_); }

  /// These are for a caller that polls several sockets. None of them waits.
  int handle() const { return socket_.get(); }
  /// Takes the bytes, and keeps those that cannot go yet for the next call. `send` would overtake them.
  void send_some(std::string& bytes);
  bool has_unsent() const { return !unsent_.empty(); }
  bool receive_some(std::string& buffer);

private:
  friend class tls_pumps;

  void send_as_is(std::string_view bytes);
  bool receive_as_is(std::string& buffer, duration timeout, std::size_t most);
  bool read_as_is(std::string& buffer, std::size_t most);
  void send_records();
  bool receive_records(duration timeout);

  descriptor socket_;
  std::string name_;
  std::optional<tls_channel> channel_;
  std::string unread_; ///< Decrypted.
  std::string unsent_;
  std::size_t unsent_start_ = 0;
};

} // namespace troupe
