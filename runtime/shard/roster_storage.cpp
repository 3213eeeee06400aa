// How a roster's entities get to and from their snapshots.

#include "runtime/shard/recovery.hpp"
#include "runtime/shard/roster.hpp"
#include "runtime/store/snapshot_keys.hpp"
#include "schemas/seal.hpp"

#include <absl/container/inlined_vector.h>

namespace troupe {
namespace {

std::string key_of(snapshot_area area, const slot& target, std::string_view part = {}) {
  return snapshot_key(area, target.shard(), target.name, part);
}

/// Oldest first.
absl::InlinedVector<const journal_item*, 16> unsaved_items(const slot& target) {
  absl::InlinedVector<const journal_item*, 16> items;
  for (const journal_item* item = target.tail; item != nullptr; item = item->previous)
    items.push_back(item);
  std::reverse(items.begin(), items.end());
  return items;
}

void pack_unsaved(const slot& target, packer& out) {
  for (const journal_item* item : unsaved_items(target))
    out.put_all(item->place.era, item->place.at, blob{item->content()});
}

} // namespace

void roster::recover(slot& target, entity& logic, context& host) {
  entity_recovery recovery{logic, host, target.place};
  auto stored = shelf_.get(key_of(snapshot_area::head, target));
  if (auto traced = !stored && has_traced_ ? traced_head(shelf_, target.shard(), target.name) : std::nullopt)
    stored = std::move(traced->second);
  if (stored) {
    const snapshot_head head = snapshot_head::read(*stored);
    target.saved_at = head.saved_at;
    target.has_alarm = !node_.alarm_of(target.name.kind, head.state).empty();
    recovery.restore(head);
  }
  if (const auto parked = has_parked_ ? shelf_.get(key_of(snapshot_area::parked, target)) : std::nullopt)
    recovery.replay_parked(*parked, is_active(target.shard()));
  for (const journal_item* item : unsaved_items(target))
    recovery.replay(item->place, item->content());
}

std::unique_ptr<cut> roster::take_cut(kind_id of_kind, std::span<portion>& wanted) const {
  constexpr std::size_t most_work = 512;
  const auto filling = std::make_shared<snapshot_batch>();
  std::unique_ptr<cut> taken{new cut{
      node_.kind_of(of_kind), defs_, database::view{node_.snapshots}, {filling, shelf_.writing()}, has_parked_}};
  for (std::size_t work = 0; work < most_work && !wanted.empty(); wanted = wanted.subspan(1)) {
    auto& [next, tails] = taken->portions.emplace_back(std::move(wanted.front()), std::vector<cut::tail>{});
    const auto copy_tail = [&work, &into = tails, of_kind](const slot* held) {
      ++work;
      if (held == nullptr || held->tail == nullptr || held->name.kind != of_kind)
        return;
      packer items;
      pack_unsaved(*held, items);
      into.push_back({held->name.key, held->tail->place, items.take()});
      work += held->unsaved;
    };
    shelf_.copy_filling(next.shard, *filling);
    if (next.keys)
      for (const std::string& key : *next.keys)
        copy_tail(find({of_kind, key, hash_of(key)}));
    else
      for (const slot_entry& entry : slots_of(next.shard))
        copy_tail(entry.held.get());
    // Each whole shard keeps the view open for longer.
    work += next.keys ? 0 : most_work / 8;
  }
  return taken;
}

std::vector<slot*> roster::take_dirty(shard_id shard) {
  return std::exchange(dirty_[index_of(shard) - range_.first], {});
}

void roster::store_unsaved(slot& dirty) {
  const bool was_asleep = !dirty.actor;
  if (dirty.tail != nullptr && !wake(dirty))
    write_snapshot(dirty);
  if (dirty.tail != nullptr)
    park(dirty);
  if (was_asleep && !dirty.resident)
    sleep(dirty);
}

void roster::save_shard(shard_id shard) {
  for (slot* each : slots_in(shard))
    if (each->tail != nullptr) {
      store_unsaved(*each);
      settle(*each);
    }
}

void roster::discard(shard_id shard) {
  for (slot* each : slots_in(shard)) {
    each->tail = nullptr;
    each->unsaved = 0;
    end_actor(*each);
  }
  for (const snapshot_area area :
       {snapshot_area::head, snapshot_area::part, snapshot_area::alarm, snapshot_area::parked})
    shelf_.erase_all(snapshot_prefix(area, shard));
  node_.index.note_stale(shard);
  shelf_.when_written([] {});
}

void roster::set_alarms(shard_id shard) {
  const clocks now = read_clocks();
  // Those that are due go off a little apart, so that other timers need not wait behind them all.
  const auto set = [&](slot& target, instant time) {
    if (time <= now.steady)
      time = last_alarm_ = std::max(last_alarm_, now.steady) + 20us;
    set_timer(target, std::min(target.timer, time));
  };
  for (slot* each : slots_in(shard))
    if (each->may_need_alarm || each->actor) // One that woke without the lease has not attended yet.
      set(*each, now.steady);
  for (const std::string& key : shelf_.keys_with(snapshot_prefix(snapshot_area::alarm, shard))) {
    try {
      if (const auto due = shelf_.get(key))
        set(slot_for(address_in(key)), now.on_steady(std::max(moment_of(value{*due}), now.wall)));
    } catch (const damage&) {
      set(slot_for(address_in(key)), now.steady);
    }
  }
}

void roster::save(slot& dirty) {
  store_unsaved(dirty);
  dirty.in_dirty_list = false;
  settle(dirty);
}

void roster::write_snapshot(slot& target) {
  snapshot taken;
  moment now;
  if (perform(target, [&](entity& logic, context& host) {
        logic.save(host, taken);
        now = host.now().wall;
      }))
    return;
  std::string head = snapshot_head{target.place, now, taken.state.bytes()}.packed();
  if (taken.salt) {
    has_traced_ = true;
    // The items that it turned away have been indexed too.
    node_.index.note_stale(target.shard());
    shelf_.put(traced_prefix(target.shard(), target.name.kind) + trace_of(target.name.key, *taken.salt),
               std::exchange(head, {}));
  }
  shelf_.put(key_of(snapshot_area::head, target), std::move(head));
  for (auto& [part, content] : taken.parts)
    shelf_.put(key_of(snapshot_area::part, target, part), std::move(content));
  if (std::string alarm = node_.alarm_of(target.name.kind, taken.state.bytes());
      std::exchange(target.has_alarm, !alarm.empty()) || target.has_alarm)
    shelf_.put(key_of(snapshot_area::alarm, target), std::move(alarm));
  target.may_need_alarm = false;
  if (has_parked_)
    shelf_.put(key_of(snapshot_area::parked, target), {});
  target.saved_at = now;
  target.tail = nullptr;
  target.unsaved = 0;
}

void roster::park(slot& damaged) {
  // One damaged entity must neither stop the journal from being trimmed nor lose its items.
  std::string key = key_of(snapshot_area::parked, damaged);
  packer items;
  try {
    items.put(raw{shelf_.get(key).value_or("")});
  } catch (const damage&) {
    items.put(std::nullopt);
  }
  pack_unsaved(damaged, items);
  shelf_.put(std::move(key), items.take());
  has_parked_ = true;
  damaged.tail = nullptr;
  damaged.unsaved = 0;
}

} // namespace troupe
