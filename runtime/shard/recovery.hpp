#pragma once

#include "actors/entity.hpp"
#include "runtime/store/snapshot_keys.hpp"
#include "schemas/digest.hpp"
#include "schemas/seal.hpp"

namespace troupe {

/// Brings an entity up to date from what is stored of it. `place` follows each item as it is applied.
class entity_recovery {
public:
  entity_recovery(entity& logic, context& host, stamp& place) : logic_{logic}, host_{host}, place_{place} {
    place_ = {};
  }

  void restore(const snapshot_head& head) {
    place_ = head.place;
    if (!head.state.empty())
      logic_.restore(head.state);
  }

  void replay(stamp place, std::string_view item) {
    if (place.at <= place_.at)
      return;
    place_ = place;
    logic_.apply(host_, item);
  }

  /// Takes the place and the content of each, packed. Throws `damage` if it is a mark in their place.
  void replay_all(std::string_view items) {
    for (sequence in{items}; !in.done();) {
      if (!value{in.rest()}.is_integer())
        throw damage{"it was not copied whole, or journal items that were set aside for it were damaged too"};
      const stamp place{enum_of<epoch>(in.take()), enum_of<position>(in.take())};
      replay(place, in.take().text());
    }
  }

  /// Replays what was parked for it. A shard that is closed may be in the middle of being copied.
  void replay_parked(std::string_view items, bool is_open) {
    if (items.starts_with(torn_mark) && !is_open)
      throw std::runtime_error{"it is still being copied"};
    replay_all(items);
  }

private:
  entity& logic_;
  context& host_;
  stamp& place_;
};

/// The newest head that is filed under a trace of the entity's key, and its own key. `source` has a
/// shelf's `get` and `keys_with`. Throws `damage`.
template <class Source>
std::optional<std::pair<std::string, std::string>> traced_head(const Source& source, shard_id shard,
                                                               const address& name) {
  const std::string prefix = traced_prefix(shard, name.kind);
  std::optional<std::pair<std::string, std::string>> newest;
  for (const std::string& key : source.keys_with(prefix + trace_prefix(name.key)))
    if (auto head = is_trace_of(std::string_view{key}.substr(prefix.size()), name.key) ? source.get(key) : std::nullopt;
        head && (!newest || snapshot_head::read(*head).place > snapshot_head::read(newest->second).place))
      newest.emplace(key, std::move(*head));
  return newest;
}

/// Throws `damage`.
template <class Source>
std::string load_part(const Source& source, shard_id shard, const address& name, std::string_view part) {
  auto content = source.get(snapshot_key(snapshot_area::part, shard, name, part));
  if (!content)
    throw damage{"a part of its snapshot is missing"};
  return std::move(*content);
}

} // namespace troupe
