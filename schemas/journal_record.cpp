#include "schemas/journal_record.hpp"

#include "schemas/seal.hpp"

#include <algorithm>
#include <numeric>

namespace troupe {
namespace {

/// What a record starts with. Stored by number.
enum class record_type : std::uint8_t { runs };

} // namespace

void write_batch::add(kind_id kind, std::string_view key, std::string_view item) {
  const std::size_t offset = bytes_.size();
  bytes_.put_all(kind, key, blob{item});
  entries_.push_back(
      {hash_of(key), static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(bytes_.size() - offset)});
}

journal_record::journal_record(const write_batch& batch, shard_stamps& heads, std::vector<std::uint32_t>& origins) {
  const auto shard_of_entry = [&](std::uint32_t index) { return shard_of(batch.entries_[index].key_hash); };
  std::array<std::uint32_t, shard_count + 1> starts{};
  for (const write_batch::entry& entry : batch.entries_)
    ++starts[index_of(shard_of(entry.key_hash)) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  origins.resize(batch.count());
  for (std::uint32_t index = 0; index < batch.count(); ++index)
    origins[starts[index_of(shard_of_entry(index))]++] = index;

  // Room for the longest run heads, so that the bytes never move while items point into them.
  constexpr std::size_t run_head_bytes = 3 + 5 + 9 + 5;
  packer out;
  out.reserve(longest_head + batch.size() + run_head_bytes * std::min(batch.count(), shard_count));
  out.put_all(record_type::runs, batch.count());
  items_.reserve(batch.count());
  for (std::size_t at = 0; at < origins.size();) {
    const shard_id shard = shard_of_entry(origins[at]);
    const std::size_t run_end = starts[index_of(shard)];
    stamp& head = heads[index_of(shard)];
    out.put_all(shard, head.era, head.at + 1, run_end - at);
    for (; at < run_end; ++at) {
      const write_batch::entry& entry = batch.entries_[origins[at]];
      head.at = head.at + 1;
      items_.push_back({value{out.bytes().data() + out.size()}, entry.key_hash, head});
      out.put(raw{batch.bytes_.bytes().substr(entry.offset, entry.size)});
    }
  }
  bytes_ = out.take();
}

journal_record::journal_record(std::string stored) : bytes_{std::move(stored)} {
  sequence in{bytes_};
  if (enum_of<record_type>(in.take()) != record_type::runs)
    throw damage{"the journal holds a type of record that this release does not know"};
  items_.reserve(in.take().natural());
  while (!in.done()) {
    in.take(); // The shard, which each key's hash also gives.
    const auto era = enum_of<epoch>(in.take());
    const auto first = enum_of<position>(in.take());
    const std::uint64_t count = in.take().natural();
    for (std::uint64_t index = 0; index < count; ++index) {
      const value kind = in.take();
      items_.push_back({kind, hash_of(in.take().text()), {era, first + index}});
      in.take();
    }
  }
}

} // namespace troupe
