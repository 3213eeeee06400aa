#include "actors/rows/sorted_rows.hpp"

#include "schemas/limits.hpp"

#include <algorithm>

namespace troupe {
namespace {

constexpr std::size_t page_rows = 256;
constexpr std::size_t page_bytes = 16 * kib;
/// Past this, a scan does not keep the pages that it loads, and a save closes them all.
constexpr std::size_t open_bytes = 512 * kib;

} // namespace

void sorted_rows::restore(value saved) {
  if (!saved.is_list()) {
    if (saved.text().empty())
      return;
    const row_page& rows = pages_.emplace_back().rows.emplace(saved.text());
    size_ = rows.size();
    memory_ = rows.memory();
    return;
  }
  size_ = saved.item(0).natural();
  for (const value entry : saved.item(1).items()) {
    const auto part = static_cast<std::uint32_t>(entry.item(2).natural());
    pages_.push_back({entry.item(0).integer(), std::string{entry.item(1).text()}, {}, part});
    last_part_ = std::max(last_part_, part);
  }
}

void sorted_rows::save(context& host, snapshot& out) {
  if (pages_.size() > 1) {
    out.state.list(2).put(size_).list(pages_.size());
    const bool crowded = memory_ > open_bytes;
    for (page& held : pages_) {
      if (held.part == 0)
        held.part = ++last_part_;
      if (std::exchange(held.changed, false))
        out.parts.emplace_back(part_name(held.part), open(host, held).encoded());
      out.state.put_list(held.first_rank, held.first_name, held.part);
      if (crowded && held.rows) {
        memory_ -= held.rows->memory();
        held.rows.reset();
      }
    }
  } else if (const row_page* lone = lone_page(host)) {
    out.state.put(blob{lone->encoded()});
    if (pages_[0].part != 0)
      dropped_parts_.push_back(std::exchange(pages_[0].part, 0));
  } else {
    out.state.put(blob{});
  }
  for (const std::uint32_t part : std::exchange(dropped_parts_, {}))
    out.parts.emplace_back(part_name(part), "");
}

std::size_t sorted_rows::page_of(row_key key) const {
  const auto* after = std::partition_point(pages_.begin() + 1, pages_.end(), [&](const page& held) {
    return std::is_lteq(row_key{held.first_rank, held.first_name} <=> key);
  });
  return static_cast<std::size_t>(after - pages_.begin()) - 1;
}

row_page& sorted_rows::open(context& host, page& wanted) {
  if (wanted.rows)
    return *wanted.rows;
  row_page& rows = wanted.rows.emplace(wanted.part == 0 ? std::string{} : host.load(part_name(wanted.part)));
  memory_ += rows.memory();
  return rows;
}

void sorted_rows::change(context& host, page& target, absl::FunctionRef<void(row_page&)> edit) {
  row_page& rows = open(host, target);
  size_ -= rows.size();
  memory_ -= rows.memory();
  edit(rows);
  size_ += rows.size();
  memory_ += rows.memory();
  target.changed = true;
}

void sorted_rows::scan(context& host, row_key first, row_key end, order direction, visitor visit) {
  if (pages_.empty() || first >= end)
    return;
  const std::size_t low = page_of(first);
  const std::size_t high = page_of(end);
  const bool rising = direction == order::rising;
  for (std::size_t step = 0; step <= high - low; ++step) {
    page& current = pages_[rising ? low + step : high - step];
    const bool passing = !current.rows && memory_ > open_bytes;
    const row_page borrowed = passing ? row_page{host.load(part_name(current.part))} : row_page{};
    const row_page& rows = passing ? borrowed : open(host, current);
    const std::size_t from = rows.lower_bound(first);
    const std::size_t to = rows.lower_bound(end);
    for (std::size_t at = from; at < to; ++at)
      if (!visit(rows[rising ? at : to - 1 - (at - from)]))
        return;
  }
}

std::optional<std::string_view> sorted_rows::find(context& host, row_key key) {
  if (pages_.empty())
    return std::nullopt;
  const row_page& rows = open(host, pages_[page_of(key)]);
  const std::size_t at = rows.lower_bound(key);
  return at < rows.size() && rows[at].key == key ? std::optional{rows[at].body} : std::nullopt;
}

void sorted_rows::put(context& host, row added) {
  if (pages_.empty())
    pages_.emplace_back();
  const std::size_t index = page_of(added.key);
  std::size_t split_at = 0;
  change(host, pages_[index], [&](row_page& rows) {
    const std::size_t at = rows.lower_bound(added.key);
    const bool replaces = at < rows.size() && rows[at].key == added.key;
    if (replaces && rows[at].body.size() == added.body.size())
      return rows.overwrite(at, added.body);
    if (replaces)
      rows.erase(at, at + 1);
    rows.insert(at, added);
    // Rows that arrive in order leave full pages behind, which are never written again.
    if (rows.size() > page_rows || rows.bytes() > page_bytes)
      split_at = index + 1 == pages_.size() && at + 1 == rows.size() ? at : rows.size() / 2;
  });
  if (split_at > 0)
    split(host, index, split_at);
}

void sorted_rows::split(context& host, std::size_t index, std::size_t at) {
  row_page upper;
  change(host, pages_[index], [&](row_page& rows) {
    upper = rows.slice(at, rows.size());
    rows.erase(at, rows.size());
  });
  page& added = *pages_.insert(pages_.begin() + index + 1, {upper[0].key.rank, std::string{upper[0].key.name}});
  change(host, added, [&](row_page& rows) { rows = std::move(upper); });
}

void sorted_rows::clear() {
  for (const page& held : pages_)
    if (held.part != 0)
      dropped_parts_.push_back(held.part);
  pages_.clear();
  size_ = memory_ = 0;
}

void sorted_rows::erase(context& host, row_key first, row_key end, visitor chosen) {
  if (pages_.empty())
    return;
  const std::size_t low = page_of(first);
  for (std::size_t index = page_of(end) + 1; index-- > low;) {
    page& current = pages_[index];
    change(host, current, [&](row_page& rows) { rows.erase(rows.lower_bound(first), rows.lower_bound(end), chosen); });
    const row_page& left = open(host, current);
    if (left.size() > 0)
      continue;
    memory_ -= left.memory();
    if (current.part != 0)
      dropped_parts_.push_back(current.part);
    pages_.erase(pages_.begin() + index);
  }
}

} // namespace troupe
