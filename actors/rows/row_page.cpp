#include "actors/rows/row_page.hpp"

#include "schemas/hash.hpp"
#include "schemas/packer.hpp"
#include "schemas/prefetch.hpp"

#include <algorithm>

namespace troupe {
namespace {

std::uint32_t short_hash(std::string_view name) { return static_cast<std::uint32_t>(hash_of(name)); }

} // namespace

row_page::row_page(std::string_view stored) {
  // So that the page itself is allocated once.
  thread_local row_page growing;
  growing.bytes_.clear();
  growing.index_.clear();
  const auto add = [](const row& next) {
    growing.insert(growing.size(), next);
    return true;
  };
  if (has_encoded_rows(stored))
    decode_rows(stored, add);
  else // Before format 6.
    for (sequence in{stored}; !in.done();)
      add({{in.take().integer(), in.take().text()}, in.take().text()});
  *this = growing;
}

std::string row_page::encoded() const {
  row_encoder out;
  out.reserve(bytes_.size() / 2);
  for (std::size_t at = 0; at < size(); ++at)
    out.add((*this)[at]);
  return out.take();
}

void row_page::append(const row_page& source, std::size_t first, std::size_t end) {
  for (std::size_t at = first; at < end; ++at) {
    const entry& held = source.index_[at];
    index_.push_back({held.rank, static_cast<std::uint32_t>(bytes_.size()), held.name_hash});
    bytes_.append(&source.bytes_[held.offset], source[at].body.end());
  }
}

row_page row_page::slice(std::size_t first, std::size_t end) const {
  row_page part;
  part.append(*this, first, end);
  // A copy has no room to spare.
  return row_page{part};
}

void row_page::prefetch() const {
  constexpr std::size_t most_rows = 32;
  const std::size_t rows = std::min(size(), most_rows);
  troupe::prefetch(index_.data() + size() - rows, rows * sizeof(entry));
  const std::size_t bytes = std::min(bytes_.size(), most_rows * 16);
  troupe::prefetch(bytes_.data() + bytes_.size() - bytes, bytes);
}

row row_page::operator[](std::size_t at) const {
  const std::string_view name = value{bytes_.data() + index_[at].offset}.text();
  return {{index_[at].rank, name}, value{name.data() + name.size()}.text()};
}

std::size_t row_page::lower_bound(row_key key) const {
  const auto is_before = [&](const entry& held) {
    if (held.rank != key.rank)
      return held.rank < key.rank;
    return (*this)[static_cast<std::size_t>(&held - index_.data())].key.name < key.name;
  };
  if (index_.empty() || is_before(index_.back()))
    return size();
  return static_cast<std::size_t>(std::partition_point(index_.begin(), index_.end(), is_before) - index_.begin());
}

std::optional<row> row_page::named(std::string_view name) const {
  const std::uint32_t wanted = short_hash(name);
  for (std::size_t at = 0; at < size(); ++at)
    if (index_[at].name_hash == wanted && (*this)[at].key.name == name)
      return (*this)[at];
  return std::nullopt;
}

void row_page::insert(std::size_t at, row added) {
  index_.insert(index_.begin() + static_cast<std::ptrdiff_t>(at),
                {added.key.rank, static_cast<std::uint32_t>(bytes_.size()), short_hash(added.key.name)});
  thread_local packer packed;
  packed.clear();
  bytes_ += packed.put_all(added.key.name, blob{added.body}).bytes();
}

void row_page::overwrite(std::size_t at, std::string_view body) {
  body.copy(&bytes_[static_cast<std::size_t>((*this)[at].body.data() - bytes_.data())], body.size());
}

void row_page::erase(std::size_t first, std::size_t end) {
  erase(first, end, [](const row&) { return true; });
}

void row_page::erase(std::size_t first, std::size_t end, absl::FunctionRef<bool(const row&)> chosen) {
  row_page kept;
  kept.bytes_.reserve(bytes_.size());
  kept.index_.reserve(size());
  for (std::size_t at = 0; at < size(); ++at)
    if (at < first || at >= end || !chosen((*this)[at]))
      kept.append(*this, at, at + 1);
  *this = std::move(kept);
}

} // namespace troupe
