#include "runtime/shard/housekeeper.hpp"

#include "runtime/store/snapshot_keys.hpp"
#include "schemas/limits.hpp"
#include "schemas/seal.hpp"

namespace troupe {
namespace {

constexpr int saves_a_step = 128;
constexpr int heads_a_step = 256;
/// A checkpoint at full speed takes the processor and the disk from callers.
constexpr int unhurried_saves_a_step = 32;
constexpr duration unhurried_rest = 2ms;
constexpr std::size_t unhurried_write_bytes = 128 * kib;

} // namespace

void housekeeper::begin_checkpoint(const shard_stamps& trimmed, task then) {
  on_saved_ = std::move(then);
  next_shard_ = actors_.shards().first;
  trimmed_.assign(trimmed.begin(), trimmed.end());
}

bool housekeeper::step(const clocks& now) {
  const bool can_save = save_some(now.steady);
  const bool can_sweep = sweep_some(now);
  return can_save || can_sweep;
}

bool housekeeper::save_some(instant now) {
  const bool hurries = node_.needs_room;
  if (shelf_.is_full() || (on_saved_ && !hurries && shelf_.unwritten_bytes() >= unhurried_write_bytes))
    shelf_.flush();
  if (!on_saved_ || (!hurries && now < rested_at_))
    return false;
  rested_at_ = now + unhurried_rest;
  for (int left = hurries ? saves_a_step : unhurried_saves_a_step; on_saved_; --left) {
    if (left == 0 || shelf_.is_full())
      return hurries && left < saves_a_step;
    if (!saving_.empty()) {
      actors_.save(*saving_.back());
      saving_.pop_back();
    } else if (next_shard_ < actors_.shards().end) {
      saving_ = actors_.take_dirty(shard_at(next_shard_++));
    } else {
      shelf_.when_written(std::exchange(on_saved_, nullptr));
    }
  }
  return false;
}

bool housekeeper::begin_sweep(const clocks& now) {
  const definitions& defs = actors_.defs();
  due_kinds_.clear();
  for (const kind& each : node_.kinds)
    if (const auto period = each.sweep_period != nullptr ? each.sweep_period(defs) : std::nullopt;
        period && (!last_sweeps_.contains(each.id) || now.steady >= last_sweeps_[each.id] + *period) &&
        actors_.serves_any()) {
      due_kinds_.push_back(each.id);
      last_sweeps_[each.id] = now.steady;
    }
  if (due_kinds_.empty())
    return false;
  sweep_from_ = snapshot_prefix(snapshot_area::head, shard_at(actors_.shards().first));
  return true;
}

bool housekeeper::sweep_some(const clocks& now) {
  const definitions& defs = actors_.defs();
  if (!sweep_from_ && !begin_sweep(now))
    return false;
  if (actors_.storing() >= heads_a_step || shelf_.is_full())
    return false;

  const std::string end = snapshot_prefix(snapshot_area::head, shard_at(actors_.shards().end));
  const std::string from = *std::exchange(sweep_from_, std::nullopt);
  std::vector<address> overdue;
  int left = heads_a_step;
  const auto look_at = [&](const std::string& key, const snapshot_head& head) {
    address name = address_in(key);
    const auto is_overdue = node_.kind_of(name.kind).overdue;
    if (!head.state.empty() && actors_.serves(shard_of(name.key)) && is_overdue != nullptr &&
        is_overdue(head.state, defs, now.wall))
      overdue.push_back(std::move(name));
    // An empty head still says which journal items to skip, until none of them is left.
    else if (head.state.empty() && !trimmed_.empty() && head.place.at <= trimmed_[index_of(shard_of(name.key))].at &&
             actors_.find(name) == nullptr && !shelf_.has_pending(key))
      shelf_.put(key, {});
  };
  node_.snapshots.scan(from.substr(0, 1), from, [&](std::string_view key, std::string_view sealed) {
    if (key < end && left-- == 0)
      sweep_from_ = key;
    if (key >= end || sweep_from_)
      return false;
    if (std::find(due_kinds_.begin(), due_kinds_.end(), kind_in(key)) == due_kinds_.end())
      return true;
    try {
      look_at(std::string{key}, snapshot_head::read(unseal(key, sealed)));
    } catch (const damage& problem) {
      node_.is_damaged = true;
      node_.problems.add(problem.what());
    }
    return true;
  });
  for (const address& name : overdue)
    actors_.run(name, [](entity& logic, context& host) { logic.attend(host); });
  if (!sweep_from_)
    shelf_.flush();
  return sweep_from_.has_value();
}

} // namespace troupe
