#pragma once

#include "runtime/net/descriptor.hpp"
#include "runtime/shard/stage.hpp"

namespace troupe {

/// The actor that carries parcels between nodes over CAF remoting. A parcel is opaque bytes and a
/// number. CAF is handed only sockets that have been authenticated. Safe from any thread.
class courier {
public:
  /// Both ends of a connection know it by the same route.
  using receiver = std::function<void(std::uint64_t route, std::uint64_t number, const std::string& bytes)>;

  courier(stage& home, receiver deliver);
  ~courier();

  /// One end `leads`, and must send first.
  void attach(std::uint64_t route, descriptor connected, bool leads);
  void detach(std::uint64_t route);
  /// Returns false if the route is not open yet. A parcel is lost only with its connection.
  bool send(std::uint64_t route, std::uint64_t number, std::string bytes);
  /// Nothing is delivered after it returns.
  void stop();

private:
  struct state;
  std::shared_ptr<state> state_;
};

} // namespace troupe
