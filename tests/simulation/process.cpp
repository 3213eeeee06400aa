#include "tests/simulation/process.hpp"

#include "runtime/net/batch_scope.hpp"
#include "tests/simulation/simulated_shards.hpp"

namespace troupe::simulation {
namespace {

control::settings settings_for(const universe& all, const machine& home) {
  control::settings made{{home.name}, {}, all.copies, 3s};
  for (const machine& each : all.machines)
    if (made.founders.size() < all.founders || &each == &home)
      made.founders.push_back({each.name});
  made.first_state.shards.resize(shards);
  made.longest_log = 16;
  return made;
}

} // namespace

process::process(universe& all, machine& home, airline& host)
    : all_{all}, home_{home}, host_{host}, control_{*this, settings_for(all, home), home.stored.control},
      router_{*this, control_.self().id, random()} {}

process::~process() = default;

void process::start(universe& all, machine& home, airline& host) {
  if (home.running || home.is_removed)
    return;
  all.trace([&] { return home.name + " starts"; });
  home.running = std::make_shared<process>(all, home, host);
  home.running->shards_ = std::make_unique<simulated_shards>(all, home, host);
  home.running->tick();
}

void process::crash(universe& all, machine& home) {
  const std::shared_ptr<process> ended = std::exchange(home.running, nullptr);
  if (!ended)
    return;
  all.trace([&] { return home.name + " ends"; });
  home.paused_until = {};
  ended->router_.stop();
  for (const machine& other : all.machines)
    if (other.running)
      other.running->lose_link(ended->control_.self().id);
}

void process::later(duration delay, std::function<void()> action) {
  if (home_.running.get() != this)
    return;
  actions_.emplace(++last_action_, std::move(action));
  all_.after(delay, [weak = weak_from_this(), number = last_action_] {
    const std::shared_ptr<process> self = weak.lock();
    if (!self)
      return;
    std::function<void()> due = std::move(self->actions_.extract(number).mapped());
    if (self->all_.now < self->home_.paused_until)
      return self->later(std::chrono::ceil<duration>(self->home_.paused_until - self->all_.now), std::move(due));
    const batch_scope scope;
    due();
  });
}

void process::tick() {
  later(timing::tick, [this] {
    control_.set_flag(member_flag::unfit, shards_->has_trouble());
    control_.tick();
    control_.flush();
    shards_->tick();
    router_.tick();
    tick();
  });
}

instant process::now() {
  return instant{std::chrono::duration_cast<instant::duration>(all_.now.time_since_epoch() * home_.clock_rate)};
}

std::uint64_t process::random() { return static_cast<std::uint64_t>(all_.random.between(0, std::int64_t{1} << 62)); }

process* process::reachable(std::string_view name) {
  const machine* other = all_.find(name);
  return other != nullptr && home_.running.get() == this && !home_.cut_from.contains(other->name) ? other->running.get()
                                                                                                  : nullptr;
}

bool process::can_reach(node_id peer) {
  const machine* other = published_ ? all_.find(published_->name_of(peer)) : nullptr;
  const auto is_known_cut = [&](const machine& from, const machine& to) {
    return from.cut_from.contains(to.name) && all_.now > from.cut_from.at(to.name) + 1500ms;
  };
  return other != nullptr && other->running && !is_known_cut(home_, *other) && !is_known_cut(*other, home_);
}

void process::send_unreliably(std::string_view name, const std::function<void(process&)>& deliver) {
  process* const to = reachable(name);
  const auto happens = [&] { return all_.loss_percent > 0 && all_.random.between(1, 100) <= all_.loss_percent; };
  if (to == nullptr || happens())
    return;
  to->later(all_.up_to(happens() ? 300ms : 2ms), [to, deliver] { deliver(*to); });
  if (happens())
    to->later(all_.up_to(2s), [to, deliver] { deliver(*to); });
}

void process::send(const std::string& name, std::string message) {
  send_unreliably(name, [from = home_.name, message = std::move(message)](process& to) {
    to.control_.receive(from, value{message});
    to.control_.flush();
  });
}

void process::send_replication(node_id to, const std::string& message) {
  send_unreliably(published_->name_of(to), [to, from = control_.self().id, message](process& other) {
    if (other.control_.self().id == to)
      other.shards_->logs().receive(from, value{message});
  });
}

void process::lose_link(node_id peer) {
  later(all_.up_to(1500ms), [this, peer] { router_.on_link_lost(peer); });
}

void process::send(node_id to, std::string message) {
  const std::string name = published_ ? published_->name_of(to) : "";
  const node_id self = control_.self().id;
  if (process* other = reachable(name); other != nullptr && other->control_.self().id == to)
    return other->later(all_.up_to(all_.loss_percent > 0 ? 50ms : 2ms),
                        [other, self, message = std::move(message)] { other->router_.receive(self, value{message}); });
  if (home_.running.get() == this)
    lose_link(to);
  for (const machine& each : all_.machines)
    if (each.running && each.running->control_.self().id == to)
      each.running->lose_link(self);
}

bool process::store(const stored_values& changes) {
  if (all_.now < home_.disk_fails_until && all_.random.one_in(2))
    return false;
  for (const auto& [key, content] : changes)
    if (content.empty())
      home_.stored.control.erase(key);
    else
      home_.stored.control[key] = content;
  return true;
}

void process::publish(const std::shared_ptr<const cluster_state>& state) {
  all_.trace([&] { return fmt::format("{} has {}", home_.name, describe(*state)); });
  published_ = state;
  shards_->logs().on_state(state);
  router_.on_state(state);
}

void process::end(control::ending why) {
  all_.after(0ms, [&all = all_, &home = home_, &host = host_, why, weak = weak_from_this()] {
    if (weak.expired())
      return;
    crash(all, home);
    home.stored = {};
    home.is_removed = why == control::ending::removed;
    start(all, home, host);
  });
}

void process::ask_here(address to, std::string message, reply done) {
  asks_.push_back({std::move(to), std::move(message), std::move(done)});
  later(all_.up_to(1ms), [this] {
    waiting_ask next = std::move(asks_.front());
    asks_.pop_front();
    shards_->ask(next.to, next.message, next.done);
  });
}

void process::write_here(std::shared_ptr<const write_batch> batch, front::written then) {
  if (!has_lease())
    return then(not_now("no lease"));
  shards_->logs().write(std::move(batch), std::move(then));
}

} // namespace troupe::simulation
