#include "schemas/framer.hpp"

#include "schemas/token.hpp"

namespace troupe {

result<std::size_t> framer::measure(std::string_view bytes) {
  while (pending_ > 0) {
    if (scanned_ >= bytes.size())
      return 0;
    const token head = peek_token(bytes.substr(scanned_));
    if (head.head_bytes > bytes.size() - scanned_)
      return 0;
    if (head.kind == type::invalid)
      return error{error_code::bad_request, "the bytes are not MessagePack"};
    scanned_ += head.head_bytes + head.body_bytes();
    --pending_;
    if (head.kind == type::list || head.kind == type::map) {
      if (depth_ == limits::nesting)
        return error{error_code::bad_request,
                     fmt::format("the request is nested more than {} levels deep", limits::nesting)};
      closes_at_[depth_++] = pending_;
      pending_ += head.children();
    }
    while (depth_ > 0 && closes_at_[depth_ - 1] == pending_)
      --depth_;
    if (scanned_ + pending_ > most_bytes_)
      return error{error_code::bad_request,
                   fmt::format("the request is larger than {} {}", most_bytes_ / (most_bytes_ < mib ? kib : mib),
                               most_bytes_ < mib ? "KiB" : "MiB")};
  }
  if (scanned_ > bytes.size())
    return 0;
  pending_ = 1;
  return std::exchange(scanned_, 0);
}

} // namespace troupe
