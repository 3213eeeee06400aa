#include "runtime/cluster/links.hpp"

#include "runtime/net/batch_scope.hpp"
#include "runtime/observe/log.hpp"
#include "schemas/framer.hpp"
#include "schemas/text.hpp"
#include "schemas/timing.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

namespace troupe {
namespace {

/// CAF's buffers have no bound, so a node counts what the other has not confirmed. Past the first
/// figure nothing new is begun, and past the second the session ends.
constexpr std::uint64_t credit_bytes = 96 * mib;
constexpr std::uint64_t most_unconfirmed = 512 * mib;

constexpr duration control_silence = 3 * timing::lease;
constexpr duration data_silence = 5s;
constexpr duration opening_time = 1s;

bool has_hung_up(const descriptor& socket) {
  pollfd watched{socket.get(), POLLRDHUP, 0};
  return socket && poll(&watched, 1, 0) > 0;
}

} // namespace

class links::control_reader final : public stream_handler {
public:
  control_reader(links& home, std::string name, std::uint64_t id) : home_{home}, name_{std::move(name)}, id_{id} {}

  void on_open(std::shared_ptr<stream> /*opened*/) override {}
  void on_end(bool /*all_read*/) override { home_.end_session(name_, id_); }
  void on_close(const std::string& /*reason*/) override { home_.end_session(name_, id_); }

