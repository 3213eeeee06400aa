#pragma once

#include <absl/functional/function_ref.h>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe {

struct row_key {
  auto operator<=>(const row_key&) const = default;

  std::int64_t rank;
  std::string_view name = {};
};

struct row {
  row_key key;
  std::string_view body;
};

/// A few hundred rows in order of key, in two allocations. Any change ends the rows that it gave.
class row_page {
public:
  row_page() = default;
  explicit row_page(std::string packed);
  /// The rows from `first` up to `end`, packed.
  std::string slice(std::size_t first, std::size_t end) const;

  std::size_t size() const { return index_.size(); }
  std::size_t bytes() const { return bytes_.size(); }
  std::size_t memory() const { return bytes_.capacity() + index_.capacity() * sizeof(entry); }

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

  std::string bytes_; ///< Rows in order of arrival, each as rank, name and body.
  std::vector<entry> index_;
};

} // namespace troupe
