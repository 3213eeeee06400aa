#pragma once

#include "runtime/cluster/handshake.hpp"
#include "runtime/net/network.hpp"
#include "runtime/net/tls_pumps.hpp"
#include "runtime/observe/warnings.hpp"
#include "runtime/shard/courier.hpp"

#include <condition_variable>
#include <thread>

namespace troupe {

/// A node's sessions with the others, by name. A session is two connections, which end together:
/// one for control messages, and one for data, which CAF carries. So nothing bulky ever stands
/// before a heartbeat. Of two nodes, the one whose name sorts first dials. Safe from any thread.
class links {
public:
  struct listeners {
    std::function<void(const std::string& from, value message)> on_control; ///< On the control thread.
    std::function<void(const std::string& from, std::string_view messages)> on_data;
    /// Data may have been lost. None is sent to that node until there is a new session.
    std::function<void(const std::string& name)> on_lost;
  };

  links(introduction self, std::string secret, std::optional<tls_identity> tls, network& control_thread, stage& actors,
        warnings& problems, listeners heard);
  ~links() { stop(); }

  /// Throws a refusal.
  void listen(const endpoint& where);
  void set_cluster_id(std::uint64_t id);
  /// Keeps trying to have a session with that node. A `fallback` address does not replace one that is known.
  void add_peer(const std::string& name, const std::string& address, bool fallback = false);
  void remove_peer(const std::string& name);
  /// Call often, on the control thread. It confirms what has arrived, and ends silent sessions.
  void tick();
  void stop();

  /// Both drop the message if there is no session. Data goes when the thread's `batch_scope` closes.
  void send_control(const std::string& name, std::string_view message);
  void send_data(const std::string& name, std::initializer_list<std::string_view> pieces);
  /// Whether there is a session that has credit for more data.
  bool is_up(const std::string& name) const;

private:
  class control_reader;

  struct session {
    std::uint64_t id;
    std::string address;
    std::shared_ptr<stream> control;
    instant heard_control;
    instant heard_data;
    descriptor data_socket{}; ///< A second handle on what CAF has, to watch and to end it with.
    bool is_open = false;     ///< Data has arrived.
    std::string unsent = {};
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_confirmed = 0;
    std::uint64_t bytes_received = 0;
    instant last_sent = {};
  };
  struct peer {
    std::string address;
    bool is_wanted = true;
    bool is_urgent = false;
    std::optional<session> current = {};
    std::thread dialler = {};
  };

  // Making sessions, in dialling.cpp.
  void dial_for_ever(const std::string& name);
  void dial(const std::string& name, const std::string& address);
  void accept_for_ever();
  void accept(blocking_socket socket, const std::string& from);
  std::string objection_to_certificate(const blocking_socket& socket, const std::string& name) const;
  std::string objection_to(const introduction& other);
  void start_session(const std::string& name, const std::string& address, std::uint64_t id, descriptor control);
  void add_data(const std::string& name, std::uint64_t id, descriptor data, bool leads);

  /// Requires the lock. With `id`, it is null unless it is that session.
  session* session_of(const std::string& name, std::optional<std::uint64_t> id = {});
  void end_session(const std::string& name, std::uint64_t id);
  void flush(session& open);
  void take_parcel(std::uint64_t id, std::uint64_t confirmed, const std::string& messages);

  introduction self_;
  std::string secret_;
  std::optional<tls_identity> tls_;
  tls_pumps pumps_;
  network& control_thread_;
  warnings& problems_;
  listeners heard_;

  mutable std::mutex mutex_; ///< Guards `self_.cluster_id`, and what follows.
  std::condition_variable changed_;
  std::map<std::string, peer, std::less<>> peers_;
  std::size_t handshakes_ = 0;
  bool stopping_ = false;
  instant last_tick_ = {};

  descriptor door_;
  std::thread doorman_;
  courier courier_;
};

} // namespace troupe
