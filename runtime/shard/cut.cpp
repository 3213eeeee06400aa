#include "runtime/shard/cut.hpp"

#include "actors/inert_context.hpp"
#include "runtime/shard/recovery.hpp"
#include "runtime/shard/shelf.hpp"

#include <algorithm>

namespace troupe {
namespace {

/// The host of a copy, which can read and nothing else.
class onlooker final : public inert_context {
public:
  onlooker(const cut& source, shard_id shard, std::string_view key, clocks now)
      : source_{source}, shard_{shard}, name_{source.of_kind.id, std::string{key}}, now_{now} {}

  const std::string& key() const override { return name_.key; }
  stamp place() const override { return applying; }
  clocks now() const override { return now_; }
  const definitions& defs() const override { return *source_.defs; }
  std::string load(std::string_view part) override { return load_part(source_, shard_, name_, part); }

  const address& name() const { return name_; }

  stamp applying;

private:
  const cut& source_;
  shard_id shard_;
  address name_;
  clocks now_;
};

} // namespace

std::optional<std::string> cut::get(const std::string& key) const {
  const std::string* content = find_pending({pending[0].get(), pending[1].get()}, key);
  return content == nullptr ? stored.get(key) : content->empty() ? std::nullopt : std::optional{*content};
}

std::vector<std::string> cut::keys_with(const std::string& prefix) const {
  return keys_in(stored, {pending[0].get(), pending[1].get()}, prefix);
}

cut_view::cut_view(cut& source, std::size_t index, const limits& given)
    : source_{source}, wanted_{source.portions[index].first}, tails_{source.portions[index].second}, limits_{given} {
  std::ranges::sort(tails_, {}, &cut::tail::key);
}

std::string cut_view::key_of(snapshot_area area, std::string_view key) const {
  return snapshot_key(area, wanted_.shard, {source_.of_kind.id, std::string{key}});
}

std::vector<std::string> cut_view::keys_beside_snapshots(std::string_view first) const {
  const std::string prefix = key_of(snapshot_area::head, {});
  std::vector<std::string> keys =
      source_.has_parked ? source_.keys_with(key_of(snapshot_area::parked, {})) : std::vector<std::string>{};
  each_pending({source_.pending[0].get(), source_.pending[1].get()}, prefix,
               [&](const auto& entry) { keys.push_back(entry.first); });
  for (std::string& key : keys)
    key.erase(0, prefix.size());
  for (const cut::tail& each : tails_)
    keys.push_back(each.key);
  std::erase_if(keys, [&](const std::string& key) { return key < first || key.starts_with(traced_mark); });
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

void cut_view::each(std::string_view first, chooser wanted, visitor visit) {
  const std::vector<std::string> others = wanted_.keys ? std::vector<std::string>{} : keys_beside_snapshots(first);
  const std::vector<std::string>& listed = wanted_.keys ? *wanted_.keys : others;
  auto next = std::ranges::lower_bound(listed, first, std::less<>{});
  bool goes_on = true;
  const auto visit_listed = [&](std::string_view through) {
    bool has_last = false;
    for (; goes_on && next != listed.end() && *next <= through; ++next) {
      goes_on = visit_one(*next, std::nullopt, wanted, visit);
      has_last = *next == through;
    }
    return has_last;
  };
  const std::string prefix = key_of(snapshot_area::head, {});
  if (!wanted_.keys)
    source_.stored.scan(prefix, key_of(snapshot_area::head, first),
                        [&](std::string_view head_key, std::string_view sealed) {
                          if (is_traced(head_key))
                            return false;
                          const std::string_view key = head_key.substr(prefix.size());
                          if (!visit_listed(key) && goes_on)
                            goes_on = visit_one(key, sealed, wanted, visit);
                          return goes_on;
                        });
  visit_listed(traced_mark);
}

bool cut_view::visit_one(std::string_view key, std::optional<std::string_view> sealed, chooser wanted, visitor visit) {
  if (++visits_ % 16 == 1)
    limits_.check();
  try {
    const std::string head_key = key_of(snapshot_area::head, key);
    if (sealed)
      return restore_and_visit(key, unseal(head_key, *sealed), wanted, visit);
    const std::optional<std::string> head = source_.get(head_key);
    return restore_and_visit(key, head, wanted, visit);
  } catch (const damage& problem) {
    if (!limits_.on_damage)
      throw;
    limits_.on_damage(problem);
    return true;
  }
}

bool cut_view::restore_and_visit(std::string_view key, std::optional<std::string_view> head, chooser wanted,
                                 visitor visit) {
  const auto tail = std::ranges::lower_bound(tails_, key, std::less<>{}, &cut::tail::key);
  const bool has_tail = tail != tails_.end() && tail->key == key;
  const auto parked = source_.has_parked ? source_.get(key_of(snapshot_area::parked, key)) : std::nullopt;
  snapshot_head saved = head ? snapshot_head::read(*head) : snapshot_head{};
  if (!wanted_.keys && saved.state.empty() && !has_tail && !parked) {
    if (head)
      empty_heads.push_back(key_of(snapshot_area::head, key));
    return true;
  }
  // One that has parked items is not known well enough to be passed over, and is likely to throw.
  if (!wanted(key, std::max(saved.place, has_tail ? tail->last : stamp{})) && !parked)
    return true;
  onlooker host{source_, wanted_.shard, key, now_};
  const auto traced = !head && (has_tail || parked) ? traced_head(source_, wanted_.shard, host.name()) : std::nullopt;
  const std::unique_ptr<entity> logic = source_.of_kind.make();
  entity_recovery recovery{*logic, host, host.applying};
  recovery.restore(traced ? snapshot_head::read(traced->second) : saved);
  if (parked)
    recovery.replay_parked(*parked, limits_.is_open);
  if (has_tail)
    recovery.replay_all(tail->items);
  return (parked && !wanted(key, host.applying)) || visit(*logic, host);
}

} // namespace troupe
