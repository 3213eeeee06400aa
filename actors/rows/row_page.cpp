#include "actors/rows/row_page.hpp"

#include "schemas/hash.hpp"
#include "schemas/packer.hpp"

#include <algorithm>

namespace troupe {
namespace {

std::uint32_t short_hash(std::string_view name) { return static_cast<std::uint32_t>(hash_of(name)); }

} // namespace

row_page::row_page(std::string packed) : bytes_{std::move(packed)} {
  for (sequence in{bytes_}; !in.done(); in.take()) {
    const value rank = in.take();
    index_.push_back(
        {rank.integer(), static_cast<std::uint32_t>(rank.start() - bytes_.data()), short_hash(in.take().text())});
  }
}

std::string row_page::slice(std::size_t first, std::size_t end) const {
  std::string packed;
  if (end - first == size())
    packed.reserve(bytes_.size());
  for (std::size_t at = first; at < end; ++at) {
    const std::string_view body = (*this)[at].body;
    packed.append(bytes_.data() + index_[at].offset, body.data() + body.size());
  }
  return packed;
}

row row_page::operator[](std::size_t at) const {
  const std::string_view name = value{bytes_.data() + index_[at].offset}.next().text();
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
  bytes_ += packed.put_all(added.key.rank, added.key.name, blob{added.body}).bytes();
}

void row_page::overwrite(std::size_t at, std::string_view body) {
  body.copy(&bytes_[static_cast<std::size_t>((*this)[at].body.data() - bytes_.data())], body.size());
}

void row_page::erase(std::size_t first, std::size_t end) { *this = row_page{slice(0, first) + slice(end, size())}; }

void row_page::erase(std::size_t first, std::size_t end, absl::FunctionRef<bool(const row&)> chosen) {
  std::string kept = slice(0, first);
  for (std::size_t at = first; at < end; ++at)
    if (!chosen((*this)[at]))
      kept += slice(at, at + 1);
  *this = row_page{kept + slice(end, size())};
}

} // namespace troupe
