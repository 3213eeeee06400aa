#pragma once

#include "actors/entity.hpp"
#include "actors/rows/row_page.hpp"

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

namespace troupe {

/// Rows in order of key, however many. A lone page lives in the entity's state. More pages are
/// parts of its snapshot, loaded on demand and written only when they change.
class sorted_rows {
public:
  enum class order : std::uint8_t { rising, falling };
  /// Returns whether to go on. It must not change the rows.
  using visitor = absl::FunctionRef<bool(const row&)>;

  /// `tag` starts the names of its parts.
  explicit sorted_rows(char tag) : tag_{tag} {}

  void restore(value saved);
  void save(context& host, snapshot& out);

  std::size_t size() const { return size_; }
  std::size_t memory() const { return memory_ + (pages_.size() > 1 ? pages_.capacity() * sizeof(page) : 0); }
  void prefetch() const {
    if (!pages_.empty())
      if (const auto& rows = pages_.back().rows)
        rows->prefetch();
  }
  /// Null unless there is exactly one page.
  const row_page* lone_page(context& host) { return pages_.size() == 1 ? &open(host, pages_[0]) : nullptr; }

  /// Visits the rows from `first` up to, and not including, `end`.
  void scan(context& host, row_key first, row_key end, order direction, visitor visit);
  /// The body lasts until the next call.
  std::optional<std::string_view> find(context& host, row_key key);
  /// Replaces any row with the same key.
  void put(context& host, row added);
  void erase(context& host, row_key first, row_key end) {
    erase(host, first, end, [](const row&) { return true; });
  }
  void erase(context& host, row_key key) { erase(host, key, {key.rank, std::string{key.name} + '\0'}); }
  /// Only those that `chosen` says.
  void erase(context& host, row_key first, row_key end, visitor chosen);
  /// Erases every row, and loads none.
  void clear();

private:
  struct page {
    std::int64_t first_rank = 0; ///< With `first_name`, the least key that belongs here. Unused in the first page.
    std::string first_name = {};
    std::optional<row_page> rows = {};
    std::uint32_t part = 0; ///< 0 until it has been written as a part.
    bool changed = false;
  };

  std::size_t page_of(row_key key) const;
  std::string part_name(std::uint32_t part) const { return pack(tag_, part); }
  row_page& open(context& host, page& wanted);
  void change(context& host, page& target, absl::FunctionRef<void(row_page&)> edit);
  void split(context& host, std::size_t index, std::size_t at);

  absl::InlinedVector<page, 1> pages_;
  std::vector<std::uint32_t> dropped_parts_;
  std::size_t size_ = 0;
  std::size_t memory_ = 0; ///< Of the open pages.
  std::uint32_t last_part_ = 0;
  char tag_;
};

constexpr row_key first_row{std::numeric_limits<std::int64_t>::min()};
constexpr row_key past_rows{std::numeric_limits<std::int64_t>::max()};

} // namespace troupe
