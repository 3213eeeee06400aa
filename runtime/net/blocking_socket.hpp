#pragma once

#include "runtime/net/descriptor.hpp"
#include "schemas/endpoint.hpp"

namespace troupe {

/// A TCP connection for a program that does one thing at a time. Every call throws a refusal.
class blocking_socket {
public:
  explicit blocking_socket(const endpoint& to);

  void send(std::string_view bytes);
  /// Adds what arrives to `buffer`. Returns false if the peer has closed.
  bool receive(std::string& buffer, duration timeout);
  void stop_sending();

private:
  descriptor socket_;
  std::string name_;
};

} // namespace troupe
