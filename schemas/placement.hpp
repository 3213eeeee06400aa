#pragma once

#include "schemas/hash.hpp"

#include <compare>
#include <string>

namespace troupe {

constexpr std::size_t shard_count = 1024;

enum class shard_id : std::uint16_t {};
/// Rises each time a shard changes owner.
enum class epoch : std::uint32_t {};
/// Counts a shard's journal items from 1, across epochs.
enum class position : std::uint64_t {};
/// Counts one node's journal records from 1.
enum class record_number : std::uint64_t {};
/// Stored with every record, so a kind keeps its number for good.
enum class kind_id : std::uint8_t {};

constexpr std::size_t index_of(shard_id shard) { return static_cast<std::size_t>(shard); }
constexpr shard_id shard_at(std::size_t index) { return static_cast<shard_id>(index); }
constexpr position operator+(position from, std::uint64_t items) {
  return position{static_cast<std::uint64_t>(from) + items};
}
constexpr record_number operator+(record_number from, std::uint64_t records) {
  return record_number{static_cast<std::uint64_t>(from) + records};
}

/// A recovery from a minority may lose items, so logs of different lineages cannot be compared.
constexpr std::uint32_t lineage_of(epoch era) { return static_cast<std::uint32_t>(era) >> 22U; }
constexpr epoch next_epoch(epoch era) { return epoch{static_cast<std::uint32_t>(era) + 1}; }
constexpr epoch next_lineage(epoch era) { return epoch{(lineage_of(era) + 1) << 22U}; }
constexpr std::size_t operator-(position to, position from) {
  return static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
}

/// A place in a shard's history.
struct stamp {
  auto operator<=>(const stamp&) const = default;

  epoch era{};
  position at{};
};

/// Names an entity. Its key alone decides where it lives.
struct address {
  auto operator<=>(const address&) const = default;

  kind_id kind;
  std::string key;
};

constexpr shard_id shard_of(std::uint64_t key_hash) { return shard_at(key_hash % shard_count); }
inline shard_id shard_of(std::string_view key) { return shard_of(hash_of(key)); }

} // namespace troupe
