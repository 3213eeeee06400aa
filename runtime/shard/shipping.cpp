#include "runtime/shard/shipping.hpp"

#include "runtime/store/snapshot_keys.hpp"
#include "schemas/limits.hpp"
#include "schemas/seal.hpp"

namespace troupe {
namespace {

/// A step ends after this much has been read, whether or not it had changed.
constexpr std::size_t step_bytes = 256 * kib;

} // namespace

shipment pack_entities(const database& snapshots, shard_id shard, position since, const std::string& cursor) {
  const database::view stored{snapshots};
  stored.scan(snapshot_prefix(snapshot_area::parked, shard), {},
              [&](auto, auto) -> bool { throw damage{"it has a damaged actor"}; });
  packer out;
  shipment made;
  std::size_t read = 0;
  stored.scan(snapshot_prefix(snapshot_area::head, shard), cursor, [&](std::string_view key, std::string_view sealed) {
    if (read + out.size() >= step_bytes) {
      made.cursor = key;
      return false;
    }
    const std::string_view head = unseal(key, sealed);
    if (snapshot_head::read(head).place.at <= since) {
      read += head.size() / 4;
      return true;
    }
    collector parts;
    stored.scan(snapshot_key(snapshot_area::part, shard, address_in(key)), {},
                [&](std::string_view part, std::string_view content) {
                  parts.add().put_all(blob{part}, blob{unseal(part, content)});
                  return true;
                });
    out.put_all(blob{key}, blob{head}, raw{parts.as_map()});
    return true;
  });
  made.entities = out.take();
  return made;
}

void shelve_entities(shelf& saved, shard_id shard, std::string_view entities) {
  for (sequence in{entities}; !in.done();) {
    std::string key{in.take().text()};
    const std::string_view head = in.take().text();
    const value parts = in.take();
    bool replaces = true;
    try {
      const auto held = saved.get(key);
      if (held && snapshot_head::read(*held).place.at >= snapshot_head::read(head).place.at)
        continue;
      replaces = held.has_value();
    } catch (const damage&) {
      saved.put(snapshot_key(snapshot_area::parked, shard, address_in(key)), {});
    }
    if (replaces)
      saved.erase_all(snapshot_key(snapshot_area::part, shard, address_in(key)));
    for (const auto [part, content] : parts.members())
      saved.put(std::string{part.text()}, std::string{content.text()});
    saved.put(std::move(key), std::string{head});
  }
}

} // namespace troupe
