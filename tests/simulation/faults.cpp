#include "tests/simulation/faults.hpp"

#include "schemas/operations.hpp"

namespace troupe::simulation {

void faults::add_machine() {
  machine& added = all_.machines.emplace_back(machine{std::string{static_cast<char>('a' + all_.machines.size())},
                                                      1 + static_cast<double>(all_.random.between(-45, 45)) / 1000});
  all_.after(all_.up_to(100ms), [this, &added] { process::start(all_, added, host_); });
}

machine& faults::any_machine() {
  return all_.machines[static_cast<std::size_t>(all_.random.between(0, std::ssize(all_.machines) - 1))];
}

bool faults::is_at_rest() const {
  std::set<std::uint64_t> layouts;
  for (const machine& each : all_.machines) {
    if (each.is_removed)
      continue;
    if (!each.running || !each.running->published() || !each.running->has_lease())
      return false;
    const cluster_state& state = *each.running->published();
    const node_list& voters = each.running->agreement().voters();
    if (voters.size() != std::min(state.members.size(), steward::most_voters) ||
        !std::ranges::all_of(voters, [&](node_id id) { return state.is_up(id); }) ||
        !std::ranges::all_of(state.members, &cluster_member::can_hold_shards) ||
        state.find(each.running->agreement().self().id) == nullptr)
      return false;
    for (std::size_t shard = 0; shard < shards; ++shard)
      if (!state.is_at_rest(shard_at(shard)))
        return false;
    layouts.insert(state.index);
  }
  return layouts.size() == 1;
}

void faults::crash(machine& victim, duration away) {
  process::crash(all_, victim);
  all_.after(away, [this, &victim] { process::start(all_, victim, host_); });
}

void faults::cut(machine& from, const machine& to, duration length) {
  from.cut_from.try_emplace(to.name, all_.now);
  all_.after(length, [&from, name = to.name] { from.cut_from.erase(name); });
}

void faults::lose_disk(machine& victim) {
  // No system survives the loss of every copy, so a disk is lost only when the cluster is whole.
  if (!is_at_rest() || all_.now < all_.disk_lost + 3s)
    return crash(victim, 0ms);
  crash(victim, all_.up_to(1s));
  if (all_.random.one_in(2) && backups_.emplace(victim.name, victim.stored).second)
    return;
  victim.stored = backups_[victim.name];
  backups_.erase(victim.name);
  all_.disk_lost = all_.now;
}

void faults::change_members(machine& via, const machine& subject) {
  if (all_.random.one_in(2) && all_.machines.size() < 7)
    return add_machine();
  if (!via.running)
    return;
  const auto plan = [name = subject.name, undo = all_.random.one_in(3)](const cluster_state& state) -> std::string {
    const cluster_member* found = state.find(name);
    const auto staying =
        std::ranges::count_if(state.members, [](const auto& each) { return !each.is(member_flag::draining); });
    if (found == nullptr || !found->is(member_flag::draining))
      return found == nullptr || staying <= 3 ? "" : operations::flag(state, found->id, member_flag::draining, true);
    if (undo ||
        std::ranges::any_of(state.shards, [&](const shard_record& each) { return has(each.copies, found->id); }))
      return operations::flag(state, found->id, member_flag::draining, false);
    return operations::remove(state, found->id);
  };
  via.running->later(0ms, [&via, plan] {
    via.running->agreement().request(plan, [](const std::optional<error>&) {});
    via.running->agreement().flush();
  });
}

void faults::strike() {
  if (is_healed_)
    return;
  all_.after(all_.up_to(all_.random.one_in(3) ? 100ms : 1500ms), [this] { strike(); });
  machine& victim = any_machine();
  machine& other = any_machine();
  const duration length = all_.up_to(all_.random.one_in(4) ? 4s : 1200ms);
  const std::int64_t fault = all_.random.between(0, 12);
  all_.trace(
      [&] { return fmt::format("fault {} on {} and {}, for {} ms", fault, victim.name, other.name, length.count()); });
  switch (fault) {
  case 0:
  case 1: return crash(victim, length);
  case 2:
  case 3: victim.paused_until = all_.now + length; break;
  case 4: cut(other, victim, length); [[fallthrough]];
  case 5: return cut(victim, other, length);
  case 6:
    for (machine& each : all_.machines) {
      cut(victim, each, length);
      if (&victim != &other)
        cut(each, victim, length);
    }
    break;
  case 7:
    all_.loss_percent = all_.random.pick<int>({0, 0, 2, 15});
    victim.disk_delay = all_.random.pick<duration>({1ms, 5ms, 200ms});
    break;
  case 8: return lose_disk(victim);
  case 9: return change_members(other, victim);
  case 10:
    if (victim.running)
      victim.running->agreement().set_flag(member_flag::stopping, true);
    all_.after(length, [this, &victim] { crash(victim, all_.up_to(300ms)); });
    break;
  case 11: victim.disk_fails_until = all_.now + length; break;
  default:
    for (machine& each : all_.machines)
      if (all_.random.between(0, 3) > 0)
        crash(each, all_.up_to(300ms));
  }
}

void faults::heal() {
  is_healed_ = true;
  all_.loss_percent = 0;
  for (machine& each : all_.machines) {
    each.disk_delay = 2ms;
    process::start(all_, each, host_);
  }
  // No fault lasts longer.
  all_.run_until(all_.now + 4400ms);
}

} // namespace troupe::simulation
