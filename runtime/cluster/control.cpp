#include "runtime/cluster/control.hpp"

#include "schemas/operations.hpp"

namespace troupe {
namespace {

const std::string identity_key = "i";
const std::string shuns_key = "n";

node_id node_id_from(std::uint64_t seed) { return node_id{(seed >> 1U) | 1U}; }

identity next_start(const stored_values& stored, control::world& outside) {
  const auto found = stored.find(identity_key);
  identity self =
      found != stored.end() ? identity::read(value{found->second}) : identity{node_id_from(outside.random())};
  if (std::exchange(self.is_recorded, false))
    self.boot = {self.boot.count + 1, outside.random()};
  return self;
}

} // namespace

stored_values control::found_alone(cluster_state first, const node_description& self, std::uint64_t id_seed,
                                   std::uint64_t cluster_seed) {
  const identity founder{node_id_from(id_seed), cluster_seed | 1U};
  first.members = {{self, founder.id, {}, 1}};
  lay_out(first);
  stored_values stored{{identity_key, founder.packed()}};
  consensus::found(stored, founder.id, first);
  return stored;
}

control::control(world& outside, settings given, stored_values stored)
    : world_{outside}, settings_{std::move(given)}, stored_{std::move(stored)}, identity_{next_start(stored_, outside)},
      watch_{identity_.id, stored_[shuns_key], outside.now()}, steward_{settings_.replace_after},
      last_request_{outside.random() >> 1U} {
  // The other survivors follow the first.
  if (!settings_.survivors.empty() && settings_.survivors.front() != settings_.self.name)
    settings_.survivors.clear();
  if (!settings_.survivors.empty())
    recover();
  else if (identity_.cluster != 0)
    start_raft();
  remember_identity();
}

void control::remember_identity() { writes_[identity_key] = identity_.packed(); }

void control::start_raft() {
  raft_.emplace(identity_.id, stored_, world_.now(), static_cast<unsigned>(world_.random()));
  stored_.clear();
}

void control::post(const std::string& name, verb action, std::string_view body) {
  outbox_.emplace_back(name, pack_list(action, raw{identity_.packed()}, raw{body}));
}

void control::post_or_relay(node_id to, verb action, std::string_view body) {
  const instant now = world_.now();
  const auto name_of = [&](node_id id) {
    for (const auto& [name, last] : greetings_)
      if (last.sender.id == id)
        return name;
    return state_ ? state_->name_of(id) : "";
  };
  // Two nodes that cannot reach each other still need to agree, so a third passes messages on.
  const heartbeat* direct = watch_.last_beat(to, now);
  if (direct == nullptr || !has(direct->hears, identity_.id))
    for (const auto& [name, last] : greetings_)
      if (const heartbeat* beat = watch_.last_beat(last.sender.id, now);
          beat != nullptr && has(beat->hears, to) && has(beat->hears, identity_.id))
        return post(
            name, verb::relay,
            pack_list(name_of(to), settings_.self.name, raw{pack_list(action, raw{identity_.packed()}, raw{body})}));
  post(name_of(to), action, body);
}

void control::receive(const std::string& from, value message) {
  const auto action = enum_of<verb>(message.item(0));
  const identity sender = identity::read(message.item(1));
  const value body = message.item(2);
  if (disowned_)
    return;
  if (action == verb::beat)
    greetings_[from] = {sender, world_.now()};
  if (action == verb::relay && body.item(0).text() == settings_.self.name)
    return receive(std::string{body.item(1).text()}, body.item(2));
  if (action == verb::relay) {
    outbox_.emplace_back(body.item(0).text(), message.packed());
    return;
  }
  adopt(sender);
  if (raft_ && admits(from, sender))
    handle(sender, action, body);
}

void control::handle(const identity& sender, verb action, value body) {
  const instant now = world_.now();
  switch (action) {
  case verb::beat:
    if (watch_.hear(sender.id, heartbeat::read(body), known_state(), now))
      post(known_state().name_of(sender.id), verb::answer, pack_list(body.item(0), sender.boot.nonce));
    break;
  case verb::answer:
    // Times from before a restart of the machine mean nothing.
    if (body.item(1).natural() == identity_.boot.nonce && identity_.is_recorded &&
        instant{instant::duration{body.item(0).integer()}} <= now)
      watch_.take_answer(sender.id, instant{instant::duration{body.item(0).integer()}});
    break;
  case verb::raft: raft_->receive(sender.id, body, now); break;
  case verb::propose:
    if (raft_->leader() == identity_.id)
      raft_->submit(body.packed());
    // A node that is joining knows no leader, and asks anyone.
    else if (enum_of<node_id>(body.item(0)) == sender.id && raft_->leader() != node_id{})
      post_or_relay(raft_->leader(), verb::propose, body.packed());
    break;
  case verb::disown:
    if (const identity meant = identity::read(body.item(0)); meant.id == identity_.id && meant.boot == identity_.boot)
      disown(body.item(1).boolean());
    break;
  case verb::relay: break;
  }
}

void control::tick() {
  const instant now = world_.now();
  std::erase_if(proposed_, [&](const auto& entry) { return now >= entry.second + timing::resend; });
  std::erase_if(greetings_, [&](const auto& entry) { return now >= entry.second.heard + 1min; });
  if (!raft_ && !disowned_)
    found_if_due();
  if (raft_ && !disowned_) {
    raft_->tick(now);
    apply_decisions();
    if (watch_.tick(known_state(), now)) {
      writes_[shuns_key] = watch_.packed_shuns();
      next_beat_ = now;
    }
    keep_membership();
    lead();
  }
}

void control::lead() {
  if (!state_ || !raft_->is_steady_leader() || (!published_ && !has_all_survivors()))
    return;
  const instant now = world_.now();
  const std::vector<std::string> due = steward_.due_operations(*state_, watch_, now);
  for (const std::string& operation : due)
    propose(operation);
  const auto is_current = [&](node_id id) {
    const heartbeat* last = watch_.last_beat(id, now);
    return last != nullptr && last->tenure > 0 && last->voters_index == raft_->servers_index();
  };
  // A leader that took itself out of two voters could leave the other unable to win an election.
  const cluster_member* self = state_->find(identity_.id);
  if (self == nullptr || self->is(member_flag::stopping))
    for (const node_id other : watch_.voters())
      if (const cluster_member* heir = state_->find(other);
          heir != nullptr && heir->can_hold_shards() && is_current(other))
        return raft_->hand_over(other);
  const auto servers = steward::next_servers(*state_, raft_->servers(), is_current);
  if (servers && due.empty() && std::count(servers->begin(), servers->end(), consensus::server{identity_.id, true}) > 0)
    raft_->reconfigure(*servers);
}

void control::apply_decisions() {
  node_list voting;
  for (const auto& [id, votes] : raft_->servers())
    if (votes)
      voting.push_back(id);
  watch_.set_voters(std::move(voting), raft_->servers_index(), world_.now());
  if (raft_->decided.empty())
    return;
  cluster_state next = known_state();
  for (const consensus::decision& each : std::exchange(raft_->decided, {})) {
    if (each.is_state) {
      next = cluster_state::read(each.bytes);
      // Its outcome may be in there, and trying again could then give the wrong answer.
      for (auto& [id, asked] : requests_)
        asked.deadline = asked.may_commit ? world_.now() : asked.deadline;
    }
    next.index = each.index;
    if (each.is_state || each.bytes.empty())
      continue;
    const value entry{each.bytes};
    const bool took_effect = operations::apply(next, entry.item(2));
    const auto found = requests_.find(entry.item(1).natural());
    if (found == requests_.end() || enum_of<node_id>(entry.item(0)) != identity_.id || found->second.applied_at ||
        entry.item(2).packed() != found->second.operation)
      continue;
    pending& asked = found->second;
    if (took_effect)
      asked.applied_at = each.index;
    else
      asked = {std::move(asked.plan), std::move(asked.done), asked.deadline};
  }
  state_ = std::make_shared<const cluster_state>(std::move(next));
  steward_.observe(*state_, world_.now());
  next_beat_ = world_.now();
  if (raft_->log_size() > settings_.longest_log)
    raft_->compact(state_->packed());
  note_own_record();
}

void control::send_heartbeats() {
  const instant now = world_.now();
  // A node that cannot store what the cluster decides is better off evicted.
  if (now < next_beat_ || disowned_ || now - 2s > failing_since_)
    return;
  next_beat_ = now + timing::heartbeat;
  heartbeat beat = watch_.beat(published_ ? *published_ : known_state(), now);
  beat.tenure = published_ ? beat.tenure : 0;
  if (!writes_.empty())
    beat.shuns.clear();
  std::set<std::string> names;
  for (const node_description& each : settings_.founders)
    names.insert(each.name);
  for (const cluster_member& each : known_state().members)
    names.insert(each.name);
  for (const auto& known : greetings_)
    names.insert(known.first);
  names.erase(settings_.self.name);
  const std::string message = pack_list(verb::beat, raw{stored_identity_.packed()}, raw{beat.packed()});
  for (const std::string& name : names)
    world_.send(name, message);
}

void control::flush() {
  const instant now = world_.now();
  if (raft_) {
    apply_decisions();
    for (auto& [key, content] : std::exchange(raft_->writes, {}))
      writes_[key] = std::move(content);
    for (const auto& [to, message] : std::exchange(raft_->outbox, {}))
      post_or_relay(to, verb::raft, message);
  }
  if (!writes_.empty() && now >= store_retry_) {
    const bool is_stored = world_.store(writes_);
    store_retry_ = is_stored ? store_retry_ : now + timing::resend;
    failing_since_ = is_stored ? never : std::min(failing_since_, now);
    if (is_stored) {
      writes_.clear();
      stored_identity_ = identity_;
    }
  }
  auto messages = std::exchange(outbox_, {});
  if (writes_.empty()) {
    for (auto& [name, message] : messages)
      world_.send(name, std::move(message));
    if (identity_.is_recorded && !disowned_ && published_ != state_ && state_)
      world_.publish(published_ = state_);
  }
  if (stored_identity_.id != node_id{})
    send_heartbeats();
  const bool has_lease = published_ && published_->is_up(identity_.id) && !disowned_;
  world_.set_lease(has_lease ? watch_.lease_end() : instant::min());
  drive_requests();
  if (raft_ && !raft_->writes.empty() && writes_.empty())
    flush();
}

} // namespace troupe
