#pragma once

#include "runtime/shard/shelf.hpp"

namespace troupe {

struct shipment {
  std::string entities;
  std::string cursor; ///< Empty after the last.
};

/// Packs the snapshots of some entities of a shard that changed after `since`, each of them whole.
/// Throws `damage`.
shipment pack_entities(const database& snapshots, shard_id shard, position since, const std::string& cursor);

/// Puts them on the shelf, but for those of which it has a state that is as late.
void shelve_entities(shelf& saved, shard_id shard, std::string_view entities);

} // namespace troupe
