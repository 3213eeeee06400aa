// How sessions begin. Handshakes block, so each has a thread, and one that hangs holds up no other.

#include "runtime/cluster/links.hpp"
#include "runtime/net/random.hpp"
#include "schemas/text.hpp"
#include "schemas/timing.hpp"

#include <netdb.h>
#include <sys/socket.h>

namespace troupe {
namespace {

using purpose = introduction::purpose;

constexpr std::size_t most_handshakes = 256;

void secure(blocking_socket& socket, tls_channel channel) {
  try {
    socket.secure(std::move(channel), 1s);
  } catch (const refusal& problem) {
    if (problem.reason().code == error_code::denied)
      throw unwelcome{problem.what()};
    throw;
  }
}

} // namespace

void links::add_peer(const std::string& name, const std::string& address, bool fallback) {
  const std::lock_guard lock{mutex_};
  if (stopping_ || name == self_.name || address.empty())
    return;
  peer& added = peers_[name];
  added.is_urgent = added.is_urgent || !added.is_wanted || added.address != address;
  added.address = fallback && !added.address.empty() ? added.address : address;
  added.is_wanted = true;
  if (!added.dialler.joinable())
    added.dialler = std::thread{[this, name] { dial_for_ever(name); }};
  changed_.notify_all();
}

void links::remove_peer(const std::string& name) {
  const std::lock_guard lock{mutex_};
  if (const auto found = peers_.find(name); found != peers_.end())
    found->second.is_wanted = false;
}

void links::dial_for_ever(const std::string& name) {
  pthread_setname_np(pthread_self(), "dialler");
  std::unique_lock lock{mutex_};
  peer& other = peers_.at(name);
  while (!stopping_) {
    duration pause = timing::resend;
    other.is_urgent = false;
    if (other.is_wanted && !other.current) {
      const std::string address = other.address;
      lock.unlock();
      try {
        dial(name, address);
      } catch (const unwelcome& problem) {
        problems_.add(fmt::format("no link to node {} at {}: {}", in_quotes(name), printable(address), problem.what()));
        pause = 1s;
      } catch (const refusal&) {
        // It is down or cut off, which the status shows.
      }
      lock.lock();
    }
    changed_.wait_for(lock, pause, [&] { return stopping_ || other.is_urgent; });
  }
}

void links::dial(const std::string& name, const std::string& address) {
  std::unique_lock lock{mutex_};
  introduction self = self_;
  lock.unlock();
  self.wanted_name = name;
  self.session = secure_random();
  const auto connect = [&](purpose why) {
    blocking_socket socket{endpoint::parse(address), timing::lease, &door_};
    self.why = why;
    if (tls_)
      secure(socket, tls_channel{tls_settings{{}, tls_->ca}, *tls_});
    if (const std::string objection = objection_to_certificate(socket, name); !objection.empty())
      throw unwelcome{objection};
    introduce(socket, secret_, self);
    return socket;
  };
  if (name < self.name) {
    connect(purpose::knock);
    return;
  }
  start_session(name, address, self.session, pumps_.make_plain(connect(purpose::control)));
  add_data(name, self.session, pumps_.make_plain(connect(purpose::data)), true);
}

void links::listen(const endpoint& where) {
  door_ = blocking_socket::listen(where);
  doorman_ = std::thread{[this] { accept_for_ever(); }};
}

void links::accept_for_ever() {
  pthread_setname_np(pthread_self(), "doorman");
  while (true) {
    sockaddr_storage source{};
    socklen_t size = sizeof source;
    descriptor accepted{accept4(door_.get(), reinterpret_cast<sockaddr*>(&source), &size, SOCK_CLOEXEC)};
    std::array<char, NI_MAXHOST> host{};
    getnameinfo(reinterpret_cast<sockaddr*>(&source), size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    std::unique_lock lock{mutex_};
    if (!accepted)
      changed_.wait_for(lock, 50ms, [&] { return stopping_; });
    if (stopping_)
      return;
    if (!accepted || handshakes_ >= most_handshakes)
      continue;
    ++handshakes_;
    std::thread{[this, from = std::string{host.data()}, socket = std::move(accepted)]() mutable {
      accept({std::move(socket), from}, from);
      const std::lock_guard relock{mutex_};
      --handshakes_;
      changed_.notify_all();
    }}.detach();
  }
}

std::string links::objection_to_certificate(const blocking_socket& socket, const std::string& name) const {
  return !tls_ || socket.peer_is_named(name)
             ? ""
             : fmt::format("the certificate of node {} lacks that name", in_quotes(name));
}

std::string links::objection_to(const introduction& other) {
  const std::lock_guard lock{mutex_};
  if (other.cluster_name != self_.cluster_name)
    return fmt::format("node {} is of cluster {}, and node {} of cluster {}", in_quotes(other.name),
                       in_quotes(other.cluster_name), in_quotes(self_.name), in_quotes(self_.cluster_name));
  if (other.cluster_id != 0 && self_.cluster_id != 0 && other.cluster_id != self_.cluster_id)
    return fmt::format("the data folders of nodes {} and {} are of two different clusters named {}",
                       in_quotes(other.name), in_quotes(self_.name), in_quotes(self_.cluster_name));
  if (other.wanted_name != self_.name)
    return fmt::format("node {} looked for node {} at the address of node {}", in_quotes(other.name),
                       in_quotes(other.wanted_name), in_quotes(self_.name));
  const session* taken = session_of(other.name);
  if (other.name == self_.name || (taken != nullptr && taken->address != other.peer_address))
    return fmt::format("a node named {} is running already, at {}, so the one at {} is refused", in_quotes(other.name),
                       printable(taken != nullptr ? taken->address : self_.peer_address),
                       printable(other.peer_address));
  return {};
}

void links::accept(blocking_socket socket, const std::string& from) {
  try {
    if (tls_)
      secure(socket, tls_channel{*tls_, true});
    const introduction other = receive_introduction(socket, secret_, [&](const introduction& said) {
      const std::string objection = objection_to_certificate(socket, said.name);
      return objection.empty() ? objection_to(said) : objection;
    });
    add_peer(other.name, other.peer_address);
    if (other.why == purpose::control)
      return start_session(other.name, other.peer_address, other.session, pumps_.make_plain(std::move(socket)));
    std::unique_lock lock{mutex_};
    if (other.why == purpose::knock && !stopping_) {
      peers_[other.name].is_urgent = true;
      return changed_.notify_all();
    }
    // The second connection can overtake the thread that has the first.
    changed_.wait_for(lock, timing::lease,
                      [&] { return stopping_ || session_of(other.name, other.session) != nullptr; });
    lock.unlock();
    add_data(other.name, other.session, pumps_.make_plain(std::move(socket)), false);
  } catch (const unwelcome& problem) {
    problems_.add(fmt::format("refused a connection from {} to the peer port: {}", from, problem.what()));
  } catch (const refusal&) {
    // It went away, and will try again if it is a node.
  }
}

} // namespace troupe
