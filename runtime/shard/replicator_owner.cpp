// A replicator as the owner of shards: writing, streaming to copies, and committing.

#include "runtime/net/batch_scope.hpp"
#include "runtime/shard/replicator.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_waiting_bytes = 256 * mib;
/// Both keep a small write from waiting long behind large ones, and bound what links must hold.
constexpr std::size_t most_bytes_in_flight = 4 * mib;
constexpr std::size_t most_items_in_flight = 16'384;

void refuse_later(front::written then, error reason) {
  batch_scope::defer([then = std::move(then), reason = std::move(reason)]() mutable { then(reason); });
}

} // namespace

replicator::follower* replicator::ownership::find(node_id id) {
  const auto found =
      std::find_if(followers.begin(), followers.end(), [&](const follower& each) { return each.id == id; });
  return found == followers.end() ? nullptr : &*found;
}

void replicator::write(std::shared_ptr<const write_batch> batch, front::written then, std::optional<epoch> era) {
  now_ = world_.now();
  request asked{std::move(batch), std::move(then), era, now_};
  if (era) {
    begin_write(std::move(asked));
  } else if (waiting_bytes_ > most_waiting_bytes) {
    refuse_later(std::move(asked.then), {error_code::busy, "writes are coming faster than the disks take them"});
  } else {
    waiting_bytes_ += asked.batch->size();
    waiting_.push_back(std::move(asked));
    admit();
  }
  flush();
}

void replicator::on_answered() {
  admit();
  flush();
}

bool replicator::count_off(const in_flight& write) {
  if (write.source->is_awaited())
    return false;
  bytes_in_flight_ -= write.source->record().bytes().size();
  items_in_flight_ -= write.source->record().items().size();
  return true;
}

void replicator::admit() {
  while (!in_flight_.empty() && count_off(in_flight_.front()))
    in_flight_.pop_front();
  std::erase_if(crowded_until_, [&](const auto& entry) { return now_ >= entry.second; });
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const bool must_wait = bytes_in_flight_ >= most_bytes_in_flight || items_in_flight_ >= most_items_in_flight ||
                           (is_crowded() && !trouble_) || !crowded_until_.empty();
    if (must_wait && !stopped_ && now_ < waiting_.front().since + 30s)
      return;
    waiting_bytes_ -= waiting_.front().batch->size();
    if (must_wait && !stopped_)
      refuse_later(std::move(waiting_.front().then),
                   {error_code::busy, "writes are coming faster than the disks take them"});
    else
      begin_write(std::move(waiting_.front()));
  }
}

std::optional<error> replicator::obstacle_to(const request& asked) {
  if (stopped_)
    return not_now("the node is stopping");
  // Alone, a write is tried even so: that is how a node finds that its disk has room again.
  if (trouble_ && ((is_crowded() && !asked.era) || (state_ && state_->members.size() > 1) || unwritten_.size() > 1000))
    return error{error_code::unavailable, *trouble_};
  for (std::size_t index = 0; index < asked.batch->count(); ++index) {
    const shard_id id = asked.batch->shard(index);
    const auto& owned = at(id).owned;
    if (!owned || owned->doing == ownership::stage::aligning || owned->doing == ownership::stage::closing ||
        owned->era != asked.era.value_or(owned->era))
      return not_now(fmt::format("shard {} has no owner that is ready", index_of(id)));
    if (owned->stalled)
      return not_now(fmt::format("shard {} has too few copies that can take a write", index_of(id)));
  }
  return std::nullopt;
}

void replicator::begin_write(request asked) {
  if (const auto obstacle = obstacle_to(asked))
    return refuse_later(std::move(asked.then), *obstacle);
  const auto head_for = [&](shard_id id) {
    const shard_log& log = at(id).log;
    return run_head{id, log.promised, log.head(), log.settled(), log.promised};
  };
  const auto source = std::make_shared<commit>(*asked.batch, head_for, std::move(asked.then));
  for (const journal_run& run : source->record().runs()) {
    shard& held = at(run.shard);
    for (follower& each : held.owned->followers)
      if (each.doing == follower::stage::streaming && each.confirmed && each.acknowledged == run.after.at)
        each.progressed = now_;
    held.log.take(run, source);
    for (follower& each : held.owned->followers)
      if (each.doing == follower::stage::streaming && (each.confirmed || each.required))
        stream(run.shard, each);
  }
  bytes_in_flight_ += source->record().bytes().size();
  items_in_flight_ += source->record().items().size();
  in_flight_.push_back({source, now_});
  journal({source, unwritten::purpose::own_write});
}

void replicator::stream(shard_id id, follower& to) {
  const shard_log& log = at(id).log;
  log.pack(outgoing_[to.id], id, to.sent);
  to.sent = log.head().at;
  to.told_settled = log.settled();
  to.last_sent = now_;
}

