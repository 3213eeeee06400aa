// The `line` driver: a line out, and back a line, or lines up to a prompt or a pattern.
#include "actors/terminal/drivers/driver.hpp"
#include "schemas/encoding.hpp"
#include "schemas/limits.hpp"
#include "schemas/text.hpp"

namespace troupe {
namespace {

class line_protocol final : public driver {
public:
  explicit line_protocol(const host_definition& host) : host_{host} {}

  std::string encode(std::string_view command) const override {
    return (host_.encoding.empty() ? std::string{command} : transcode(command, utf8, host_.encoding).value_or("")) +
           host_.line_end;
  }

  std::optional<utterance> take(std::string_view& unread, std::string& /*out*/) override {
    while (!unread.empty()) {
      // After a prompt or a CR, the rest of a line end may come late, and is no new line.
      if (const std::size_t at = still_due_.find(unread.front()); at != std::string_view::npos) {
        still_due_.remove_prefix(at + 1);
        unread.remove_prefix(1);
        continue;
      }
      const std::size_t end = unread.find_first_of(host_.line_end == "\r" ? "\r\n" : "\n");
      line_ += unread.substr(0, end);
      still_due_ = end != std::string_view::npos && unread[end] == '\r' ? "\n" : "";
      unread.remove_prefix(end == std::string_view::npos ? unread.size() : end + 1);
      if (line_.size() > limits::host_line_bytes + 1 || lines_.size() > limits::host_reply_bytes)
        refuse("the host's reply is longer than {} on a line, or {} in all", format_bytes(limits::host_line_bytes),
               format_bytes(limits::host_reply_bytes));
      if (auto whole = end == std::string_view::npos ? take_open_line() : take_line())
        return utterance{utterance::type::reply, std::move(*whole)};
    }
    return std::nullopt;
  }

  bool is_in_reply() const override { return !line_.empty() || !lines_.empty(); }
  std::string partial_reply() const override { return lines_ + decoded_line(); }
  void drop_partial_reply() override {
    line_.clear();
    lines_.clear();
  }

private:
  /// What is not valid in the encoding stays as it came.
  std::string decoded_line() const {
    const std::string_view line = std::string_view{line_}.substr(0, line_.size() - (line_.ends_with('\r') ? 1 : 0));
    const auto decoded = host_.encoding.empty() ? std::nullopt : transcode(line, host_.encoding, utf8);
    return decoded ? *decoded : std::string{line};
  }

  std::string finish() {
    line_.clear();
    if (!lines_.empty())
      lines_.pop_back();
    return std::exchange(lines_, {});
  }

  std::optional<std::string> take_open_line() {
    if (!host_.prompt || !host_.prompt->matches_all_of(decoded_line()))
      return std::nullopt;
    still_due_ = "\r\n";
    return finish();
  }

  std::optional<std::string> take_line() {
    const std::string line = decoded_line();
    if (host_.prompt && host_.prompt->matches_all_of(line))
      return finish();
    line_.clear();
    lines_.append(line).push_back('\n');
    const bool is_last = (!host_.prompt && !host_.last_line) || found_in(host_.last_line, line);
    return is_last ? std::optional{finish()} : std::nullopt;
  }

  const host_definition& host_;
  std::string line_;
  std::string lines_; ///< Decoded, each with a line feed.
  std::string_view still_due_;
};

std::optional<std::string> flaw_in_line(const host_definition& host, std::string_view command) {
  if (command.find_first_of("\r\n") != std::string_view::npos)
    return "has a line break, which would start a second command";
  // A host that edits its input could turn them into a command that no policy has seen.
  if (command.find_first_of(std::string_view{"\0\b\x15\x17\x18\x7f", 6}) != std::string_view::npos)
    return "has a control character that erases or ends input";
  if (command.size() > limits::host_line_bytes)
    return fmt::format("is longer than {} KiB", limits::host_line_bytes / kib);
  if (!host.encoding.empty() && !transcode(command, utf8, host.encoding))
    return fmt::format("has a character that {} lacks", host.encoding);
  return std::nullopt;
}

} // namespace

const driver_kind line_driver{
    [](const host_definition& host) { return std::unique_ptr<driver>{std::make_unique<line_protocol>(host)}; },
    flaw_in_line};

} // namespace troupe
