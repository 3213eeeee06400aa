#include "runtime/cli/host_server.hpp"

#include "actors/terminal/drivers/eterm_wire.hpp"
#include "schemas/encoding.hpp"
#include "schemas/limits.hpp"
#include "schemas/text.hpp"

#include <absl/strings/str_split.h>

namespace troupe {
namespace {

using namespace std::string_view_literals;
using eterm::frame_type;

constexpr std::string_view simulated_id = "(Q";

class terminal_connection final : public stream_handler {
public:
  terminal_connection(host_handler handle, host_protocol protocol) : handle_{std::move(handle)}, protocol_{protocol} {}

  void on_open(std::shared_ptr<stream> opened) override { stream_ = std::move(opened); }
  bool wants_input() const override { return stream_->unsent() < mib; }
  void on_end(bool /*all_read*/) override { stream_->finish(); }
  void on_close(const std::string& /*reason*/) override { handle_ = nullptr; }

  std::size_t on_data(std::string_view bytes) override {
    try {
      return protocol_ == host_protocol::line ? take_line(bytes) : has_login_ ? take_frame(bytes) : take_login(bytes);
    } catch (const refusal&) {
      stream_->finish();
      return bytes.size();
    }
  }

private:
  std::size_t take_line(std::string_view bytes) {
    const std::size_t end = bytes.find('\n');
    if (end == std::string_view::npos && bytes.size() > 2 * limits::host_line_bytes)
      refuse("the line is too long");
    if (end == std::string_view::npos)
      return 0;
    handle_(bytes.substr(0, end > 0 && bytes[end - 1] == '\r' ? end - 1 : end), *stream_);
    return end + 1;
  }

  std::size_t take_login(std::string_view bytes) {
    if (!"\x01\xa2"sv.starts_with(bytes.substr(0, 2)))
      refuse("that is no login");
    if (bytes.size() < eterm::login_bytes)
      return 0;
    const auto unpadded = [](std::string_view text) { return text.substr(0, text.find('\0')); };
    has_login_ = true;
    handle_(fmt::format("{}{} {}", eterm_login, unpadded(bytes.substr(2, 16)), unpadded(bytes.substr(18, 32))),
            *stream_);
    return eterm::login_bytes;
  }

  std::size_t take_frame(std::string_view bytes) {
    if (bytes.size() < eterm::frame_head_bytes || bytes.size() < eterm::frame_size(bytes))
      return 0;
    const std::string_view whole = bytes.substr(0, eterm::frame_size(bytes));
    const auto type = static_cast<frame_type>(whole[1]);
    if (type == frame_type::open)
      stream_->write({eterm::frame(frame_type::confirm, "\0\0"sv)});
    if (type == frame_type::keepalive)
      stream_->write({eterm::frame(frame_type::alive, "\0"sv)});
    if (type == frame_type::data) {
      const std::string entry = eterm::decode_screen(whole, false);
      handle_(trim(std::string_view{entry}.substr(entry.starts_with("▶") ? "▶"sv.size() : 0)), *stream_);
    }
    return whole.size();
  }

  host_handler handle_;
  host_protocol protocol_;
  std::shared_ptr<stream> stream_;
  bool has_login_ = false;
};

} // namespace

host_server::host_server(const endpoint& where, std::function<host_handler()> make, host_protocol protocol)
    : address_{network_.listen(where, [make = std::move(make), protocol] {
        return std::make_shared<terminal_connection>(make(), protocol);
      })} {}

std::string eterm_login_reply(std::string_view refusal) {
  const std::string body = refusal.empty() ? fmt::format("{}{}", "\1\0\1\0\0\0"sv, simulated_id)
                                           : '\0' + transcode(refusal, utf8, "GBK").value_or("") + '\0';
  return std::string{'\0', static_cast<char>(body.size() + 2)} + body;
}

std::string eterm_reply(std::string_view screen) {
  std::string text;
  for (const auto line : absl::StrSplit(absl::string_view{screen.data(), screen.size()}, '\n')) {
    const std::string_view row{line.data(), line.size()};
    text += eterm::encode_text(row).value_or("?") + (eterm::width_of(row) == eterm::columns ? "" : "\r");
  }
  return eterm::data_frame(simulated_id, "\x0f\x1bM", text,
                           "\x1e\x1b"
                           "b\x03");
}

} // namespace troupe
