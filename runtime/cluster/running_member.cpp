#include "runtime/cluster/running_member.hpp"

#include "runtime/net/batch_scope.hpp"
#include "runtime/net/random.hpp"
#include "runtime/net/waiting.hpp"
#include "runtime/observe/log.hpp"
#include "schemas/operations.hpp"

namespace troupe {
running_member::running_member(const cluster_file& file, const node_settings& self, const std::vector<kind>& kinds,
                               network& net, warnings& problems, options given)
    : file_{file}, self_{self}, problems_{problems}, options_{std::move(given)},
      data_{self.data, {file.secret, file.old_secret}}, records_{data_.catalog()},
      control_{*this, records_.settings_for(file, self, options_.recovers), records_.take_values()},
      id_{control_.self().id}, router_{*this, id_, secure_random()},
      outlinks_{{net, self.name, file.folder, [this] { return view()->state; },
                 [this](node_id peer) { return can_reach(peer); }, [this] { return has_lease(); },
                 [this](node_id to, const std::string& message) { send_data(to, channel::relay, message); }}},
      links_{{file.name, control_.self().cluster, self.name, self.description().peer},
             file.secret,
             self.tls,
             control_thread_,
             stage_,
             problems,
             {[this](const std::string& from, value message) {
                control_.receive(from, message);
                control_.flush();
              },
              [this](const std::string& from, std::string_view messages) { take_data(from, messages); },
              [this](const std::string& name) {
                if (const auto known = view(); const cluster_member* lost = known->state->find(name)) {
                  router_.on_link_lost(lost->id);
                  outlinks_.on_link_lost(lost->id);
                }
              }}},
      shards_{file,
              kinds,
              data_,
              stage_,
              problems,
              {id_, [this](node_id to, const std::string& message) { send_data(to, channel::replication, message); },
               [this](node_id peer) { return can_reach(peer); },
               [this](std::string operation) {
                 on_control_thread([this, operation = std::move(operation)] { control_.propose(operation); });
               },
               [this](address to, std::string message) { router_.tell(std::move(to), std::move(message)); },
               [this] { on_control_thread([this] { control_.disown(false); }); },
               [this](address to, std::string_view piece, std::string_view receipt, const address& from) {
                 outbox_.add(std::move(to), piece, receipt, from);
               },
               [this](const link_target& to, auto handler) { return outlinks_.dial(to, std::move(handler)); }}} {}

void running_member::start() {
  if (self_.peer)
    links_.listen(*self_.peer);
  on_control_thread([this] {
    tick_control();
    for (const node_settings& each : file_.nodes)
      links_.add_peer(each.name, each.description().peer);
  });
  control_thread_.every(timing::tick, [this] { tick_control(); });
}

void running_member::stop() {
  shards_.stop();
  router_.stop();
  links_.stop();
  control_thread_.stop();
}

std::uint64_t running_member::random() { return secure_random(); }

std::shared_ptr<const cluster_view> running_member::view() const {
  const std::lock_guard lock{view_mutex_};
  return view_;
}

void running_member::update_view(absl::FunctionRef<void(cluster_view&)> edit) {
  cluster_view next = *view();
  edit(next);
  auto shared = std::make_shared<const cluster_view>(std::move(next));
  const std::lock_guard lock{view_mutex_};
  view_.swap(shared);
}

void running_member::on_control_thread(absl::AnyInvocable<void()> work) {
  control_thread_.post([this, work = std::move(work)]() mutable {
    work();
    control_.flush();
  });
}

void running_member::tend_storage() {
  const std::shared_ptr<const cluster_state> state = control_.state() ? control_.state() : view()->state;
  const bool is_alone = state->members.size() < 2;
  control_.set_flag(member_flag::unfit, shards_.trouble() && !is_alone);
  std::atomic<bool>& is_damaged = shards_.around().is_damaged;
  const cluster_member* self = state->find(id_);
  if (is_damaged && self != nullptr && self->is(member_flag::damaged) && shards_.measure().held == 0)
    is_damaged = false;
  // One node at a time, and only while all the others are well.
  control_.set_flag(member_flag::damaged,
                    is_damaged && !is_alone &&
                        std::all_of(state->members.begin(), state->members.end(), [&](const cluster_member& each) {
                          return each.id == id_ || each.can_hold_shards();
                        }));
  if (self != nullptr &&
      std::exchange(is_being_refilled_, self->is(member_flag::damaged)) != self->is(member_flag::damaged))
    log_warning(is_being_refilled_ ? "a snapshot is damaged, so this node gives up its shards"
                                   : "this node is being filled again");
}

void running_member::tick_control() {
  links_.tick();
  tend_storage();
  control_.tick();
  control_.flush();
  links_.set_cluster_id(control_.self().cluster);
  const auto before = view();
  update_view([&](cluster_view& next) {
    next.state = is_published_ || !control_.state() ? next.state : control_.state();
    next.leader = control_.leader();
    next.voters = control_.voters();
    next.missing_founders = control_.missing_founders();
  });
  follow_members(*before->state, *view()->state);
  if (is_published_ && !before->is_joined && !is_applying_file_)
    apply_file();
}

void running_member::tick() {
  const batch_scope scope;
  shards_.tick();
  router_.tick();
  outbox_.flush();
  outlinks_.tick();
  backups_.forget_stalled();
}

void running_member::follow_members(const cluster_state& before, const cluster_state& after) {
  if (before.layout == after.layout)
    return;
  for (const cluster_member& was : before.members)
    if (after.find(was.name) == nullptr)
      links_.remove_peer(was.name);
  for (const cluster_member& each : after.members) {
    const cluster_member* was = before.find(each.id);
    if (self_.peer && (was == nullptr || was->peer != each.peer))
      links_.add_peer(each.name, each.peer, was == nullptr);
    if (is_published_ && after.members.size() > 1 && (was == nullptr || was->is_up() != each.is_up()))
      log_info(fmt::format("node {} is {}", in_quotes(each.name), each.is_up() ? "up" : "down"));
  }
}

void running_member::publish(const std::shared_ptr<const cluster_state>& state) {
  const auto before = view();
  catalog definitions = before->definitions;
  try {
    if (!definitions.is_of(*state)) {
      definitions = catalog{*state, before->definitions};
      shards_.redefine(*before->definitions.defs(), definitions.defs());
    }
  } catch (const refusal& problem) {
    // Serving with other definitions than the rest would give wrong answers.
    problems_.add(fmt::format("this node cannot use the cluster's definitions: {}", problem.what()));
    return end(control::ending::incapable);
  }
  update_view([&](cluster_view& next) {
    next.state = state;
    next.definitions = std::move(definitions);
  });
  is_published_ = true;
  follow_members(*before->state, *state);
  shards_.on_state(state);
  router_.on_state(state);
}

void running_member::set_lease(instant end) { shards_.set_lease(has_ended_ ? instant::min() : end); }

void running_member::end(control::ending why) {
  if (has_ended_.exchange(true))
    return;
  shards_.set_lease(instant::min());
  options_.on_end(why);
}

void running_member::apply_file() {
  is_applying_file_ = true;
  struct outcome {
    catalog::file_hashes seen;
    std::vector<std::string> left_alone;
  };
  const auto noted = std::make_shared<outcome>();
  const auto plan = [this, noted](const cluster_view& current) -> std::string {
    *noted = {records_.last_file().value_or(catalog::file_hashes{}), {}};
    if (!file_.entries)
      return {};
    const catalog::changes found = current.definitions.start_with(*file_.entries, noted->seen, noted->left_alone);
    if (records_.last_file() && !found.empty()) {
      current.definitions.check(found);
      return operations::define(*current.state, found);
    }
    if (!found.empty())
      noted->left_alone = {"a node that joins applies no definitions, and those in its file differ; `troupe apply` "
                           "would make them the cluster's"};
    return {};
  };
  change(plan, [this, noted](const std::optional<error>& failure) {
    is_applying_file_ = false;
    if (failure && failure->code != error_code::bad_request)
      return;
    if (failure)
      problems_.add("the cluster file's changes were not applied: " + failure->message);
    else
      records_.remember_file(noted->seen, file_.copies, self_.name);
    for (const std::string& each : noted->left_alone)
      problems_.add(each);
    update_view([](cluster_view& next) { next.is_joined = true; });
  });
}

void running_member::change(planner plan, control::completion done) {
  on_control_thread([this, plan = std::move(plan), done = std::move(done)]() mutable {
    control_.request([this, plan](const cluster_state&) { return plan(*view()); }, std::move(done));
  });
}

void running_member::hand_over() {
  const auto is_done = [&] {
    const auto known = view();
    const cluster_state& state = *known->state;
    const cluster_member* self = state.find(id_);
    if (has_ended_ || !has_lease() || self == nullptr || state.members.size() == 1)
      return true;
    for (std::size_t index = 0; index < shard_count; ++index) {
      const shard_record& record = state.shards[index];
      const std::size_t others = state.targets(shard_at(index)).size();
      if (record.owner() == id_ ? others > 0 : has(record.copies, id_) && others >= record.least)
        return false;
    }
    return self->is(member_flag::stopping);
  };
  if (is_done())
    return;
  log_info("handing over");
  on_control_thread([this] { control_.set_flag(member_flag::stopping, true); });
  wait_while(timing::conversation_grace + 10s, [&] { return !is_done(); });
  // The others may take a moment longer to learn of it, and until then they send requests here.
  std::this_thread::sleep_for(2 * timing::heartbeat);
}

bool running_member::can_reach(node_id peer) {
  const auto known = view();
  const cluster_member* found = known->state->find(peer);
  return found != nullptr && links_.is_up(found->name);
}

void running_member::send_data(node_id to, channel which, std::string_view message) {
  // A node that has lost its folder keeps its name, and must not take what was meant for the old one.
  const auto known = view();
  if (const cluster_member* found = known->state->find(to))
    return links_.send_data(found->name, {pack(which, id_, to), message});
  std::unique_lock lock{view_mutex_};
  const std::string name = strangers_.contains(to) ? strangers_.at(to) : "";
  lock.unlock();
  links_.send_data(name, {pack(which, id_, to), message});
}

void running_member::take_data(const std::string& sender, std::string_view messages) {
  const batch_scope scope;
  const auto known = view();
  for (sequence in{messages}; !in.done();) {
    const auto which = enum_of<channel>(in.take());
    const auto from = enum_of<node_id>(in.take());
    const bool is_for_us = enum_of<node_id>(in.take()) == id_ && !has_ended_;
    const value message = in.take();
    if (known->state->find(from) == nullptr) {
      const std::lock_guard lock{view_mutex_};
      strangers_[from] = sender;
    }
    if (is_for_us && which == channel::replication)
      shards_.receive(from, message);
    else if (is_for_us && which == channel::relay)
      outlinks_.receive(from, message);
    else if (is_for_us)
      router_.receive(from, message);
  }
}

void running_member::ask_here(address to, std::string message, reply done) {
  shards_.ask(std::move(to), std::move(message), std::move(done));
}

void running_member::write_here(std::shared_ptr<const write_batch> batch, front::written then) {
  shards_.write(std::move(batch), std::move(then));
}

} // namespace troupe
