#include "actors/gateway/line_reader.hpp"

#include "schemas/error.hpp"

#include <utility>

namespace troupe {

line_reader::line_reader(byte_source& source) : source_{source}, unread_{source.read()} {
  if (unread_.starts_with("PK\3\4"))
    refuse("is a spreadsheet or a zip archive; save it as CSV UTF-8");
  if (unread_.substr(0, 64).find('\0') != std::string::npos)
    refuse("is not UTF-8 text; if it is UTF-16, save it as UTF-8, or say so in `encoding`");
}

std::optional<text_line> line_reader::next() {
  text_line line{lines_ + 1, {}};
  for (bool ended = false; !ended;) {
    if (unread_.empty())
      unread_ = source_.read();
    if (unread_.empty()) {
      if (line.text.empty())
        return std::nullopt;
      break;
    }
    if (std::exchange(after_return_, false) && unread_.front() == '\n') {
      unread_.remove_prefix(1);
      continue;
    }
    // A little at a time, or a file with only returns would be searched to its end for each line.
    const std::string_view near = unread_.substr(0, 512);
    std::string_view piece = near.substr(0, near.find('\n'));
    piece = piece.substr(0, piece.find('\r'));
    line.too_long = line.too_long || line.text.size() + piece.size() > longest_line;
    line.text += piece.substr(0, longest_line - line.text.size());
    ended = piece.size() < near.size();
    after_return_ = ended && unread_[piece.size()] == '\r';
    unread_.remove_prefix(piece.size() + (ended ? 1 : 0));
  }
  // Files that were joined together have a byte-order mark wherever one of them began.
  if (constexpr std::string_view mark = "\ufeff"; line.text.starts_with(mark))
    line.text.erase(0, mark.size());
  ++lines_;
  return line;
}

} // namespace troupe
