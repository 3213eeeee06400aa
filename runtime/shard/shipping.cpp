#include "runtime/shard/shipping.hpp"

#include "runtime/shard/recovery.hpp"
#include "runtime/store/snapshot_keys.hpp"
#include "schemas/limits.hpp"
#include "schemas/seal.hpp"

namespace troupe {
namespace {

/// A step ends after this much has been read, whether or not it had changed.
constexpr std::size_t step_bytes = 256 * kib;
constexpr std::size_t large_step_bytes = mib;
/// A transfer that was given up keeps its view for a while, and LMDB has room for only so many.
constexpr std::size_t most_views = 32;

/// Packs the entity's parts from `from` on. Returns the next part's key, if they did not all fit.
std::string pack_entity(packer& out, const database::view& stored, shard_id shard, std::string_view key,
                        std::string_view head, const std::string& from) {
  collector parts;
  std::string next;
  stored.scan(snapshot_key(snapshot_area::part, shard, address_in(key)), from,
              [&](std::string_view part, std::string_view content) {
                if (parts.size() >= large_step_bytes)
                  next = part;
                else
                  parts.add().put_all(blob{part}, blob{unseal(part, content)});
                return next.empty();
              });
  // The state can be large too, and is needed only at the end.
  snapshot_head sent = snapshot_head::read(head);
  if (!next.empty())
    sent.state = {};
  out.put_all(blob{key}, blob{sent.packed()}, from.empty(), next.empty(), raw{parts.as_map()});
  return next;
}

/// One step of one entity, as `pack_entity` packed it.
struct shipped_entity {
  static shipped_entity take(sequence& in) {
    return {std::string{in.take().text()}, in.take().text(), in.take().boolean(), in.take().boolean(), in.take()};
  }

  std::string key;
  std::string_view head;
  bool is_first;
  bool is_last;
  value parts;
};

/// Deletes the entities that were erased while this node was away.
void erase_overtaken(shelf& saved, shard_id shard, const std::vector<std::string>& traced_keys) {
  std::set<std::string> prefixes;
  for (const std::string& key : traced_keys)
    prefixes.insert(key.substr(traced_prefix(shard, kind_in(key)).size(), trace_prefix({}).size()));
  // One that was copied in part has only its mark among the parked.
  for (const snapshot_area listed : {snapshot_area::head, snapshot_area::parked})
    for (const std::string& key : saved.keys_with(snapshot_prefix(listed, shard))) {
      const address name = address_in(key);
      const auto traced = prefixes.contains(trace_prefix(name.key)) ? traced_head(saved, shard, name) : std::nullopt;
      const auto own = traced ? saved.get(snapshot_key(snapshot_area::head, shard, name)) : std::nullopt;
      if (!traced || (own && snapshot_head::read(*own).place.at > snapshot_head::read(traced->second).place.at))
        continue;
      saved.erase_all(snapshot_key(snapshot_area::part, shard, name));
      for (const snapshot_area area : {snapshot_area::head, snapshot_area::alarm, snapshot_area::parked})
        saved.put(snapshot_key(area, shard, name), {});
    }
}

} // namespace

std::optional<shipment> shipper::pack_step(shard_id shard, std::uint64_t transfer, position since,
                                           const std::string& cursor, std::span<const kind_id> kinds) {
  const value place = cursor.empty() ? value{} : value{cursor};
  std::string next_part{place.item(1).text()};
  std::unique_lock lock{mutex_};
  const auto kept = views_.extract(transfer);
  lock.unlock();
  if (!next_part.empty() && !kept)
    return std::nullopt;
  const auto stored = next_part.empty() ? std::make_shared<const database::view>(snapshots_) : kept.mapped().stored;
  stored->scan(snapshot_prefix(snapshot_area::parked, shard), {},
               [&](auto, auto) -> bool { refuse("it has an actor that could not be saved"); });

  packer out;
  shipment made;
  std::size_t read = 0;
  const auto visit = [&](std::string_view key, std::string_view sealed) {
    const bool is_full = read + out.size() >= step_bytes;
    const std::string_view head = unseal(key, sealed);
    if (!is_full && snapshot_head::read(head).place.at > since)
      next_part = pack_entity(out, *stored, shard, key, head, next_part);
    else
      read += head.size() / 4;
    if (is_full || !next_part.empty())
      made.cursor = pack_list(blob{key}, blob{next_part});
    return made.cursor.empty();
  };
  if (kinds.empty())
    stored->scan(snapshot_prefix(snapshot_area::head, shard), place.item(0).text(), visit);
  for (const kind_id each : kinds)
    if (made.cursor.empty())
      stored->scan(snapshot_key(snapshot_area::head, shard, {each, {}}), place.item(0).text(), visit);
  made.entities = out.take();
  lock.lock();
  made.ends_within_entity = !next_part.empty();
  if (views_.size() >= most_views)
    views_.erase(views_.begin());
  if (made.ends_within_entity)
    views_[transfer] = {stored, read_steady_clock()};
  return made;
}

void shipper::forget_stalled() {
  const std::lock_guard lock{mutex_};
  std::erase_if(views_, [](const auto& each) { return read_steady_clock() > each.second.used + 30s; });
}

stamp last_place_in(std::string_view entities) {
  stamp last;
  for (sequence in{entities}; !in.done();)
    last = std::max(last, snapshot_head::read(shipped_entity::take(in).head).place);
  return last;
}

shelved shelve_entities(const surroundings& node, shelf& saved, shard_id shard, std::string_view entities) {
  shelved outcome;
  std::vector<std::string> traced_keys;
  for (sequence in{entities}; !in.done();) {
    auto [key, head, is_first, is_last, parts] = shipped_entity::take(in);
    if (is_traced(key))
      traced_keys.push_back(key);
    std::string parked = snapshot_key(snapshot_area::parked, shard, address_in(key));
    bool replaces = true;
    try {
      const auto held = saved.get(key);
      const bool is_parked = saved.get(parked).has_value();
      if (held && !is_parked && snapshot_head::read(*held).place.at >= snapshot_head::read(head).place.at)
        continue;
      replaces = held || is_parked;
    } catch (const damage&) {
      // Whatever it was, it is replaced.
    }
    if (replaces && is_first)
      saved.erase_all(snapshot_key(snapshot_area::part, shard, address_in(key)));
    for (const auto [part, content] : parts.members())
      saved.put(std::string{part.text()}, std::string{content.text()});
    if (replaces || !is_last)
      saved.put(std::move(parked), is_last ? "" : std::string{torn_mark});
    if (std::string alarm = node.alarm_of(kind_in(key), snapshot_head::read(head).state); replaces || !alarm.empty())
      saved.put(snapshot_key(snapshot_area::alarm, shard, address_in(key)), std::move(alarm));
    saved.put(std::move(key), is_last ? std::string{head} : "");
    outcome.is_unfinished = !is_last;
  }
  outcome.has_traced = !traced_keys.empty();
  if (outcome.has_traced) {
    erase_overtaken(saved, shard, traced_keys);
    node.index.note_stale(shard);
  }
  return outcome;
}

} // namespace troupe
