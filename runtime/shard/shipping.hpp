#pragma once

#include "runtime/shard/shelf.hpp"

namespace troupe {

struct shipment {
  std::string entities;
  std::string cursor; ///< The next entity's key and part, as a list. Empty after the last.
  bool ends_within_entity = false;
};

/// Packs a shard's snapshots for a copy, in steps of bounded size. Safe from any thread.
class shipper {
public:
  explicit shipper(const database& snapshots) : snapshots_{snapshots} {}

  /// Some of the entities that changed after `since`. Nothing if the transfer has been forgotten.
  /// Throws `damage`, or a refusal if the shard has an actor that could not be saved.
  /// With any `kinds`, which must be in order, it packs only those.
  std::optional<shipment> pack_step(shard_id shard, std::uint64_t transfer, position since, const std::string& cursor,
                                    std::span<const kind_id> kinds = {});
  void forget_stalled();

private:
  /// All the steps of one large entity must come from the same moment.
  struct open_view {
    std::shared_ptr<const database::view> stored;
    instant used;
  };

  const database& snapshots_;
  std::mutex mutex_;
  std::map<std::uint64_t, open_view> views_; ///< By transfer.
};

/// The latest place that any entity of a step has.
stamp last_place_in(std::string_view entities);

struct shelved {
  bool is_unfinished = false; ///< The last entity has more steps to come.
  bool has_traced = false;
};

/// Puts a step on the shelf, but for entities of which it has a state that is as late. An entity
/// cannot be used from its first step until its last.
shelved shelve_entities(const surroundings& node, shelf& saved, shard_id shard, std::string_view entities);

} // namespace troupe
