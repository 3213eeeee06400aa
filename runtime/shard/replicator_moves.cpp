// How an owner brings its shards to where the ring wants them: it copies first, and switches last.

#include "runtime/shard/replicator.hpp"
#include "schemas/operations.hpp"

namespace troupe {
namespace {

/// With the size of a transfer's steps, this bounds the memory that catching up takes.
constexpr std::size_t most_transfers = 16;
/// A copy that is this far behind the live items starts again, and is sent only what has changed.
constexpr std::size_t most_items_held = 20'000;
constexpr duration ask_again = 400ms;

} // namespace

void replicator::restart(shard_id id, follower& each) {
  transfers_ -= each.moving ? 1U : 0U;
  const position from = at(id).log.settled();
  each = {.id = each.id,
          .acknowledged = from,
          .sent = from,
          .progressed = now_,
          .required = has((*state_)[id].copies, each.id)};
}

void replicator::choose_followers(shard_id id, bool layout_changed, const node_list& restarted) {
  ownership& owned = *at(id).owned;
  const node_list& in_sync = (*state_)[id].copies;
  // Whatever was proposed for the state before can no longer take effect.
  owned.proposed.reset();
  node_list wanted = state_->targets(id);
  wanted.insert(wanted.end(), in_sync.begin(), in_sync.end());
  std::erase_if(owned.followers, [&](const follower& each) {
    const bool goes = !has(in_sync, each.id) && (layout_changed || each.required || !has(wanted, each.id));
    transfers_ -= goes && each.moving ? 1U : 0U;
    return goes;
  });
  // It must show again that it has what it confirmed.
  for (follower& each : owned.followers)
    if (has(restarted, each.id))
      restart(id, each);
  for (const node_id each : wanted)
    if (each != settings_.self && owned.find(each) == nullptr) {
      owned.followers.push_back({.id = each, .acknowledged = {}, .sent = {}, .progressed = now_});
      restart(id, owned.followers.back());
    }
  advance(id);
}

void replicator::tend_follower(shard_id id, follower& each) {
  const shard_log& log = at(id).log;
  const bool is_reachable = world_.can_reach(each.id);
  const bool is_behind = !each.confirmed || each.acknowledged < log.head().at;
  if (each.doing == follower::stage::streaming && !is_behind)
    each.progressed = now_;
  const bool is_given_up = each.moving
                               ? now_ >= each.progressed + settings_.transfer_patience
                               : each.required && !at(id).owned->proposed && !has((*state_)[id].copies, each.id) &&
                                     now_ >= each.progressed + timing::copy_stall / 2;
  const bool holds_too_much = each.doing != follower::stage::needs_transfer && !each.required &&
                              log.head().at - each.acknowledged > most_items_held;
  if (is_given_up || holds_too_much || (each.doing != follower::stage::streaming && !is_reachable))
    restart(id, each);
  if (!is_reachable)
    return;

  if (each.doing == follower::stage::needs_transfer && transfers_ < most_transfers) {
    flush();
    ++transfers_;
    each.doing = follower::stage::transferring;
    each.acknowledged = each.sent = log.settled();
    each.progressed = now_;
    each.moving = transfer{++last_transfer_, log.stamp_at(log.settled()), each.their_settled};
    world_.export_some(id, each.moving->id, each.moving->since, {});
  } else if (each.doing == follower::stage::streaming && !each.confirmed && now_ >= each.last_sent + timing::resend) {
    each.sent = each.acknowledged = each.required ? each.acknowledged : log.settled();
    stream(id, each);
  } else if (each.doing == follower::stage::streaming && each.confirmed &&
             ((is_behind && now_ >= std::max(each.last_sent, each.progressed) + ask_again) ||
              (each.told_settled < log.settled() && now_ >= each.last_sent + 1s))) {
    stream(id, each);
  }
}

std::optional<node_list> replicator::plan_copies(shard_id id) {
  ownership& owned = *at(id).owned;
  const shard_record& record = (*state_)[id];
  const node_list wanted = state_->targets(id);
  node_list holders = record.copies;
  for (const follower& each : owned.followers)
    if (!has(holders, each.id) && each.confirmed &&
        each.acknowledged >= std::max(at(id).log.settled(), owned.inherited))
      holders.push_back(each.id);
  const bool has_all =
      !wanted.empty() && std::all_of(wanted.begin(), wanted.end(), [&](node_id each) { return has(holders, each); });
  const auto drop_if = [&](auto goes) {
    for (const follower& each : owned.followers)
      if (has(holders, each.id) && holders.size() > record.least && goes(each))
        holders.erase(std::find(holders.begin(), holders.end(), each.id));
  };
  drop_if([&](const follower& each) {
    return now_ >=
               each.progressed + (world_.can_reach(each.id) ? timing::copy_stall : timing::lease + timing::resend) ||
           !state_->is_up(each.id) || each.doing != follower::stage::streaming;
  });
  drop_if([&](const follower& each) {
    return !has(wanted, each.id) && (has_all || !state_->find(each.id)->can_hold_shards());
  });
  return holders == record.copies ? std::nullopt : std::optional{holders};
}

std::optional<node_list> replicator::plan_handover(shard_id id) {
  using stage = ownership::stage;
  ownership& owned = *at(id).owned;
  const shard_record& record = (*state_)[id];
  const node_id heir = has(record.copies, owned.knows_more) ? owned.knows_more : state_->due_owner(id);
  const bool is_unfit = state_->find(settings_.self)->is(member_flag::unfit);
  const bool can_move =
      heir != settings_.self && has(record.copies, heir) && world_.can_reach(heir) && owned.find(heir)->confirmed;
  const auto enter = [&](stage next) {
    owned.doing = next;
    owned.since = now_;
  };
  if (owned.doing == stage::open && (can_move || winding_down_)) {
    flush();
    enter(stage::leaving);
    world_.leave(id, is_unfit || winding_down_ ? 0ms : timing::conversation_grace);
  }
  if (!can_move) {
    // The move is off, so the actors start again here.
    if ((owned.doing == stage::left || owned.doing == stage::closing) && !winding_down_) {
      world_.close(id);
      enter(stage::aligning);
      advance(id);
    }
    return std::nullopt;
  }
  if (owned.doing == stage::left || owned.doing == stage::aligning)
    enter(stage::closing);
  // Writes that are under way finish first, if they can, so that no caller is left in doubt.
  const shard_log& log = at(id).log;
  if (owned.doing != stage::closing ||
      (log.settled() < log.head().at && !is_unfit && now_ < owned.since + timing::lease))
    return std::nullopt;
  flush();
  world_.close(id);
  node_list holders = record.copies;
  std::iter_swap(holders.begin(), std::find(holders.begin(), holders.end(), heir));
  return holders;
}

void replicator::tend(shard_id id, collector& assignments) {
  ownership& owned = *at(id).owned;
  std::size_t able = 1;
  owned.stalled = false;
  for (follower& each : owned.followers) {
    tend_follower(id, each);
    if (!each.required)
      continue;
    ++able;
    owned.stalled = owned.stalled || now_ >= each.progressed + timing::lease || !state_->is_up(each.id) ||
                    state_->find(each.id)->is(member_flag::unfit);
  }
  owned.stalled = owned.stalled || able < (*state_)[id].least;
  advance(id);
  if (!owned.proposed) {
    owned.last_proposed = instant::min();
    owned.proposed = plan_copies(id);
  }
  if (!owned.proposed)
    owned.proposed = plan_handover(id);
  if (owned.proposed && now_ >= owned.last_proposed + ask_again) {
    owned.last_proposed = now_;
    operations::put_assignment(assignments.add(), *state_, id, *owned.proposed);
  }
}

void replicator::on_left(shard_id id, epoch era) {
  const auto& owned = at(id).owned;
  if (!owned || owned->era != era || owned->doing != ownership::stage::leaving)
    return;
  owned->doing = ownership::stage::left;
  next_tending_ = instant::min();
}

void replicator::on_exported(shard_id id, std::uint64_t transfer_id, std::string_view entities, std::string_view cursor,
                             bool ends_within_entity) {
  now_ = world_.now();
  if (!at(id).owned)
    return;
  for (follower& each : at(id).owned->followers) {
    if (!each.moving || each.moving->id != transfer_id)
      continue;
    transfer& moving = *each.moving;
    moving.cursor = cursor;
    each.progressed = now_;
    post(each.id, verb::entities,
         pack_list(id, at(id).owned->era, moving.id, moving.step, moving.since, moving.base.era, moving.base.at,
                   moving.cursor.empty(), blob{entities}, ends_within_entity),
         state_->layout);
  }
}

void replicator::take_installed(node_id from, value body) {
  const auto id = enum_of<shard_id>(body.item(0));
  follower* sender = at(id).owned ? at(id).owned->find(from) : nullptr;
  if (sender == nullptr || !sender->moving || sender->moving->id != body.item(1).natural() ||
      sender->moving->step != body.item(2).natural())
    return;
  // Nil asks for a new start, because the copy could not take that step.
  if (body.item(3).is_nil())
    return restart(id, *sender);
  transfer& moving = *sender->moving;
  ++moving.step;
  sender->progressed = now_;
  world_.export_some(id, moving.id, moving.since, moving.cursor);
}

} // namespace troupe
