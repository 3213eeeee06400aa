#pragma once

#include "runtime/store/database.hpp"
#include "schemas/packer.hpp"
#include "schemas/placement.hpp"

namespace troupe {

/// What a key of the snapshot store starts with. The shard follows, so a shard is a range of keys.
enum class snapshot_area : char {
  head = 'h',   ///< An entity's place and state.
  part = 'p',   ///< A bulky piece of that state.
  alarm = 't',  ///< When an entity must next attend.
  parked = 'q', ///< Journal items that a damaged entity could not take.
};

/// What a head has in place of a key, before the trace of one that was erased. No text starts with it.
constexpr std::string_view traced_mark = "\xff";

/// What parked items start with while a transfer is replacing their entity.
constexpr std::string_view torn_mark = "\xc2";

inline std::string snapshot_prefix(snapshot_area area, shard_id shard) {
  return static_cast<char>(area) + sortable(index_of(shard), 2);
}

inline std::string snapshot_key(snapshot_area area, shard_id shard, const address& name, std::string_view part = {}) {
  std::string key = snapshot_prefix(area, shard) + static_cast<char>(name.kind);
  if (area == snapshot_area::part)
    key += sortable(name.key.size(), 2);
  return key.append(name.key).append(part);
}

inline std::string traced_prefix(shard_id shard, kind_id kind) {
  return snapshot_key(snapshot_area::head, shard, {kind, std::string{traced_mark}});
}

inline bool is_traced(std::string_view head_key) { return head_key.substr(4).starts_with(traced_mark); }

inline shard_id shard_in(std::string_view key) { return shard_at(detail::big_endian<std::uint16_t>(key.data() + 1)); }

inline kind_id kind_in(std::string_view head_key) { return static_cast<kind_id>(head_key[3]); }

inline address address_in(std::string_view head_key) { return {kind_in(head_key), std::string{head_key.substr(4)}}; }

struct snapshot_head {
  /// The state points into `stored`.
  static snapshot_head read(std::string_view stored) {
    sequence in{stored};
    return {{enum_of<epoch>(in.take()), enum_of<position>(in.take())}, moment_of(in.take()), in.rest()};
  }
  std::string packed() const {
    packer out;
    out.reserve(3 * longest_head + state.size());
    return out.put_all(place.era, place.at, saved_at, raw{state}).take();
  }

  stamp place; ///< Of the last journal item that it holds.
  moment saved_at;
  std::string_view state;
};

} // namespace troupe
