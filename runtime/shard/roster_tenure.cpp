// Which of a roster's shards it may run actors for.

#include "runtime/shard/roster.hpp"

namespace troupe {
namespace {

/// For logging out and storing quota, once conversations have had their time.
constexpr duration farewell = 2s;

} // namespace

std::vector<slot*> roster::slots_in(shard_id shard) const {
  std::vector<slot*> all;
  all.reserve(slots_of(shard).size());
  for (const auto& each : slots_of(shard))
    all.push_back(each.held.get());
  return all;
}

void roster::end_actor(slot& target) {
  sleep(target);
  set_timer(target, never);
  settle(target);
}

void roster::set_holds_up(slot& target, bool holds_up) {
  if (std::exchange(target.holds_up_move, holds_up) == holds_up)
    return;
  std::size_t& count = tenancy_of(target.shard()).holding_up;
  count = holds_up ? count + 1 : count - 1;
}

void roster::open(shard_id shard, epoch era) {
  tenancy_of(shard) = {.era = era, .needs_residents = true};
  has_changing_tenure_ = true;
}

void roster::close(shard_id shard) {
  for (slot* each : slots_in(shard))
    end_actor(*each);
  tenancy_of(shard) = {};
}

void roster::set_engaged(slot& target, bool engaged) {
  if (std::exchange(target.engaged, engaged) && !engaged)
    std::erase(tenancy_of(target.shard()).awaited, &target);
}

void roster::leave(shard_id shard, duration grace) {
  tenancy& held = tenancy_of(shard);
  held.move_by = now_ + grace;
  has_changing_tenure_ = true;
  for (const slot* each : slots_in(shard))
    if (each->engaged)
      held.awaited.push_back(each);
}

void roster::follow_move(shard_id shard) {
  tenancy& held = tenancy_of(shard);
  // One long conversation does not keep the shard's other terminals out of use meanwhile.
  if (held.leave_by == never && (held.awaited.empty() || now_ >= held.move_by)) {
    held.leave_by = held.move_by;
    for (slot* each : slots_in(shard))
      if (each->resident && is_active(shard)) {
        perform(*each, [](entity& logic, context& host) { logic.attend(host); });
        settle(*each);
      }
  }
  if (held.leave_by != never && (held.holding_up == 0 || now_ >= held.leave_by + farewell)) {
    held.has_left = true;
    node_.on_left(shard, held.era);
  }
}

bool roster::serves(shard_id shard) const {
  return is_active(shard) && tenancies_[index_of(shard) - range_.first].era == node_.open_in[index_of(shard)].load() &&
         node_.has_lease();
}

bool roster::serves_any() const {
  return leased_ &&
         std::any_of(tenancies_.begin(), tenancies_.end(), [](const tenancy& each) { return each.era != epoch{}; });
}

void roster::start_residents() {
  for (const kind& each : node_.kinds)
    for (const std::string& key : each.affected != nullptr ? each.affected({}, *defs_) : std::vector<std::string>{})
      if (const std::size_t index = index_of(shard_of(key)) - range_.first;
          index < range_.size() && tenancies_[index].needs_residents)
        run(address{each.id, key}, [](entity& logic, context& host) { logic.attend(host); });
  for (std::size_t index = 0; index < tenancies_.size(); ++index)
    if (std::exchange(tenancies_[index].needs_residents, false))
      set_alarms(shard_at(range_.first + index));
}

void roster::follow_tenure() {
  const bool was_leased = std::exchange(leased_, node_.has_lease());
  if (was_leased == leased_ && !std::exchange(has_changing_tenure_, false))
    return;
  if (was_leased && !leased_)
    for (const queued& each : std::deque{awake_queue_})
      if (each.held->resident)
        end_actor(*each.held);
  bool needs_residents = false;
  for (std::size_t index = 0; index < tenancies_.size(); ++index) {
    tenancy& each = tenancies_[index];
    each.needs_residents = each.era != epoch{} && (each.needs_residents || !was_leased);
    needs_residents = needs_residents || each.needs_residents;
    if (each.move_by != never && !each.has_left) {
      has_changing_tenure_ = true;
      follow_move(shard_at(range_.first + index));
    }
  }
  if (!needs_residents || !leased_)
    return;
  // So that it is tried again if this throws.
  has_changing_tenure_ = true;
  start_residents();
}

} // namespace troupe
