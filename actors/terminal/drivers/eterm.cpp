// The `eterm` driver, for TravelSky's hosts. It follows public descriptions by third parties.
#include "actors/terminal/drivers/driver.hpp"
#include "actors/terminal/drivers/eterm_wire.hpp"
#include "schemas/encoding.hpp"

#include <re2/re2.h>

namespace troupe {
namespace {

using eterm::byte_at;
using eterm::frame_type;
using namespace std::string_view_literals;

constexpr std::size_t longest_command = 65'000;

std::string padded(std::string_view text, std::size_t size, char filler) {
  std::string made{text};
  made.resize(size, filler);
  return made;
}

class eterm_protocol final : public driver {
public:
  explicit eterm_protocol(const host_definition& host) : host_{host} {}

  std::string login(const terminal_definition& terminal, std::string_view local_address) override {
    const bool is_ipv4 = local_address.find(':') == std::string_view::npos;
    return padded("\x01\xa2" + padded(terminal.account, 16, 0) + padded(terminal.password, 32, 0) + host_.mac +
                      padded(is_ipv4 ? local_address : "0.0.0.0", 15, ' ') + padded(host_.client_version, 8, 0) +
                      "000000",
                  eterm::login_bytes, 0);
  }

  std::string keepalive() const override { return eterm::frame(frame_type::keepalive, "\0"sv); }

  std::string encode(std::string_view command) const override {
    return eterm::data_frame(id_, "\0\x0f\x1e"sv, eterm::encode_text(command).value_or(""), " \x03");
  }

  std::optional<utterance> take(std::string_view& unread, std::string& out) override {
    const auto fill_to = [&](std::size_t size) {
      const std::string_view piece = unread.substr(0, size - std::min(size, pending_.size()));
      unread.remove_prefix(piece.size());
      return pending_.append(piece).size() >= size;
    };
    while (fill_to(id_.empty() ? 3 : eterm::frame_head_bytes) &&
           fill_to(id_.empty() ? login_reply_size() : eterm::frame_size(pending_))) {
      const std::string whole = std::exchange(pending_, {});
      if (auto said = id_.empty() ? take_login_reply(whole, out) : take_frame(whole))
        return said;
    }
    return std::nullopt;
  }

  bool is_in_reply() const override {
    // Its first bytes do not yet show whether a frame is for the terminal.
    return is_open_ && !pending_.empty() && (pending_.size() < 2 || pending_[1] == 0) &&
           (pending_.size() < 5 || pending_[4] == 0);
  }
  bool is_surely_in_reply() const override { return is_in_reply() && pending_.size() >= 5; }

private:
  std::size_t login_reply_size() const {
    if (pending_[0] != 0 || byte_at(pending_, 1) < 3 || byte_at(pending_, 2) > 1)
      refuse("the host's answer to the login is not eTerm's; check `driver` and `tls`");
    return byte_at(pending_, 1);
  }

  std::optional<utterance> take_login_reply(std::string_view reply, std::string& out) {
    if (reply[2] == 0) {
      const std::string_view text = reply.substr(3, reply.find('\0', 3) - 3);
      return utterance{utterance::type::refused, transcode(text, "GBK", utf8).value_or(std::string{text})};
    }
    if (reply.size() < 10)
      refuse("the host accepted the login, but named no terminal");
    id_ = {reply[8], static_cast<char>(byte_at(reply, 9) & 0x7fU)};
    out += eterm::frame(frame_type::open, padded("\x14\x10\0\x02"sv, 13, 0));
    return std::nullopt;
  }

  std::optional<utterance> take_frame(std::string_view whole) {
    const bool is_for_terminal = whole.size() > eterm::frame_head_bytes && whole[4] == 0;
    switch (frame_type{static_cast<std::uint8_t>(whole[1])}) {
    case frame_type::data:
      // Printers and other services share the link.
      if (is_open_ && is_for_terminal)
        return utterance{utterance::type::reply, eterm::decode_screen(whole)};
      return std::nullopt;
    case frame_type::confirm:
      if (std::exchange(is_open_, true))
        return std::nullopt;
      return is_for_terminal ? utterance{utterance::type::opened}
                             : utterance{utterance::type::refused, "it would not open a session"};
    case frame_type::client_check:
      return utterance{utterance::type::refused,
                       "a client check (frame F6), which only the vendor's own client passes"};
    case frame_type::alive: return utterance{utterance::type::alive};
    case frame_type::close: refuse("the host closed the session");
    default: return std::nullopt;
    }
  }

  const host_definition& host_;
  std::string pending_;
  std::string id_; ///< Empty until the login is accepted.
  bool is_open_ = false;
};

std::optional<std::string> flaw_in_entry(const host_definition& /*host*/, std::string_view command) {
  if (std::any_of(command.begin(), command.end(), [](char each) { return (each >= 0 && each < ' ') || each == 0x7f; }))
    return "has a line break or another control character, which could start a second command";
  const auto encoded = eterm::encode_text(command);
  if (!encoded)
    return "has a character that GBK lacks";
  if (encoded->size() > longest_command)
    return "is too long for one frame";
  return std::nullopt;
}

std::string_view first_line(std::string_view page) { return page.substr(0, page.find('\n')); }

bool has_mark_at_edge(std::string_view line, char mark) {
  return line.ends_with(mark) && eterm::width_of(line) == eterm::columns;
}

bool ends_with_more_mark(std::string_view page) { return has_mark_at_edge(page.substr(page.rfind('\n') + 1), '+'); }

/// A list of flights has its mark after the last one's number.
bool is_continued_list(std::string_view page) {
  static const RE2 marked_item{R"((?m)^ ?\d{1,2}\+ )"};
  return RE2::PartialMatch(page, marked_item);
}

bool screen_continues(std::string_view page) {
  static const RE2 numbered{R"(\bPAGE +(\d+) */ *(\d+))"};
  int number = 0;
  int pages = 0;
  return RE2::PartialMatch(page, numbered, &number, &pages) ? number < pages
                                                            : ends_with_more_mark(page) || is_continued_list(page);
}

std::string date_in_heading(std::string_view page) {
  static const RE2 date{R"((\d\d[A-Z]{3}))"};
  std::string found;
  RE2::PartialMatch(first_line(page), date, &found);
  return found;
}

bool join_screens(std::string& whole, std::string_view page) {
  // Paging through flights runs on into the next day.
  if (const std::string date = date_in_heading(page);
      is_continued_list(whole) && !date.empty() && date != date_in_heading(whole))
    return false;
  const auto drop_mark = [&] { whole.erase(whole.find_last_not_of(' ', whole.size() - 2) + 1); };
  if (ends_with_more_mark(whole))
    drop_mark();
  whole.append("\n").append(first_line(page));
  if (has_mark_at_edge(first_line(page), '-'))
    drop_mark();
  whole += page.substr(first_line(page).size());
  return true;
}

} // namespace

const driver_kind eterm_driver{
    [](const host_definition& host) { return std::unique_ptr<driver>{std::make_unique<eterm_protocol>(host)}; },
    flaw_in_entry, screen_continues, join_screens};

} // namespace troupe
