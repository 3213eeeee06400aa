#pragma once

#include "schemas/packer.hpp"
#include "schemas/placement.hpp"

#include <array>
#include <memory>

namespace troupe {

/// Items for the journal that commit together or not at all. Only its entity reads an item.
class write_batch {
public:
  void add(kind_id kind, std::string_view key, std::string_view item);
  std::size_t count() const { return entries_.size(); }
  std::size_t size() const { return bytes_.size(); }

private:
  friend class journal_record;

  struct entry {
    std::uint64_t key_hash;
    std::uint32_t offset;
    std::uint32_t size;
  };

  packer bytes_;
  std::vector<entry> entries_;
};

struct journal_item {
  kind_id kind() const { return enum_of<kind_id>(packed); }
  std::string_view key() const { return packed.next().text(); }
  std::string_view content() const { return packed.next().next().text(); }
  shard_id shard() const { return shard_of(key_hash); }

  value packed;
  std::uint64_t key_hash;
  stamp place;
  /// For its supervisor: the same entity's item before this one, if no snapshot holds that yet.
  const journal_item* previous = nullptr;
};

/// The newest place in each shard.
using shard_stamps = std::array<stamp, shard_count>;

/// One batch as the journal holds it: runs of (shard, epoch, position), in order of shard.
class journal_record {
public:
  /// Gives each item the place after its shard's entry in `heads`, and moves that entry on.
  /// `origins` receives, for each item of the record, its index in the batch.
  journal_record(const write_batch& batch, shard_stamps& heads, std::vector<std::uint32_t>& origins);
  /// Throws `damage`.
  explicit journal_record(std::string stored);

  /// Items point into the record, so it stays where it is.
  journal_record(const journal_record&) = delete;
  journal_record& operator=(const journal_record&) = delete;

  std::string_view bytes() const { return bytes_; }
  std::vector<journal_item>& items() { return items_; }
  std::size_t memory() const { return sizeof *this + bytes_.capacity() + items_.capacity() * sizeof(journal_item); }

private:
  std::string bytes_;
  std::vector<journal_item> items_;
};

} // namespace troupe
