#pragma once

#include <filesystem>
#include <memory>
#include <optional>

namespace troupe {

/// Bytes as they come. Everything here throws a refusal.
class byte_source {
public:
  virtual ~byte_source() = default;
  /// Gives some bytes, which last until the next call. None means the end.
  virtual std::string_view read() = 0;
  /// From 0 to 1, if the size is known.
  virtual std::optional<double> progress() const { return std::nullopt; }
};

/// Plain, gzip or zstd. `-` is standard input.
std::unique_ptr<byte_source> open_file(const std::filesystem::path& file);
/// The bytes must outlive it.
std::unique_ptr<byte_source> bytes_in(std::string_view memory);
/// As UTF-8. An empty `encoding` leaves them as they are.
std::unique_ptr<byte_source> decoded(std::unique_ptr<byte_source> bytes, const std::string& encoding);

} // namespace troupe
