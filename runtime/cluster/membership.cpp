// How a node's control comes to be in a cluster, stays in it, and leaves it.

#include "runtime/cluster/control.hpp"
#include "schemas/operations.hpp"

namespace troupe {

const cluster_state& control::known_state() const {
  static const cluster_state empty;
  return state_ ? *state_ : empty;
}

std::vector<std::string> control::missing_founders() const {
  std::vector<std::string> missing;
  for (const node_description& each : settings_.founders) {
    const auto found = greetings_.find(each.name);
    if (identity_.cluster == 0 && each.name != settings_.self.name &&
        (found == greetings_.end() || world_.now() > found->second.heard + timing::lease))
      missing.push_back(each.name);
  }
  return missing;
}

bool control::has_all_survivors() const {
  return std::all_of(settings_.survivors.begin(), settings_.survivors.end(), [&](const std::string& name) {
    return name == settings_.self.name ||
           (greetings_.contains(name) && greetings_.at(name).sender.generation == identity_.generation);
  });
}

void control::lay_out(cluster_state& first) {
  first.index = 2; // The library takes index 1 for an entry of the log, and would never send this state.
  first.rearrange();
  for (std::size_t shard = 0; shard < first.shards.size(); ++shard)
    first.set_copies(shard_at(shard), first.targets(shard_at(shard)));
}

void control::found_if_due() {
  // Any founder that had joined a cluster would have been followed into it by now.
  const auto is_before = [&](const node_description& each) { return each.name < settings_.self.name; };
  if (std::any_of(settings_.founders.begin(), settings_.founders.end(), is_before) || !missing_founders().empty())
    return;
  cluster_state first = settings_.first_state;
  first.copies = settings_.copies;
  for (const node_description& each : settings_.founders)
    first.members.push_back(
        {each, each.name == settings_.self.name ? identity_.id : greetings_.at(each.name).sender.id, {}, 1});
  lay_out(first);
  identity_.cluster = world_.random() | 1U;
  restart_log(&first);
}

void control::restart_log(const cluster_state* first) {
  if (raft_)
    raft_->erase_all(writes_);
  consensus::forget(stored_);
  if (first != nullptr)
    consensus::found(stored_, identity_.id, *first);
  for (const auto& [key, content] : stored_)
    if (key.starts_with('r'))
      writes_[key] = content;
  state_.reset();
  watch_ = {identity_.id, watch_.packed_shuns(), world_.now()};
  remember_identity();
  start_raft();
}

void control::recover() {
  const std::vector<consensus::decision> log = consensus::read_all(stored_);
  if (log.empty())
    refuse("this node has never been in a cluster, so there is nothing to recover");
  cluster_state next = cluster_state::read(log.front().bytes);
  for (const consensus::decision& each : std::span{log}.subspan(1))
    if (!each.bytes.empty())
      operations::apply(next, value{each.bytes}.item(2));
  for (const std::string& name : settings_.survivors)
    next.member_named(name);

  const auto is_lost = [&](const cluster_member& each) {
    return each.id != identity_.id &&
           std::find(settings_.survivors.begin(), settings_.survivors.end(), each.name) == settings_.survivors.end();
  };
  for (cluster_member& each : next.members) {
    each.flags = 0;
    if (is_lost(each))
      next.retired[each.id] = false;
  }
  std::erase_if(next.members, is_lost);
  // The lost majority may have gone on for a while, and nothing that it numbered may be met again.
  constexpr std::uint32_t leap = 1'000'000;
  next.index = log.back().index + leap;
  next.layout += leap;
  next.catalog_version += leap;
  for (cluster_member& each : next.members)
    each.tenure += leap;
  const auto is_gone = [&](node_id id) { return next.find(id) == nullptr; };
  const auto lost = std::count_if(next.shards.begin(), next.shards.end(), [&](const shard_record& each) {
    return std::all_of(each.copies.begin(), each.copies.end(), is_gone);
  });
  if (lost > 0 && !settings_.accepts_loss)
    refuse(
        error_code::denied,
        "{} shards have no in-sync copy on these nodes, and would be empty or out of date; add --accept-loss to go on",
        lost);
  next.rearrange();
  for (std::size_t shard = 0; shard < next.shards.size(); ++shard) {
    shard_record& record = next.shards[shard];
    record.era = next_lineage(record.era);
    record.least = 1;
    next.set_copies(shard_at(shard), record.copies);
  }
  // Of two recoveries, the one that knew more is the later.
  identity_.generation =
      ((identity_.generation >> 56U) + 1) << 56U | log.back().index << 16U | (world_.random() & 0xffffU);
  restart_log(&next);
}

void control::adopt(const identity& peer) {
  const bool joins = identity_.cluster == 0 && peer.cluster != 0;
  if (!joins && (peer.cluster != identity_.cluster || peer.generation <= identity_.generation))
    return;
  // After a recovery, what this start has done so far no longer counts.
  const bool knows_more = raft_ && raft_->last_index() > (peer.generation << 8U >> 24U) &&
                          (peer.generation >> 56U) > (identity_.generation >> 56U);
  if (published_ || knows_more) {
    disowned_ = true;
    return world_.end(knows_more ? ending::ahead : ending::recovered);
  }
  identity_.cluster = peer.cluster;
  identity_.generation = peer.generation;
  restart_log(nullptr);
}

bool control::admits(const std::string& from, const identity& sender) {
  if (sender.cluster != identity_.cluster || sender.generation != identity_.generation || disowned_)
    return false;
  const cluster_state& state = known_state();
  const auto retired = state.retired.find(sender.id);
  const cluster_member* member = state.find(sender.id);
  if (retired == state.retired.end() && (member == nullptr || !sender.boot.is_behind(member->boot)) &&
      !raft_->has_forgotten(sender.id))
    return true;
  // A member that has been removed still votes until the voters have been changed.
  if (retired != state.retired.end() && retired->second && has(watch_.voters(), sender.id))
    return true;
  post(from, verb::disown, pack_list(raw{sender.packed()}, retired != state.retired.end() && retired->second));
  return false;
}

void control::disown(bool removed) {
  if (!std::exchange(disowned_, true))
    world_.end(removed ? ending::removed : ending::outdated);
}

void control::note_own_record() {
  const cluster_member* self = state_->find(identity_.id);
  if (self != nullptr && identity_.boot.is_behind(self->boot))
    return disown(false);
  if (self != nullptr && self->boot == identity_.boot && !std::exchange(identity_.is_recorded, true))
    remember_identity();
}

void control::keep_membership() {
  if (!published_ && !has_all_survivors())
    return;
  if (!identity_.is_recorded)
    return propose(operations::boot(identity_.id, identity_.boot, settings_.self, settings_.new_copies));
  const cluster_member* self = known_state().find(identity_.id);
  if (self == nullptr)
    return;
  if (!self->is_up() || watch_.is_shunned(*self, world_.now()))
    propose(operations::renew(*self));
  for (const auto& [which, on] : own_flags_)
    if (self->is(which) != on)
      propose(operations::flag(*state_, self->id, which, on));
}

} // namespace troupe
