#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// How far a walk has got through the events that one shard gained between two places in its journal.
struct walk_place {
  static walk_place read(value packed);
  std::string packed() const;

  shard_id shard;
  stamp after = {};
  std::optional<stamp> through = {}; ///< If it is not given, the first page sets it to the shard's latest.
  bool is_done = false;
  /// The last event that was given.
  std::string user = {};
  moment time = dawn;
  std::string id = {};
};

struct walk_page {
  walk_place next;
  std::string events; ///< A list, each as `profile.events` shows it.
};

struct walk_settings {
  std::string selection; ///< A packed map, of `action`, `where`, `from` and `to`.
  std::vector<std::string> mask;
  std::size_t page_bytes;
};

/// Gives the next page for each place, in order of shard. Events of troupe's own users are left out.
void walk_events(front& node, const walk_settings& settings, const std::vector<walk_place>& places,
                 absl::AnyInvocable<void(result<std::vector<walk_page>>)> then);

std::unique_ptr<surveyor> make_walk_surveyor(value question, const definitions& defs);

inline std::string pack_stamp(stamp place) { return pack_list(place.era, place.at); }
inline stamp stamp_in(value packed) { return {enum_of<epoch>(packed.item(0)), enum_of<position>(packed.item(1))}; }

} // namespace troupe
