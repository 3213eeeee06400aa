#include "schemas/journal_record.hpp"

#include "schemas/seal.hpp"

#include <algorithm>
#include <numeric>

namespace troupe {
namespace {

/// What a record starts with. Stored by number.
enum class record_type : std::uint8_t {
  committed_runs, ///< Format 1, in which a record was committed once it was written.
  runs,
};

constexpr std::size_t longest_run_head = 3 + 5 + 5 + 9 + 9 + 5 + 1 + 5;

void put_head(packer& out, const run_head& head, std::size_t items) {
  // How far `settled` lags is nearly always a small number.
  out.put_all(head.shard, head.promised, head.after.era, head.after.at,
              static_cast<std::int64_t>(head.after.at) - static_cast<std::int64_t>(head.settled), head.era, head.resets,
              items);
}

std::pair<run_head, std::uint64_t> take_head(sequence& in, record_type type) {
  run_head head{enum_of<shard_id>(in.take()), enum_of<epoch>(in.take()), {}, {}};
  if (type == record_type::committed_runs) {
    head.era = head.promised;
    head.after = {head.era, position{in.take().natural() - 1}};
    const std::uint64_t items = in.take().natural();
    head.settled = head.after.at + items;
    return {head, items};
  }
  head.after = {enum_of<epoch>(in.take()), enum_of<position>(in.take())};
  head.settled = position{static_cast<std::uint64_t>(head.after.at) - in.take().natural()};
  head.era = enum_of<epoch>(in.take());
  head.resets = in.take().boolean();
  return {head, in.take().natural()};
}

/// The places of its items. Those of one shard keep their order.
std::vector<std::uint32_t> in_order_of_shard(const write_batch& batch) {
  std::vector<std::uint32_t> places(batch.count());
  if (batch.count() < 2)
    return places;
  std::array<std::uint32_t, shard_count + 1> starts{};
  for (std::uint32_t index = 0; index < batch.count(); ++index)
    ++starts[index_of(batch.shard(index)) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (std::uint32_t index = 0; index < batch.count(); ++index)
    places[starts[index_of(batch.shard(index))]++] = index;
  return places;
}

} // namespace

write_batch::write_batch(std::string_view packed) {
  bytes_.reserve(packed.size());
  for (sequence in{packed}; !in.done();) {
    const auto kind = enum_of<kind_id>(in.take());
    const std::string_view key = in.take().text();
    add(kind, key, in.take().text());
  }
}

void write_batch::note(std::uint64_t key_hash, std::size_t offset) {
  entries_.push_back(
      {key_hash, static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(bytes_.size() - offset)});
}

void write_batch::add(kind_id kind, std::string_view key, std::string_view item) {
  const std::size_t offset = bytes_.size();
  bytes_.put_all(kind, key, blob{item});
  note(hash_of(key), offset);
}

void write_batch::add_from(const write_batch& other, std::size_t index) {
  const std::size_t offset = bytes_.size();
  const entry& source = other.entries_[index];
  bytes_.put(raw{other.bytes().substr(source.offset, source.size)});
  note(source.key_hash, offset);
}

journal_record::journal_record(const write_batch& batch, absl::FunctionRef<run_head(shard_id)> head_for,
                               std::vector<std::uint32_t>& origins) {
  origins = in_order_of_shard(batch);
  packer out;
  const std::size_t run_count = std::min(batch.count(), shard_count);
  out.reserve(1 + batch.size() + longest_run_head * run_count);
  out.put(record_type::runs);
  runs_.reserve(run_count);
  std::vector<std::size_t> offsets;
  offsets.reserve(batch.count());
  items_.reserve(batch.count());
  for (std::uint32_t at = 0; at < origins.size();) {
    const shard_id shard = batch.shard(origins[at]);
    std::uint32_t end = at + 1;
    while (end < origins.size() && batch.shard(origins[end]) == shard)
      ++end;
    const journal_run& run = runs_.emplace_back(journal_run{head_for(shard), at, end});
    put_head(out, run, run.end - run.first);
    for (; at < run.end; ++at) {
      const write_batch::entry& entry = batch.entries_[origins[at]];
      offsets.push_back(out.size());
      items_.push_back({{}, entry.key_hash, {run.era, run.after.at + (at - run.first + 1)}});
      out.put(raw{batch.bytes().substr(entry.offset, entry.size)});
    }
  }
  // A copy of the right size, since the tail of the journal stays in memory.
  bytes_ = out.bytes();
  for (std::size_t at = 0; at < offsets.size(); ++at)
    items_[at].packed = value{&bytes_[offsets[at]]};
}

journal_record::journal_record(std::string stored) : bytes_{std::move(stored)} {
  sequence in{bytes_};
  const auto type = enum_of<record_type>(in.take());
  if (type > record_type::runs)
    throw damage{"the journal holds a type of record that this release does not know"};
  if (type == record_type::committed_runs)
    in.take(); // The count of items.
  while (!in.done()) {
    const auto [head, count] = take_head(in, type);
    const auto first = static_cast<std::uint32_t>(items_.size());
    for (std::uint64_t index = 1; index <= count; ++index) {
      const value kind = in.take();
      items_.push_back({kind, hash_of(in.take().text()), {head.era, head.after.at + index}});
      in.take();
    }
    runs_.push_back({head, first, static_cast<std::uint32_t>(items_.size())});
  }
  items_.shrink_to_fit();
}

void record_builder::add(const run_head& head, std::span<const journal_item> items) {
  if (empty())
    out_.put(record_type::runs);
  put_head(out_, head, items.size());
  if (!items.empty())
    out_.put(raw{{items.front().packed.start(), items.back().content().end()}});
}

} // namespace troupe
