#pragma once

#include "schemas/limits.hpp"

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

struct gzFile_s;

namespace troupe {

struct text_line {
  std::uint64_t number;
  std::string text; ///< Without its end, and cut short if it is too long.
  bool too_long = false;
};

/// Reads a UTF-8 file, plain or gzipped, a line at a time. LF, CRLF and CR each end a line.
class line_reader {
public:
  static constexpr std::size_t longest_line = mib;

  /// `-` is standard input. Throws a refusal, as `next` does.
  explicit line_reader(const std::filesystem::path& file);

  std::optional<text_line> next();
  /// From 0 to 1, if the file's size is known.
  std::optional<double> progress() const;

private:
  bool refill();

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::uintmax_t file_bytes_ = 0;
  std::string buffer_;
  std::size_t at_ = 0;
  std::uint64_t lines_ = 0;
  bool after_return_ = false;
};

} // namespace troupe
