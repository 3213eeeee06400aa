#include "runtime/shard/roster.hpp"

#include "runtime/shard/hosting.hpp"
#include "runtime/store/snapshot_keys.hpp"
#include "schemas/limits.hpp"
#include "schemas/prefetch.hpp"
#include "schemas/seal.hpp"

#include <absl/container/inlined_vector.h>

namespace troupe {
namespace {

/// An actor with more unsaved items is saved before it sleeps, or waking it would be slow.
constexpr std::uint32_t long_tail = 256;

/// With its places in the tables and the queues.
std::size_t slot_bytes(std::string_view key) { return sizeof(slot) + 4 * sizeof(slot_entry) + key.size(); }

} // namespace

roster::roster(const surroundings& node, shard_range shards, seat& home, shelf& saved, task_poster post)
    : node_{node}, range_{shards}, seat_{home}, shelf_{saved}, post_{std::move(post)}, slots_(shards.size()),
      dirty_(shards.size()), tenancies_(shards.size()) {
  node_.snapshots.scan(std::string{static_cast<char>(snapshot_area::parked)}, {}, [&](auto, auto) {
    has_parked_ = true;
    return false;
  });
  for (std::size_t index = shards.first; index < shards.end; ++index)
    for (const kind& each : node_.kinds)
      node_.snapshots.scan(traced_prefix(shard_at(index), each.id), {}, [&](auto, auto) {
        has_traced_ = true;
        return false;
      });
}

slot* roster::find(const slot_name& name) const {
  const slot_set& slots = slots_of(shard_of(name.key_hash));
  const auto found = slots.find(name);
  return found == slots.end() ? nullptr : found->held.get();
}

slot& roster::slot_for(const slot_name& name) {
  const auto make = [&](const auto& construct) {
    construct(
        slot_entry{name.key_hash, std::make_unique<slot>(slot{{name.kind, std::string{name.key}}, name.key_hash})});
    slot_memory_ += slot_bytes(name.key);
  };
  return *slots_[index_of(shard_of(name.key_hash)) - range_.first].lazy_emplace(name, make)->held;
}

void roster::prefetch(std::span<const slot_guess> next) const {
  for (const slot_guess each : next)
    slots_of(shard_of(each.key_hash)).prefetch(each);
  absl::InlinedVector<slot*, lookahead> found;
  for (const slot_guess each : next) {
    const slot_set& slots = slots_of(shard_of(each.key_hash));
    if (const auto entry = slots.find(each); entry != slots.end())
      found.push_back(entry->held.get());
  }
  prefetch(found);
}

void roster::prefetch(std::span<slot* const> next) {
  for (const slot* each : next)
    troupe::prefetch(each, sizeof *each);
  for (const slot* each : next)
    each->actor.prefetch();
  for (const slot* each : next)
    each->actor.prefetch_state();
}

std::optional<std::string> roster::perform(slot& target, job work) {
  hosting host{*this, target};
  auto failure = seat_.run(target.actor, [&](entity& logic) {
    try {
      work(logic, host);
    } catch (const damage&) {
      node_.is_damaged = true;
      throw;
    }
    const std::size_t memory = stage::actor_bytes + logic.memory();
    memory_ += memory - std::exchange(target.memory, memory);
    target.resident = logic.resident();
    set_holds_up(target, !logic.can_leave());
    set_engaged(target, logic.is_engaged());
  });
  if (failure) {
    node_.problems.add(fmt::format("{} failed: {}", node_.describe(target.name), *failure));
    const bool was_resident = target.resident;
    sleep(target);
    ++target.restarts;
    // Others restart when they are next needed. The pause keeps one that always fails from spinning.
    if (was_resident)
      set_timer(target, now_ + 20ms * std::min(target.restarts, 250U));
  }
  return failure;
}

std::optional<std::string> roster::wake(slot& target) {
  if (target.actor)
    return std::nullopt;
  target.actor = seat_.spawn(node_.kind_of(target.name.kind).make());
  ++awake_;
  return perform(target, [&](entity& logic, context& host) {
    recover(target, logic, host);
    if (is_active(target.shard()))
      logic.attend(host);
  });
}

std::optional<std::string> roster::run(const slot_name& name, job work) {
  slot& target = slot_for(name);
  auto failure = wake(target);
  if (!failure)
    failure = perform(target, work);
  note_use(target);
  return failure;
}

void roster::note_use(slot& target) {
  target.used = now_;
  target.rate.count(now_);
  settle(target);
}

void roster::chain(slot& target, journal_item& item) {
  item.previous = std::exchange(target.tail, &item);
  ++target.unsaved;
  const kind& its = node_.kind_of(target.name.kind);
  const std::string_view content = item.content();
  target.may_need_alarm = target.may_need_alarm || (its.may_set_alarm != nullptr && its.may_set_alarm(content));
  const auto add_term = [&](std::string_view term) {
    node_.index.add(item.shard(), {term_index::hash(its.id, term), target.name.key});
  };
  if (its.terms_in != nullptr && its.terms_in(content, add_term))
    node_.index.note_stale(item.shard());
  if (!std::exchange(target.in_dirty_list, true))
    dirty_[index_of(item.shard()) - range_.first].push_back(&target);
}

verdict roster::apply(journal_item& item) {
  slot& target = slot_for({item.kind(), item.key(), item.key_hash});
  if (tenancy_of(item.shard()).era == epoch{}) {
    chain(target, item);
    return verdict::failed;
  }
  const bool is_awake = !wake(target);
  chain(target, item);
  verdict outcome = verdict::failed;
  if (is_awake) {
    target.place = item.place;
    perform(target, [&](entity& logic, context& host) { outcome = logic.apply(host, item.content()); });
  }
  note_use(target);
  return outcome;
}

void roster::kill(const slot_name& name) {
  run(name, [](entity&, context&) { throw std::runtime_error{"it was killed by actor.kill"}; });
}

void roster::end_all() {
  for (const queued& each : awake_queue_)
    sleep(*each.held);
}

void roster::sleep(slot& target) {
  if (!target.actor)
    return;
  if (target.link)
    std::exchange(target.link, nullptr)->abort();
  target.actor.reset();
  target.resident = false;
  set_holds_up(target, false);
  set_engaged(target, false);
  memory_ -= std::exchange(target.memory, 0);
  --awake_;
}

void roster::settle(slot& target) {
  // Asking about users who do not exist must not push out those who do.
  if (!target.resident && target.place == stamp{})
    sleep(target);
  if (target.actor && !std::exchange(target.in_awake_queue, true))
    awake_queue_.push_back({&target, now_});
  if (!target.actor && !target.in_awake_queue && !target.in_dirty_list && target.timer == never) {
    slot_memory_ -= slot_bytes(target.name.key);
    slots_[index_of(target.shard()) - range_.first].erase(
        slot_name{target.name.kind, target.name.key, target.key_hash});
  }
}

void roster::set_timer(slot& target, instant time) {
  if (target.timer == time)
    return;
  timers_.erase({std::exchange(target.timer, time), &target});
  if (time != never)
    timers_.emplace(time, &target);
}

void roster::fire_timers() {
  for (std::size_t left = std::min<std::size_t>(timers_.size(), 512); left > 0 && next_timer() <= now_; --left) {
    slot& due = *timers_.begin()->second;
    set_timer(due, never);
    if (is_active(due.shard()) && !wake(due))
      perform(due, [](entity& logic, context& host) { logic.attend(host); });
    settle(due);
  }
}

bool roster::put_idle_to_sleep() {
  bool progressed = false;
  for (std::size_t left = std::min<std::size_t>(awake_queue_.size(), 1024); left > 0; --left) {
    const auto [oldest, since] = awake_queue_.front();
    const bool is_crowded = memory_ > room_for_actors();
    if (!is_crowded && now_ < since + node_.sleep_after / 4)
      return false;
    awake_queue_.pop_front();
    if (awake_queue_.size() > 8) {
      troupe::prefetch(awake_queue_[8].held, sizeof(slot));
      if (const queued& soon = awake_queue_[4]; soon.held->used <= soon.since)
        soon.held->actor.prefetch();
    }
    oldest->in_awake_queue = false;
    // When crowded, one that was used since it was queued gets a second chance.
    // So does a large one that is in use, which would cost much to wake for each message.
    const bool is_spared = oldest->memory > mib && now_ < oldest->used + 2s;
    const bool is_idle =
        now_ >= oldest->used + node_.sleep_after || (is_crowded && oldest->used <= since && !is_spared);
    if (is_idle && !oldest->resident && oldest->actor && oldest->unsaved > long_tail && !shelf_.is_full())
      write_snapshot(*oldest);
    if (is_idle && !oldest->resident && oldest->unsaved <= long_tail)
      sleep(*oldest);
    progressed = progressed || !oldest->actor || !is_crowded || (!is_idle && !is_spared && !oldest->resident);
    settle(*oldest);
  }
  return progressed;
}

} // namespace troupe
