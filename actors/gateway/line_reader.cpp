#include "actors/gateway/line_reader.hpp"

#include "schemas/error.hpp"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>

namespace troupe {

line_reader::line_reader(const std::filesystem::path& file)
    : file_{file == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(file.c_str(), "rbe"), gzclose} {
  if (!file_)
    refuse("cannot be opened: {}", std::generic_category().message(errno));
  std::error_code unknown_size;
  if (const std::uintmax_t size = std::filesystem::file_size(file, unknown_size); !unknown_size)
    file_bytes_ = size;
  refill();
  if (buffer_.starts_with("PK\3\4"))
    refuse("is a spreadsheet or a zip archive; save it as CSV UTF-8");
  if (buffer_.substr(0, 64).find('\0') != std::string::npos)
    refuse("is not UTF-8 text; if it is UTF-16, save it as UTF-8");
}

bool line_reader::refill() {
  buffer_.resize(256 * kib);
  const int got = gzread(file_.get(), buffer_.data(), static_cast<unsigned>(buffer_.size()));
  int status = Z_OK;
  const std::string_view problem = gzerror(file_.get(), &status);
  if (got <= 0 && status != Z_OK)
    refuse("cannot be read past line {}:{}", lines_, problem.substr(problem.rfind(':') + 1));
  buffer_.resize(static_cast<std::size_t>(got));
  at_ = 0;
  return got > 0;
}

std::optional<text_line> line_reader::next() {
  text_line line{lines_ + 1, {}};
  for (bool ended = false; !ended;) {
    if (at_ == buffer_.size() && !refill()) {
      if (line.text.empty())
        return std::nullopt;
      break;
    }
    if (std::exchange(after_return_, false) && buffer_[at_] == '\n') {
      ++at_;
      continue;
    }
    const std::string_view rest = std::string_view{buffer_}.substr(at_);
    const std::string_view piece{rest.begin(), std::find_if(rest.begin(), rest.end(), [](char letter) {
                                   return letter == '\n' || letter == '\r';
                                 })};
    line.too_long = line.too_long || line.text.size() + piece.size() > longest_line;
    line.text += piece.substr(0, longest_line - line.text.size());
    ended = piece.size() < rest.size();
    after_return_ = ended && rest[piece.size()] == '\r';
    at_ += piece.size() + (ended ? 1 : 0);
  }
  // Files that were joined together have a byte-order mark wherever one of them began.
  if (constexpr std::string_view mark = "\ufeff"; line.text.starts_with(mark))
    line.text.erase(0, mark.size());
  ++lines_;
  return line;
}

std::optional<double> line_reader::progress() const {
  if (file_bytes_ == 0)
    return std::nullopt;
  return std::min(1.0, static_cast<double>(gzoffset(file_.get())) / static_cast<double>(file_bytes_));
}

} // namespace troupe
