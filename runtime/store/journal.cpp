#include "runtime/store/journal.hpp"

#include "runtime/store/compression.hpp"
#include "schemas/limits.hpp"
#include "schemas/seal.hpp"

#include <numeric>

namespace troupe {
namespace {

constexpr std::string_view marker_key = "m";
constexpr std::string_view record_prefix = "r";
/// A shorter record would take no fewer pages.
constexpr std::size_t least_compressed = 2 * kib;

std::string key_of(record_number number) {
  return std::string{record_prefix} + sortable(static_cast<std::uint64_t>(number), 8);
}

} // namespace

journal::journal(database& store) : store_{store} {
  if (const auto marker = store_.get(marker_key))
    trimmed_ = enum_of<record_number>(value{*marker});
  reclaimed_ = last_ = trimmed_;
  store_.scan(record_prefix, {}, [&](std::string_view key, std::string_view) {
    reclaimed_ = std::min(trimmed_, record_number{detail::big_endian<std::uint64_t>(&key[1]) - 1});
    return false;
  });
}

void journal::recover(absl::FunctionRef<void(std::string record)> visit) {
  // In format 1 the marker, and not the record after it, held each shard's place.
  const std::string marker = store_.get(marker_key).value_or("");
  sequence places{marker};
  places.take();
  record_builder summary;
  for (std::size_t shard = 0; !places.done(); ++shard) {
    const stamp place{enum_of<epoch>(places.take()), enum_of<position>(places.take())};
    summary.add({shard_at(shard), place.era, place, place.at});
  }
  if (!summary.empty())
    visit(summary.take());
  store_.scan(record_prefix, key_of(last_ + 1), [&](std::string_view key, std::string_view sealed) {
    last_ = last_ + 1;
    if (key != key_of(last_))
      throw damage{fmt::format("the journal lacks record {}", static_cast<std::uint64_t>(last_))};
    const std::string_view stored = unseal(key, sealed);
    std::optional<std::string> record = is_compressed(stored) ? decompressed(stored) : std::string{stored};
    if (!record)
      throw damage{fmt::format("record {} of the journal cannot be decompressed", static_cast<std::uint64_t>(last_))};
    visit(std::move(*record));
    return true;
  });
}

std::optional<error> journal::append(const std::vector<std::string_view>& records) {
  // A large write would gain too little to pay for being written twice.
  if (std::transform_reduce(records.begin(), records.end(), std::size_t{0}, std::plus{}, std::ranges::size) < 32 * kib)
    store_.make_room_ahead();
  auto failure = store_.write([&](database::changes& out) {
    for (std::size_t index = 0; index < records.size(); ++index)
      if (const std::string key = key_of(last_ + (index + 1)); records[index].size() < least_compressed)
        out.append(key, records[index]);
      else
        out.append(key, compressed(records[index]));
  });
  if (!failure)
    last_ = last_ + records.size();
  return failure;
}

std::optional<error> journal::trim(record_number through) {
  auto failure = store_.write([&](database::changes& out) { out.put(marker_key, pack(through)); });
  if (!failure)
    trimmed_ = through;
  return failure;
}

bool journal::reclaim() {
  const record_number end = std::min(trimmed_, reclaimed_ + 1024);
  if (end == reclaimed_)
    return false;
  const auto failure = store_.write([&](database::changes& out) {
    for (record_number number = reclaimed_; number < end; number = number + 1)
      out.erase(key_of(number + 1));
  });
  if (failure)
    return false;
  reclaimed_ = end;
  if (reclaimed_ == trimmed_)
    store_.shrink_if_sparse();
  return reclaimed_ < trimmed_;
}

} // namespace troupe
