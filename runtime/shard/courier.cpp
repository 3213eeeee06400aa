#include "runtime/shard/courier.hpp"

#include "runtime/shard/stage_state.hpp"

#include <caf/event_based_actor.hpp>
#include <caf/io/basp_broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>

namespace troupe {
namespace {

/// BASP wants a port to publish an actor under, though it never listens on it.
constexpr std::uint16_t nominal_port = 1;

/// The courier at the other end of each route, once it is known.
class routes {
public:
  void add(std::uint64_t route) {
    const std::lock_guard lock{mutex_};
    ends_[route];
  }
  void erase(std::uint64_t route) {
    const std::lock_guard lock{mutex_};
    ends_.erase(route);
  }
  /// Returns whether the route is still wanted.
  bool learn(std::uint64_t route, const caf::strong_actor_ptr& end) {
    const std::lock_guard lock{mutex_};
    const auto found = ends_.find(route);
    if (found != ends_.end() && !found->second)
      found->second = caf::actor_cast<caf::actor>(end);
    return found != ends_.end();
  }
  caf::actor find(std::uint64_t route) {
    const std::lock_guard lock{mutex_};
    const auto found = ends_.find(route);
    return found == ends_.end() ? caf::actor{} : found->second;
  }

private:
  std::mutex mutex_;
  std::map<std::uint64_t, caf::actor> ends_;
};

caf::actor basp_of(caf::actor_system& system) {
  return system.middleman().named_broker<caf::io::basp_broker>(caf::atom("BASP"));
}

class courier_actor final : public caf::event_based_actor {
public:
  courier_actor(caf::actor_config& config, routes* known, courier::receiver deliver)
      : event_based_actor{config}, routes_{known}, deliver_{std::move(deliver)} {}

  caf::behavior make_behavior() override {
    set_error_handler([](caf::error&) {});
    set_default_handler(caf::drop);
    return {[this](std::uint64_t route, std::uint64_t number, const std::string& bytes) {
              if (routes_->learn(route, current_sender()))
                [&]() noexcept { deliver_(route, number, bytes); }();
            },
            [this](caf::connect_atom, std::uint64_t route, caf::io::scribe_ptr& connection) {
              lead(route, std::move(connection));
            }};
  }

private:
  void lead(std::uint64_t route, caf::io::scribe_ptr connection) {
    request(basp_of(system()), caf::infinite, caf::connect_atom::value, std::move(connection), nominal_port)
        .then(
            [this, route](const caf::node_id&, const caf::strong_actor_ptr& end, const std::set<std::string>&) {
              if (routes_->learn(route, end) && end)
                send(routes_->find(route), route, std::uint64_t{0}, std::string{});
            },
            [](const caf::error&) {});
  }

  routes* routes_;
  courier::receiver deliver_;
};

} // namespace

struct courier::state {
  caf::actor_system& system;
  routes known = {};
  caf::actor self = {};
};

courier::courier(stage& home, receiver deliver) : state_{std::make_shared<state>(home.state_->system)} {
  state_->self = state_->system.spawn<courier_actor>(&state_->known, std::move(deliver));
}

courier::~courier() { stop(); }

void courier::stop() {
  caf::anon_send_exit(state_->self, caf::exit_reason::user_shutdown);
  const caf::scoped_actor waiter{state_->system};
  waiter->wait_for(state_->self);
}

void courier::attach(std::uint64_t route, descriptor connected, bool leads) {
  state_->known.add(route);
  caf::io::scribe_ptr connection = state_->system.middleman().backend().new_scribe(connected.release());
  if (leads)
    caf::anon_send(state_->self, caf::connect_atom::value, route, std::move(connection));
  else
    caf::anon_send(basp_of(state_->system), caf::publish_atom::value, std::move(connection), nominal_port,
                   caf::actor_cast<caf::strong_actor_ptr>(state_->self), std::set<std::string>{});
}

void courier::detach(std::uint64_t route) { state_->known.erase(route); }

bool courier::send(std::uint64_t route, std::uint64_t number, std::string bytes) {
  const caf::actor end = state_->known.find(route);
  if (end)
    caf::send_as(state_->self, end, route, number, std::move(bytes));
  return static_cast<bool>(end);
}

} // namespace troupe
