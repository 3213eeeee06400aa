#include "actors/terminal/drivers/eterm_wire.hpp"

#include "schemas/encoding.hpp"

#include <algorithm>

namespace troupe::eterm {
namespace {

const std::string gbk = "GBK";
constexpr char escape = '\x1b';
constexpr std::string_view shift_out = "\x1b\x0e";
constexpr std::string_view shift_in = "\x1b\x0f";
constexpr unsigned long_form = 0x78;
constexpr std::string_view prompt_mark = "▶";
constexpr std::string_view lost_character = "\ufffd";

void put_bytes(std::string& out, std::initializer_list<unsigned> bytes) {
  for (const unsigned each : bytes)
    out += static_cast<char>(each);
}

void put_wide(std::string& out, unsigned high, unsigned low) {
  if (high < 0xb0 || high > 0xf7 || low < 0xa1) {
    const unsigned code = high << 8U | low;
    return put_bytes(out, {long_form, (code >> 12U) + 0x3f, (code >> 6U & 0x3fU) + 0x3f, (code & 0x3fU) + 0x3f});
  }
  const unsigned x = high - (high <= 0xb2 ? 0x8e : 0x80);
  const unsigned y = low - 0x80;
  if (y >= 0x2f && y <= 0x32)
    return put_bytes(out, {y - 0x0a, x});
  put_bytes(out, {x, y});
}

/// Takes one character of a Chinese run.
std::string take_wide(std::string_view& rest) {
  const std::string_view bytes = rest.substr(0, byte_at(rest, 0) == long_form ? 4 : 2);
  const auto* const control =
      std::find_if(bytes.begin(), bytes.end(), [](char each) { return each >= 0 && each < ' '; });
  rest.remove_prefix(static_cast<std::size_t>(control - bytes.begin()));
  if (control != bytes.end() || bytes.size() != (byte_at(bytes, 0) == long_form ? 4U : 2U))
    return std::string{lost_character};
  std::string code;
  if (bytes.size() == 4) {
    const unsigned whole =
        (byte_at(bytes, 1) - 0x3f) << 12U | (byte_at(bytes, 2) - 0x3f) << 6U | (byte_at(bytes, 3) - 0x3f);
    put_bytes(code, {whole >> 8U, whole});
  } else {
    const bool is_swapped = byte_at(bytes, 0) >= 0x25 && byte_at(bytes, 0) <= 0x28;
    const unsigned x = byte_at(bytes, is_swapped ? 1 : 0);
    const unsigned y = is_swapped ? byte_at(bytes, 0) + 0x0a : byte_at(bytes, 1);
    put_bytes(code, {x + (x >= 0x22 && x <= 0x24 ? 0x8e : 0x80), y + 0x80});
  }
  return (byte_at(code, 0) > 0x80 ? transcode(code, gbk, utf8) : std::nullopt).value_or(std::string{lost_character});
}

/// Lays characters out as the terminal's screen would.
class screen {
public:
  explicit screen(bool wraps) : edge_{wraps ? columns : std::string::npos} {}

  void put(std::string_view character, std::size_t width) {
    if (column_ + width > edge_)
      end_line();
    text_ += character;
    column_ += width;
    if (column_ == edge_)
      end_line();
  }

  void end_line() {
    text_ += '\n';
    column_ = 0;
  }

  void move_cursor() {
    if (column_ > 0)
      end_line();
  }

  /// Without the prompt for the next command.
  std::string take() {
    while (text_.ends_with('\n') || text_.ends_with(prompt_mark))
      text_.resize(text_.size() - (text_.ends_with('\n') ? 1 : prompt_mark.size()));
    return std::move(text_);
  }

private:
  std::string text_;
  std::size_t column_ = 0;
  std::size_t edge_;
};

/// What lies between the marks for the start and the end of text.
std::string_view text_of(std::string_view whole_frame) {
  constexpr std::size_t address_end = 10;
  const std::size_t start = whole_frame.find('\x02', address_end);
  std::string_view text =
      whole_frame.substr(std::min(start < address_end + 10 ? start + 1 : address_end, whole_frame.size()));
  const bool is_other_form = start < address_end + 10 && whole_frame[start - 1] == '\x0f';
  if (is_other_form && text.ends_with("!*\x0f\x03"))
    text.remove_suffix(4);
  return text;
}

} // namespace

std::string frame(frame_type type, std::string_view body) {
  const auto size = static_cast<unsigned>(frame_head_bytes + body.size());
  std::string made;
  put_bytes(made, {1, static_cast<unsigned>(type), size >> 8U, size});
  return made.append(body);
}

std::size_t frame_size(std::string_view head) {
  const std::size_t size = byte_at(head, 2) << 8U | byte_at(head, 3);
  if (head[0] != 1 || size < frame_head_bytes)
    refuse("the other end sent something that is no eTerm frame");
  return size;
}

std::string data_frame(std::string_view id, std::string_view lead, std::string_view text, std::string_view tail) {
  constexpr std::string_view terminal_service{"\0\0\0\1", 4};
  return frame(frame_type::data, fmt::format("{}{}p\x02\x1b\x0b  {}{}{}", terminal_service, id, lead, text, tail));
}

std::optional<std::string> encode_text(std::string_view text) {
  auto bytes = std::all_of(text.begin(), text.end(), isascii) ? std::string{text} : transcode(text, utf8, gbk);
  if (!bytes)
    return std::nullopt;
  std::string out;
  bool is_shifted = false;
  for (std::size_t at = 0; at < bytes->size(); ++at) {
    const unsigned first = byte_at(*bytes, at);
    if (first == 0x80)
      return std::nullopt;
    if (std::exchange(is_shifted, first > 0x80) != (first > 0x80))
      out += is_shifted ? shift_out : shift_in;
    if (is_shifted)
      put_wide(out, first, byte_at(*bytes, ++at));
    else
      out += static_cast<char>(first);
  }
  return is_shifted ? out.append(shift_in) : out;
}

std::string decode_screen(std::string_view whole_frame, bool wraps) {
  screen shown{wraps};
  bool is_shifted = false;
  for (std::string_view rest = text_of(whole_frame); !rest.empty();) {
    const unsigned first = byte_at(rest, 0);
    std::size_t size = 1;
    if (first == escape) {
      const std::string_view code = rest.substr(0, 2);
      is_shifted = code == shift_out || (is_shifted && code != shift_in);
      size = code == "\x1b\x0b" ? 4 : 2;
      if (size == 4)
        shown.move_cursor();
      else if (code == "\x1b\x09")
        shown.put(" ", 1);
    } else if (first == '\r') {
      shown.end_line();
    } else if (first == 0x1e) {
      shown.put(prompt_mark, 1);
    } else if (is_shifted && first > ' ') {
      shown.put(take_wide(rest), 2);
      size = 0;
    } else if (first >= 0x80) {
      const auto plain = transcode(rest.substr(0, 2), gbk, utf8);
      size = plain ? 2 : 1;
      shown.put(plain ? *plain : lost_character, size);
    } else if (first >= ' ' && first != 0x7f) {
      shown.put(rest.substr(0, 1), 1);
    }
    rest.remove_prefix(std::min(size, rest.size()));
  }
  return shown.take();
}

std::size_t width_of(std::string_view line) {
  std::size_t width = 0;
  for (std::size_t at = 0; at < line.size(); ++at)
    width += byte_at(line, at) < 0x80 || line.substr(at).starts_with(prompt_mark) ? 1
             : byte_at(line, at) >= 0xc0                                          ? 2
                                                                                  : 0;
  return width;
}

} // namespace troupe::eterm
