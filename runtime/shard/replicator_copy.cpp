// A replicator as a copy of other nodes' shards.

#include "runtime/shard/replicator.hpp"

namespace troupe {

bool replicator::heeds(shard_id id, epoch era) {
  shard& held = at(id);
  if (era < held.log.promised || held.dropping)
    return false;
  // An owner with a later epoch shows that this node's own state is out of date.
  if (held.owned)
    give_up(id);
  held.log.promised = era;
  return true;
}

void replicator::take_append(node_id from, std::string_view bytes, std::uint64_t layout) {
  newest_layout_ = std::max(newest_layout_, layout);
  auto source = std::make_shared<commit>(std::string{bytes});
  std::vector<const journal_run*> taken;
  taken.reserve(source->record().runs().size());
  packer rejections;
  // With a disk that takes nothing, whatever came would only pile up in memory.
  if (trouble_ && (is_crowded() || unwritten_.size() > 100))
    return;
  for (const journal_run& run : source->record().runs()) {
    if (!heeds(run.shard, run.promised))
      continue;
    shard_log& log = at(run.shard).log;
    if (const bool is_torn = at(run.shard).is_torn; is_torn || !log.follows(run.after)) {
      rejections.put_all(run.shard, run.promised, run.after.at, is_torn ? position{} : log.settled());
      continue;
    }
    log.take(run, source);
    log.settle(std::min(run.settled, run.last()), settled_);
    log.release(log.settled());
    taken.push_back(&run);
  }
  if (rejections.size() > 0)
    post(from, verb::reject, pack(blob{rejections.bytes()}), layout);
  if (taken.empty())
    return;
  if (taken.size() < source->record().runs().size()) {
    record_builder kept;
    for (const journal_run* run : taken)
      kept.add(*run, segment{source, run->first, run->end}.items());
    source = std::make_shared<commit>(kept.take());
  }
  journal({std::move(source), unwritten::purpose::copy, from, layout});
}

void replicator::acknowledge(const unwritten& synced) {
  packer places;
  for (const journal_run& run : synced.source->record().runs())
    if (const shard_log& log = at(run.shard).log; log.promised == run.promised)
      places.put_all(run.shard, run.promised, run.last(), std::max(log.settled(), run.last()) - run.last(),
                     std::max(log.head().at, run.last()) - run.last());
  if (places.size() > 0)
    post(synced.sender, verb::acknowledge, pack(blob{places.bytes()}), synced.layout);
}

void replicator::take_entities(node_id from, value body, std::uint64_t layout) {
  newest_layout_ = std::max(newest_layout_, layout);
  const auto id = enum_of<shard_id>(body.item(0));
  const auto era = enum_of<epoch>(body.item(1));
  const transfer sent{body.item(2).natural(),
                      {enum_of<epoch>(body.item(5)), enum_of<position>(body.item(6))},
                      enum_of<position>(body.item(4)),
                      body.item(3).natural()};
  shard& held = at(id);
  if (held.incoming && held.incoming->sent.id == sent.id && held.incoming->sent.step >= sent.step)
    return;
  const bool is_next = sent.step == 0
                           ? sent.since <= held.log.settled()
                           : held.incoming && held.incoming->sent.id == sent.id && !held.incoming->installing;
  // Under one layout a node that is wanted never drops the shard, so no step can be lost that way.
  if (layout != state_->layout || !is_next || !heeds(id, era))
    return post(from, verb::installed, pack_list(id, sent.id, sent.step, std::nullopt), layout);
  held.is_torn = held.is_torn || body.item(9).boolean();
  held.incoming = arrival{sent, from, era, body.item(7).boolean()};
  flush();
  world_.install(id, sent.id, std::string{body.item(8).text()});
}

void replicator::on_installed(shard_id id, std::uint64_t transfer_id) {
  shard& held = at(id);
  if (!held.incoming || held.incoming->sent.id != transfer_id || held.log.promised != held.incoming->era)
    return;
  arrival& got = *held.incoming;
  got.installing = false;
  if (!got.is_last)
    return post(got.from, verb::installed, pack_list(id, transfer_id, got.sent.step, true), state_->layout);
  held.is_torn = false;
  const bool resets = !held.log.follows(got.sent.base);
  // The transfer left out what was settled here, which the journal may not yet say of all of it.
  record_builder run;
  run.add({id, got.era, held.log.stamp_at(held.log.settled()), held.log.settled()});
  if (resets)
    held.log.reset(got.sent.base);
  held.log.settle(got.sent.base.at, settled_);
  run.add({id, got.era, got.sent.base, got.sent.base.at, {}, resets});
  journal({std::make_shared<commit>(run.take()), unwritten::purpose::copy, got.from, state_->layout});
  flush();
}

void replicator::drop_what_is_not_needed() {
  record_builder drops;
  for (std::size_t index = 0; index < shards_.size(); ++index) {
    const shard_id id = shard_at(index);
    shard& held = at(id);
    const shard_record& record = (*state_)[id];
    if (held.log.head().at == position{} || held.dropping || has(record.copies, settings_.self))
      continue;
    // While it is away or stopping, the ring still wants it there, and what it has makes catching up short.
    const node_list& order = (*state_->ring)[index];
    const auto rank = static_cast<std::size_t>(std::find(order.begin(), order.end(), settings_.self) - order.begin());
    const cluster_member* self = state_->find(settings_.self);
    const bool is_surplus =
        state_->layout >= newest_layout_ && ((self != nullptr && self->is(member_flag::damaged)) ||
                                             ((rank >= state_->copies || rank == order.size()) &&
                                              !has(state_->targets(id), settings_.self) && state_->is_at_rest(id)));
    if (!is_surplus && lineage_of(held.log.promised) >= lineage_of(record.era))
      continue;
    held.log.reset({});
    held.incoming.reset();
    held.dropping = true;
    held.is_torn = false;
    drops.add({id, held.log.promised, {}, {}, {}, true});
  }
  if (!drops.empty())
    journal({std::make_shared<commit>(drops.take()), unwritten::purpose::drop});
}

} // namespace troupe
