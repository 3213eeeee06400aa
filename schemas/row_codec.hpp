#pragma once

#include <absl/functional/function_ref.h>

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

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

/// Writes each row as its difference from the one before; docs/storage.md has the format. A body may be any bytes,
/// and shrinks if it is MessagePack. A page is often only a few hundred bytes, too few for zstd to be quick or small.
class row_encoder {
public:
  /// The row's bytes must stay until the next has been added.
  void add(row next);
  std::size_t size() const { return bytes_.size(); }
  void reserve(std::size_t bytes) { bytes_.reserve(bytes); }
  /// Empty if there was no row. It then starts again.
  std::string take();

private:
  std::string bytes_;
  row last_ = {};
};

/// Whether an encoder wrote it. No MessagePack starts in that way.
bool has_encoded_rows(std::string_view page);

/// `visit` returns whether to go on, and so does this. A row lasts for its visit.
bool decode_rows(std::string_view page, absl::FunctionRef<bool(const row&)> visit);

} // namespace troupe
