#pragma once

#include "schemas/packer.hpp"
#include "schemas/placement.hpp"

#include <absl/functional/function_ref.h>

#include <array>
#include <span>
#include <utility>

namespace troupe {

/// Items for the journal. Those of one shard commit together. Only its entity reads an item.
class write_batch {
public:
  write_batch() = default;
  /// Takes what `bytes` gave.
  explicit write_batch(std::string_view packed);

  void add(kind_id kind, std::string_view key, std::string_view item);
  void add_from(const write_batch& other, std::size_t index);

  std::size_t count() const { return entries_.size(); }
  std::size_t size() const { return bytes_.size(); }
  std::string_view bytes() const { return bytes_.bytes(); }
  shard_id shard(std::size_t index) const { return shard_of(entries_[index].key_hash); }

private:
  friend class journal_record;

  struct entry {
    std::uint64_t key_hash;
    std::uint32_t offset;
    std::uint32_t size;
  };

  void note(std::uint64_t key_hash, std::size_t offset);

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

/// Says where some items of one shard go in its log. There may be none.
struct run_head {
  shard_id shard;
  epoch promised;      ///< Of the owner that wrote the run. No older one is heeded after it.
  stamp after;         ///< The item before the first.
  position settled;    ///< Everything up to here is committed.
  epoch era = {};      ///< In which the items were first written.
  bool resets = false; ///< The snapshots hold the shard up to `after`, and the log starts again there.
};

struct journal_run : run_head {
  position last() const { return after.at + (end - first); }

  std::uint32_t first; ///< Its items, among the record's.
  std::uint32_t end;
};

/// The newest place in each shard.
using shard_stamps = std::array<stamp, shard_count>;

/// Runs of items, as the journal holds them and as owners send them to copies.
class journal_record {
public:
  /// Makes a run for each shard of the batch. `origins` receives each item's index in the batch.
  journal_record(const write_batch& batch, absl::FunctionRef<run_head(shard_id)> head_for,
                 std::vector<std::uint32_t>& origins);
  /// Throws `damage`.
  explicit journal_record(std::string stored);

  /// Items point into the record, so it stays where it is.
  journal_record(const journal_record&) = delete;
  journal_record& operator=(const journal_record&) = delete;

  std::string_view bytes() const { return bytes_; }
  const std::vector<journal_run>& runs() const { return runs_; }
  std::vector<journal_item>& items() { return items_; }
  /// Only the items are needed once the runs have been stored and taken in.
  void forget_runs() { runs_ = std::vector<journal_run>{}; }
  std::size_t memory() const { return sizeof *this + bytes_.capacity() + items_.capacity() * sizeof(journal_item); }

private:
  std::string bytes_;
  std::vector<journal_run> runs_;
  std::vector<journal_item> items_;
};

/// Packs a record from runs of other records' items.
class record_builder {
public:
  /// The items must be neighbours in one run.
  void add(const run_head& head, std::span<const journal_item> items = {});
  bool empty() const { return out_.size() == 0; }
  std::string take() { return std::exchange(out_, {}).take(); }

private:
  packer out_;
};

} // namespace troupe