  std::size_t on_data(std::string_view bytes) override {
    if (const std::lock_guard lock{home_.mutex_}; session* open = home_.session_of(name_, id_))
      open->heard_control = read_steady_clock();
    const result<std::size_t> size = framer_.measure(bytes);
    if (!size)
      home_.end_session(name_, id_);
    else if (*size > 0)
      home_.heard_.on_control(name_, value{bytes});
    return size ? *size : bytes.size();
  }

private:
  links& home_;
  std::string name_;
  std::uint64_t id_;
  framer framer_{gib};
};

links::links(introduction self, std::string secret, std::optional<tls_identity> tls, network& control_thread,
             stage& actors, warnings& problems, listeners heard)
    : self_{std::move(self)}, secret_{std::move(secret)}, tls_{std::move(tls)}, control_thread_{control_thread},
      problems_{problems}, heard_{std::move(heard)},
      courier_{actors, [this](std::uint64_t id, std::uint64_t confirmed, const std::string& bytes) {
                 take_parcel(id, confirmed, bytes);
               }} {}

void links::stop() {
  std::unique_lock lock{mutex_};
  if (std::exchange(stopping_, true))
    return;
  changed_.notify_all();
  lock.unlock();
  if (doorman_.joinable()) {
    shutdown(door_.get(), SHUT_RDWR);
    doorman_.join();
  }
  lock.lock();
  changed_.wait(lock, [&] { return handshakes_ == 0; });
  lock.unlock();
  for (auto& [name, each] : peers_) {
    if (each.dialler.joinable())
      each.dialler.join();
    lock.lock();
    const std::uint64_t id = each.current ? each.current->id : 0;
    lock.unlock();
    end_session(name, id);
  }
  courier_.stop();
}

void links::set_cluster_id(std::uint64_t id) {
  const std::lock_guard lock{mutex_};
  self_.cluster_id = id;
}

links::session* links::session_of(const std::string& name, std::optional<std::uint64_t> id) {
  const auto found = peers_.find(name);
  if (found == peers_.end() || !found->second.current)
    return nullptr;
  session& current = *found->second.current;
  return current.id == id.value_or(current.id) ? &current : nullptr;
}

void links::start_session(const std::string& name, const std::string& address, std::uint64_t id, descriptor control) {
  std::unique_lock lock{mutex_};
  while (const session* old = session_of(name)) {
    const std::uint64_t old_id = old->id;
    lock.unlock();
    end_session(name, old_id);
    lock.lock();
  }
  if (stopping_)
    return;
  peers_[name].current =
      session{id, address, control_thread_.adopt(std::move(control), std::make_shared<control_reader>(*this, name, id)),
              read_steady_clock(), read_steady_clock()};
  changed_.notify_all();
}

void links::add_data(const std::string& name, std::uint64_t id, descriptor data, bool leads) {
  const std::lock_guard lock{mutex_};
  session* open = session_of(name, id);
  if (open == nullptr || open->data_socket)
    return;
  open->data_socket = descriptor{fcntl(data.get(), F_DUPFD_CLOEXEC, 0)};
  courier_.attach(id, std::move(data), leads);
}

void links::end_session(const std::string& name, std::uint64_t id) {
  std::unique_lock lock{mutex_};
  const session* ended = session_of(name, id);
  if (ended == nullptr)
    return;
  ended->control->abort();
  if (ended->data_socket)
    shutdown(ended->data_socket.get(), SHUT_RDWR);
  courier_.detach(id);
  const bool is_news = ended->is_open && !stopping_;
  peers_.at(name).current.reset();
  changed_.notify_all();
  lock.unlock();
  if (is_news)
    log_info(fmt::format("lost the link to node {}", in_quotes(name)));
  heard_.on_lost(name);
}

void links::tick() {
  const instant now = read_steady_clock();
  std::vector<std::pair<std::string, std::uint64_t>> silent;
  {
    const std::lock_guard lock{mutex_};
    // After a pause of its own, what the others sent is still waiting to be read.
    const bool was_paused = now > std::exchange(last_tick_, now) + timing::lease;
    for (auto& [name, each] : peers_) {
      if (!each.current)
        continue;
      session& open = *each.current;
      if (was_paused)
        open.heard_control = open.heard_data = now;
      if (now > open.heard_control + control_silence ||
          now > open.heard_data + (open.is_open ? data_silence : opening_time) ||
          open.bytes_sent - open.bytes_confirmed > most_unconfirmed || has_hung_up(open.data_socket))
        silent.emplace_back(name, open.id);
      else if (now >= open.last_sent + 2 * timing::heartbeat)
        flush(open);
    }
  }
  for (const auto& [name, id] : silent)
    end_session(name, id);
}

void links::send_control(const std::string& name, std::string_view message) {
  std::unique_lock lock{mutex_};
  const session* open = session_of(name);
  const std::shared_ptr<stream> control = open != nullptr ? open->control : nullptr;
  lock.unlock();
  if (control && control->unsent() < credit_bytes)
    control->write({message});
}

void links::send_data(const std::string& name, std::initializer_list<std::string_view> pieces) {
  std::unique_lock lock{mutex_};
  session* open = session_of(name);
  if (open == nullptr)
    return;
  const bool was_empty = open->unsent.empty();
  for (const std::string_view piece : pieces)
    open->unsent += piece;
  lock.unlock();
  if (was_empty)
    batch_scope::defer([this, name] {
      const std::lock_guard relock{mutex_};
      if (session* still = session_of(name); still != nullptr && still->is_open && !still->unsent.empty())
        flush(*still);
    });
}

void links::flush(session& open) {
  std::string parcel = open.is_open ? std::exchange(open.unsent, {}) : "";
  open.bytes_sent += parcel.size();
  if (courier_.send(open.id, open.bytes_received, std::move(parcel)))
    open.last_sent = read_steady_clock();
}

void links::take_parcel(std::uint64_t id, std::uint64_t confirmed, const std::string& messages) {
  std::unique_lock lock{mutex_};
  const auto found = std::find_if(peers_.begin(), peers_.end(), [&](const auto& each) {
    return each.second.current && each.second.current->id == id;
  });
  if (found == peers_.end())
    return;
  session& open = *found->second.current;
  open.heard_data = read_steady_clock();
  open.bytes_confirmed = confirmed;
  open.bytes_received += messages.size();
  const bool is_new = !std::exchange(open.is_open, true);
  if (is_new)
    flush(open);
  lock.unlock();
  if (is_new)
    log_info(fmt::format("linked to node {}", in_quotes(found->first)));
  heard_.on_data(found->first, messages);
}

bool links::is_up(const std::string& name) const {
  const std::lock_guard lock{mutex_};
  const auto found = peers_.find(name);
  if (found == peers_.end() || !found->second.current)
    return false;
  const session& open = *found->second.current;
  return open.is_open && open.bytes_sent + open.unsent.size() - open.bytes_confirmed < credit_bytes;
}

} // namespace troupe
