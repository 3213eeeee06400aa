#include "runtime/net/network.hpp"

#include "runtime/net/loop_turn.hpp"
#include "runtime/net/tcp_stream.hpp"
#include "runtime/observe/log.hpp"

#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/thread_pool.hpp>

#include <list>
#include <thread>

namespace troupe {
namespace {

using asio::ip::tcp;

/// One thread and its connections.
class loop {
public:
  void start(const char* name, network::duty given) {
    watch();
    thread_ = std::thread{[this, name, given] {
      pthread_setname_np(pthread_self(), name);
      if (given == network::duty::sole)
        context.run();
      for (loop_turn turn; !context.stopped();)
        turn.take([this] { read_what_is_ready(); });
    }};
  }

  /// `begin` runs on the loop's thread.
  void adopt(std::shared_ptr<tcp_stream> added, std::function<void(tcp_stream&)> begin) {
    asio::post(context,
               [this, added = std::move(added), begin = std::move(begin)] { begin(*streams_.emplace_back(added)); });
  }

  void stop() {
    if (!thread_.joinable())
      return;
    asio::post(context, [this] {
      for (const auto& open : std::exchange(streams_, {}))
        open->close("the node is stopping");
      context.stop();
    });
    thread_.join();
  }

  asio::io_context context;

private:
  void read_what_is_ready() {
    context.run_one();
    for (const instant end = read_steady_clock() + 100us; context.poll_one() > 0 && read_steady_clock() < end;) {
    }
  }

  void watch() {
    const instant now = read_steady_clock();
    for (const auto& open : streams_)
      open->inspect(now);
    std::erase_if(streams_, [](const auto& open) { return open->is_closed(); });
    timer_.expires_after(250ms);
    timer_.async_wait([this](const asio::error_code&) { watch(); });
  }

  asio::steady_timer timer_{context};
  std::vector<std::shared_ptr<tcp_stream>> streams_;
  std::thread thread_;
};

void repeat(const std::shared_ptr<asio::steady_timer>& timer, duration period, std::function<void()> work) {
  timer->expires_after(period);
  timer->async_wait([timer, period, work = std::move(work)](const asio::error_code&) {
    work();
    repeat(timer, period, work);
  });
}

struct listener {
  tcp::acceptor acceptor;
  asio::steady_timer pause;
  network::handler_factory make;
  std::optional<tls_identity> tls;
  bool failing = false;
};

} // namespace

struct network::state {
  void accept(listener& door);

  std::vector<loop> loops;
  asio::thread_pool aside{loops.size()};
  std::list<listener> listeners = {};
  std::size_t accepted = 0;
};

void network::state::accept(listener& door) {
  loop& home = loops[accepted++ % loops.size()];
  door.acceptor.async_accept(home.context, [this, &door, &home](const asio::error_code& failure, tcp::socket socket) {
    if (!std::exchange(door.failing, static_cast<bool>(failure)) && failure)
      log_warning(fmt::format("cannot accept a connection: {}", failure.message()));
    if (failure) {
      door.pause.expires_after(100ms);
      return door.pause.async_wait([this, &door](const asio::error_code&) { accept(door); });
    }
    auto added = std::make_shared<tcp_stream>(std::move(socket), door.make());
    if (door.tls)
      added->secure(tls_channel{*door.tls, false});
    home.adopt(std::move(added), &tcp_stream::start);
    accept(door);
  });
}

network::network(std::size_t threads, const char* thread_name, duty given)
    : state_{new state{std::vector<loop>(threads)}} {
  for (loop& each : state_->loops)
    each.start(thread_name, given);
}

network::~network() { stop(); }

void network::stop() {
  for (loop& each : state_->loops)
    each.stop();
  state_->aside.stop();
  state_->aside.join();
  state_->listeners.clear();
}

void network::run_aside(std::function<void()> work) { asio::post(state_->aside, std::move(work)); }

void network::post(absl::AnyInvocable<void()> work) { asio::post(state_->loops.front().context, std::move(work)); }

void network::every(duration period, std::function<void()> work) {
  repeat(std::make_shared<asio::steady_timer>(state_->loops.front().context), period, std::move(work));
}

std::shared_ptr<stream> network::adopt(descriptor connected, std::shared_ptr<stream_handler> handler) {
  loop& home = state_->loops.front();
  // The family matters only to calls that a connected socket does not need.
  auto made =
      std::make_shared<tcp_stream>(tcp::socket{home.context, tcp::v4(), connected.release()}, std::move(handler));
  home.adopt(made, &tcp_stream::start);
  return made;
}

endpoint network::listen(const endpoint& where, handler_factory make, const std::optional<tls_identity>& tls) {
  // Once it has loaded, it never fails.
  if (tls)
    tls_context(*tls);
  asio::io_context& context = state_->loops.front().context;
  try {
    const tcp::endpoint local =
        *tcp::resolver{context}.resolve(where.host, std::to_string(where.port), tcp::resolver::numeric_service).begin();
    listener& door =
        state_->listeners.emplace_back(listener{{context, local}, asio::steady_timer{context}, std::move(make), tls});
    endpoint bound{where.host, door.acceptor.local_endpoint().port()};
    asio::post(context, [this, &door] { state_->accept(door); });
    return bound;
  } catch (const std::system_error& failure) {
    refuse(error_code::unavailable, "cannot listen on {}: {}", where.text(), failure.code().message());
  }
}

std::shared_ptr<stream> network::dial(const endpoint& to, const std::string& from,
                                      std::shared_ptr<stream_handler> handler) {
  // Always the same thread, so that a link is closed before the one that replaces it is opened.
  loop& home = state_->loops.front();
  auto made = std::make_shared<tcp_stream>(tcp::socket{home.context}, std::move(handler));
  home.adopt(made, [to, from](tcp_stream& added) { added.connect(to, from); });
  return made;
}

} // namespace troupe
