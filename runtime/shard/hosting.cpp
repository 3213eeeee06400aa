#include "runtime/shard/hosting.hpp"

#include "runtime/net/batch_scope.hpp"
#include "runtime/net/random.hpp"
#include "runtime/observe/log.hpp"
#include "runtime/shard/recovery.hpp"
#include "schemas/limits.hpp"

namespace troupe {

/// Passes what happens on a connection to its entity, for as long as that is the entity's link.
class hosting::link final : public stream_handler, public std::enable_shared_from_this<link> {
public:
  link(roster& home, address owner) : home_{home}, owner_{std::move(owner)} {}

  void on_open(std::shared_ptr<stream> opened) override { pass({link_event::type::opened, opened->local_address()}); }
  std::size_t on_data(std::string_view bytes) override {
    pass({link_event::type::data, std::string{bytes}});
    return bytes.size();
  }
  bool wants_input() const override { return waiting_bytes_ < mib; }
  void on_end(bool all_read) override {
    if (all_read)
      on_close("the host hung up");
  }
  void on_close(const std::string& reason) override { pass({link_event::type::closed, reason}); }

  std::weak_ptr<stream> connection; ///< For the supervisor's thread.

private:
  void pass(link_event event) {
    waiting_bytes_ += event.bytes.size();
    home_.post_([self = shared_from_this(), event = std::move(event)] { self->deliver(event); });
  }

  void deliver(const link_event& event) {
    waiting_bytes_ -= event.bytes.size();
    const slot* owner = home_.find(owner_);
    if (owner == nullptr || !owner->link || owner->link != connection.lock())
      return;
    owner->link->resume();
    home_.run(owner_, [&](entity& logic, context& host) { logic.on_link(host, event); });
  }

  roster& home_;
  address owner_;
  std::atomic<std::size_t> waiting_bytes_ = 0;
};

clocks hosting::now() const {
  if (!now_)
    now_ = read_clocks();
  return *now_;
}

std::uint64_t hosting::random() { return secure_random(); }

void hosting::log(std::string_view message) {
  log_info(fmt::format("{}: {}", home_.node_.describe(guest_.name), message));
}

void hosting::store(std::string_view item) {
  write_batch batch;
  batch.add(guest_.name.kind, guest_.name.key, item);
  ++home_.storing_;
  home_.node_.store(
      std::move(batch), era(),
      [&home = home_, name = guest_.name, asker = guest_.actor.id()](const result<std::vector<verdict>>& outcome) {
        home.post_([&home, name, asker, failure = outcome ? std::nullopt : std::optional{outcome.error()}] {
          --home.storing_;
          if (const slot* found = home.find(name); found != nullptr && found->actor.id() == asker)
            home.run(name, [&](entity& logic, context& host) { logic.on_stored(host, failure); });
        });
      });
}

std::string hosting::load(std::string_view part) { return load_part(home_.shelf_, guest_.shard(), guest_.name, part); }

void hosting::connect(const link_target& to) {
  disconnect();
  const auto handler = std::make_shared<link>(home_, guest_.name);
  guest_.link = home_.node_.dial(to, handler);
  handler->connection = guest_.link;
}

void hosting::transmit(std::string_view bytes) {
  if (!home_.serves(guest_.shard()))
    throw std::runtime_error{"its node lost the right to run it"};
  // The bytes leave when this closes, straight after the check.
  const batch_scope at_once;
  if (guest_.link)
    guest_.link->write({bytes});
}

void hosting::disconnect() {
  if (guest_.link)
    std::exchange(guest_.link, nullptr)->abort();
}

} // namespace troupe
