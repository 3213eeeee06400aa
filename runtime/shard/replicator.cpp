#include "runtime/shard/replicator.hpp"

#include "runtime/net/batch_scope.hpp"
#include "schemas/operations.hpp"

namespace troupe {

replicator::replicator(world& outside, settings given)
    : world_{outside}, settings_{given}, shards_(given.shards), now_{outside.now()},
      next_checkpoint_{now_ + given.checkpoint_every}, last_transfer_{given.seed >> 1U} {}

void replicator::replay(std::string stored) {
  const auto source = std::make_shared<commit>(std::move(stored));
  tail_bytes_ += source->record().items().empty() ? 0 : source->memory();
  for (const journal_run& run : source->record().runs()) {
    shard_log& log = at(run.shard).log;
    log.promised = std::max(log.promised, run.promised);
    // Only a run that follows is ever stored, so one that does not is the first after a trim.
    if (run.resets || !log.follows(run.after))
      log.reset(run.after);
    log.take(run, source);
    log.settle(std::min(run.settled, run.last()), settled_);
    log.release(log.settled());
  }
  source->record().forget_runs();
  flush();
}

void replicator::on_state(std::shared_ptr<const cluster_state> state) {
  now_ = world_.now();
  const auto before = std::exchange(state_, std::move(state));
  const bool layout_changed = !before || before->layout != state_->layout;
  node_list restarted;
  for (const cluster_member& each : state_->members)
    if (const cluster_member* was = before ? before->find(each.id) : nullptr; was != nullptr && was->boot != each.boot)
      restarted.push_back(each.id);
  record_builder promises;
  for (std::size_t index = 0; index < shards_.size(); ++index) {
    const shard_id id = shard_at(index);
    shard& held = at(id);
    const shard_record& record = (*state_)[id];
    // A transfer that a crash cut short leaves entities that no log accounts for.
    if (!before && held.log.settled() == position{} && held.log.promised != epoch{})
      world_.discard(id);
    if (held.owned && (record.owner() != settings_.self || record.era != held.owned->era))
      give_up(id);
    if (layout_changed)
      held.incoming.reset();
    if (!held.owned && record.owner() == settings_.self && record.era >= held.log.promised && !stopped_)
      take_over(id, promises, !before);
    else if (held.owned && (layout_changed || (*before)[id].version != record.version))
      choose_followers(id, layout_changed, restarted);
  }
  if (!promises.empty())
    journal({std::make_shared<commit>(promises.take()), unwritten::purpose::promise});
  drop_what_is_not_needed();
  next_tending_ = now_;
  tick();
}

void replicator::tick() {
  now_ = world_.now();
  if (!state_)
    return;
  if (now_ >= next_tending_) {
    next_tending_ = now_ + timing::heartbeat;
    collector assignments;
    for (std::size_t index = 0; index < shards_.size(); ++index)
      if (shards_[index].owned)
        tend(shard_at(index), assignments);
    if (assignments.count() > 0)
      world_.propose(operations::assign(*state_, assignments));
    for (const cluster_member& each : state_->members)
      if (is_crowded() && !trouble_ && each.id != settings_.self)
        post(each.id, verb::crowded, pack(std::nullopt), state_->layout);
  }
  for (const in_flight& each : in_flight_)
    if (now_ >= each.since + 2 * timing::hold)
      each.source->fail({error_code::outcome_unknown, "too few copies confirmed the write in time"});
  std::erase_if(in_flight_, [&](const in_flight& each) { return count_off(each); });
  admit();
  start_checkpoint();
  flush();
}

void replicator::receive(node_id from, value message) {
  now_ = world_.now();
  if (!state_ || stopped_)
    return;
  const std::uint64_t layout = message.item(1).natural();
  const value body = message.item(2);
  switch (enum_of<verb>(message.item(0))) {
  case verb::append: take_append(from, body.text(), layout); break;
  case verb::acknowledge: take_acknowledgements(from, body, layout); break;
  case verb::reject: take_rejections(from, body, layout); break;
  case verb::entities: take_entities(from, body, layout); break;
  case verb::installed: take_installed(from, body); break;
  case verb::crowded:
    if (state_->is_up(from))
      crowded_until_[from] = now_ + 2 * timing::heartbeat;
    break;
  }
  flush();
}

void replicator::post(node_id to, verb action, std::string_view body, std::uint64_t layout) {
  world_.send(to, pack_list(action, layout, raw{body}));
}

void replicator::flush() {
  for (auto& [to, runs] : outgoing_)
    if (!runs.empty())
      world_.send(to, pack_list(verb::append, state_->layout, blob{runs.take()}));
  for (const segment& each : settled_)
    if (std::exchange(each.source->held_for_round, round_) != round_)
      delivered_.push_back(each.source);
  if (!settled_.empty())
    world_.deliver(settled_);
  settled_.clear();
  for (const shard_id id : std::exchange(opened_, {}))
    if (const auto& owned = at(id).owned; owned && owned->doing == ownership::stage::open)
      world_.open(id, owned->era);
}

void replicator::journal(unwritten record) {
  tail_bytes_ += record.why == unwritten::purpose::summary || record.why == unwritten::purpose::promise
                     ? 0
                     : record.source->memory();
  unwritten_.push_back(std::move(record));
  if (unwritten_.size() == being_written_ + 1)
    world_.wake_writer();
}

std::vector<std::shared_ptr<commit>> replicator::take_unwritten() {
  std::vector<std::shared_ptr<commit>> records;
  records.reserve(unwritten_.size());
  for (const unwritten& each : unwritten_)
    records.push_back(each.source);
  being_written_ = records.size();
  return records;
}

void replicator::on_written() {
  now_ = world_.now();
  for (; being_written_ > 0; --being_written_, unwritten_.pop_front()) {
    const unwritten& synced = unwritten_.front();
    if (synced.why == unwritten::purpose::copy)
      acknowledge(synced);
    for (const journal_run& run : synced.source->record().runs()) {
      shard& held = at(run.shard);
      if (synced.why == unwritten::purpose::drop) {
        world_.discard(run.shard);
        held.dropping = false;
      } else if (synced.why != unwritten::purpose::copy && held.owned && held.owned->era == run.promised) {
        held.owned->synced = run.last();
        advance(run.shard);
      }
    }
    if (synced.why == unwritten::purpose::summary) {
      flush();
      being_saved_ = std::exchange(delivered_, {});
      ++round_;
      world_.checkpoint(trimmed_);
    } else {
      synced.source->record().forget_runs();
    }
  }
  flush();
}

void replicator::on_write_failed(const error& failure) {
  being_written_ = 0;
  const auto is_alone = [&](const journal_run& run) {
    const auto& owned = at(run.shard).owned;
    return owned && owned->era == run.promised && owned->doing != ownership::stage::aligning &&
           state_->members.size() == 1;
  };
  // What no other node can have heard of is taken back, so that its caller can be told that nothing
  // happened. The rest stays, to be written when the disk allows.
  while (!unwritten_.empty()) {
    const unwritten& last = unwritten_.back();
    const auto& runs = last.source->record().runs();
    if (last.why == unwritten::purpose::summary) {
      summary_.reset();
      next_checkpoint_ = now_ + 1s;
    } else if (last.why == unwritten::purpose::own_write && std::all_of(runs.begin(), runs.end(), is_alone)) {
      for (const journal_run& run : runs)
        at(run.shard).log.drop_after(run.after.at);
      tail_bytes_ -= std::min(tail_bytes_, last.source->memory());
      last.source->fail(failure);
    } else {
      break;
    }
    unwritten_.pop_back();
  }
  for (const unwritten& each : unwritten_)
    each.source->fail({error_code::outcome_unknown, failure.message});
}

void replicator::start_checkpoint() {
  if (summary_ || tail_bytes_ == 0 ||
      (now_ < next_checkpoint_ && (tail_bytes_ < settings_.tail_bytes / 8 * 5 || trouble_)))
    return;
  // All that the journal says of each shard, apart from settled items, which go into snapshots.
  record_builder runs;
  for (std::size_t index = 0; index < shards_.size(); ++index)
    shards_[index].log.pack(runs, shard_at(index), shards_[index].log.settled());
  summary_ = std::make_shared<commit>(runs.take());
  summarised_bytes_ = tail_bytes_;
  journal({summary_, unwritten::purpose::summary});
}

float replicator::checkpoint_due() const {
  const std::size_t goal = settings_.tail_bytes / 16 * 13;
  if (next_checkpoint_ == instant::min() || tail_bytes_ >= goal)
    return 1;
  if (!summary_ || tail_bytes_ <= summarised_bytes_)
    return 0;
  return static_cast<float>(tail_bytes_ - summarised_bytes_) / static_cast<float>(goal - summarised_bytes_);
}

void replicator::on_checkpoint() {
  now_ = world_.now();
  world_.trim_before(summary_);
  for (const journal_run& run : summary_->record().runs())
    trimmed_[index_of(run.shard)] = {run.after.era, std::min(run.after.at, run.settled)};
  // Freeing a large tail takes a while, which need not be spent under the caller's lock.
  batch_scope::defer([saved = std::exchange(being_saved_, {})] {});
  summary_.reset();
  tail_bytes_ -= std::min(tail_bytes_, summarised_bytes_);
  next_checkpoint_ = now_ + settings_.checkpoint_every;
  admit();
  flush();
}

void replicator::wind_down() {
  winding_down_ = true;
  next_tending_ = instant::min();
  tick();
}

void replicator::stop() {
  stopped_ = true;
  admit();
  for (const in_flight& each : in_flight_)
    each.source->fail(not_now("the node stopped while the write was under way", error_code::outcome_unknown));
}

replicator::figures replicator::measure() const {
  figures found{state_ != nullptr, tail_bytes_};
  for (const shard& held : shards_) {
    found.held += held.log.head().at != position{} || held.dropping || held.owned ? 1U : 0U;
    if (!held.owned)
      continue;
    const ownership::stage doing = held.owned->doing;
    found.lag += held.log.head().at - held.log.settled();
    found.leaving += doing == ownership::stage::leaving ? 1 : 0;
    found.unopened += doing == ownership::stage::aligning || doing == ownership::stage::closing ? 1 : 0;
    for (const follower& each : held.owned->followers)
      found.copying += each.required ? 0 : 1;
  }
  return found;
}

} // namespace troupe