void replicator::take_acknowledgements(node_id from, value body, std::uint64_t layout) {
  for (sequence in{body.text()}; !in.done();) {
    const auto id = enum_of<shard_id>(in.take());
    const auto era = enum_of<epoch>(in.take());
    const auto through = enum_of<position>(in.take());
    const std::uint64_t settled_beyond = in.take().natural();
    const std::uint64_t held_beyond = in.take().natural();
    const auto& owned = at(id).owned;
    follower* sender = owned && owned->era == era ? owned->find(from) : nullptr;
    // One that is not in sync may have dropped the shard since an earlier layout.
    if (sender == nullptr || through < std::max(sender->acknowledged, at(id).log.base()) ||
        (layout != state_->layout && !has((*state_)[id].copies, from)))
      continue;
    if (through + settled_beyond > at(id).log.head().at)
      return world_.found_outdated();
    // This node's folder may have been put back while it was stopped, and then only the copy has
    // the last commits. It is always safe to let the copy take over.
    if (owned->follows_restart && owned->doing == ownership::stage::aligning &&
        through + held_beyond > at(id).log.head().at && has((*state_)[id].copies, from))
      owned->knows_more = from;
    if (through > sender->acknowledged || !sender->confirmed)
      sender->progressed = now_;
    if (sender->moving)
      --transfers_;
    sender->moving.reset();
    sender->doing = follower::stage::streaming;
    sender->acknowledged = through;
    sender->sent = std::max(sender->sent, through);
    if (!std::exchange(sender->confirmed, true)) {
      // From here on it is waited for, so that it cannot fall behind while it is being made in sync.
      sender->required = true;
      next_tending_ = now_;
      if (sender->sent < at(id).log.head().at)
        stream(id, *sender);
    }
    advance(id);
  }
}

void replicator::take_rejections(node_id from, value body, std::uint64_t layout) {
  for (sequence in{body.text()}; !in.done();) {
    const auto id = enum_of<shard_id>(in.take());
    const auto era = enum_of<epoch>(in.take());
    const auto lacked = enum_of<position>(in.take());
    const auto their_settled = enum_of<position>(in.take());
    const auto& owned = at(id).owned;
    follower* sender = owned && owned->era == era ? owned->find(from) : nullptr;
    if (sender == nullptr || sender->doing != follower::stage::streaming || layout != state_->layout)
      continue;
    if (lacked <= sender->acknowledged && !sender->confirmed) {
      sender->doing = follower::stage::needs_transfer;
      sender->their_settled = their_settled;
      next_tending_ = now_;
    } else if (lacked > sender->acknowledged && now_ >= sender->last_rewound + timing::resend) {
      sender->last_rewound = now_;
      sender->sent = sender->acknowledged;
      stream(id, *sender);
    }
  }
}

void replicator::advance(shard_id id) {
  shard_log& log = at(id).log;
  ownership& owned = *at(id).owned;
  bool all_confirm = owned.synced.has_value();
  position everywhere = owned.synced.value_or(position{});
  position needed = log.head().at;
  std::size_t holders = 1;
  for (const follower& each : owned.followers) {
    if (each.doing != follower::stage::needs_transfer)
      needed = std::min(needed, each.acknowledged);
    if (!each.required)
      continue;
    ++holders;
    all_confirm = all_confirm && each.confirmed;
    everywhere = std::min(everywhere, each.acknowledged);
  }
  if (!all_confirm || has((*state_)[id].copies, owned.knows_more) || holders < (*state_)[id].least)
    return;
  log.settle(everywhere, settled_);
  log.release(needed);
  if (log.settled() < log.head().at)
    return;
  if (owned.doing == ownership::stage::closing)
    next_tending_ = now_;
  if (owned.doing != ownership::stage::aligning || winding_down_)
    return;
  owned.doing = ownership::stage::open;
  owned.follows_restart = false;
  opened_.push_back(id);
}

void replicator::take_over(shard_id id, record_builder& promises, bool follows_restart) {
  shard& held = at(id);
  held.log.promised = (*state_)[id].era;
  held.owned = std::make_unique<ownership>(ownership{held.log.promised, now_, held.log.head().at});
  held.owned->follows_restart = follows_restart;
  held.incoming.reset();
  promises.add({id, held.log.promised, held.log.head(), held.log.settled()});
  choose_followers(id, true);
}

void replicator::fail_unsettled(shard_id id, const error& reason) {
  for (const std::shared_ptr<commit>& each : at(id).log.unsettled())
    each->fail(reason);
}

void replicator::give_up(shard_id id) {
  shard& held = at(id);
  flush();
  world_.close(id);
  fail_unsettled(id, not_now("the shard changed its owner while the write was under way", error_code::outcome_unknown));
  for (const follower& each : held.owned->followers)
    transfers_ -= each.moving ? 1U : 0U;
  held.owned.reset();
  held.log.release(held.log.settled());
}

} // namespace troupe
