#pragma once

#include "schemas/row_codec.hpp"

#include <optional>
#include <vector>

namespace troupe {

/// A few hundred rows in order of key, in two allocations. Any change ends the rows that it gave.
class row_page {
public:
  row_page() = default;
  /// Takes what `encoded` gave.
  explicit row_page(std::string_view stored);
  std::string encoded() const;
  /// The rows from `first` up to `end`.
  row_page slice(std::size_t first, std::size_t end) const;

  std::size_t size() const { return index_.size(); }
  std::size_t bytes() const { return bytes_.size(); }
  std::size_t memory() const { return bytes_.capacity() + index_.capacity() * sizeof(entry); }

  /// Of the newest rows.
  void prefetch() const;
  row operator[](std::size_t at) const;
  /// The place of the first row that is not before `key`.
  std::size_t lower_bound(row_key key) const;
  std::optional<row> named(std::string_view name) const;

  void insert(std::size_t at, row added);
  /// Requires a body of the size that the row has.
  void overwrite(std::size_t at, std::string_view body);
  void erase(std::size_t first, std::size_t end);
  void erase(std::size_t first, std::size_t end, absl::FunctionRef<bool(const row&)> chosen);

private:
  struct entry {
    std::int64_t rank;
    std::uint32_t offset;
    std::uint32_t name_hash;
  };

  void append(const row_page& source, std::size_t first, std::size_t end);

  std::string bytes_; ///< Rows in order of arrival, each as name and body.
  std::vector<entry> index_;
};

} // namespace troupe
