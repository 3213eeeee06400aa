#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace troupe::eterm {

/// The bytes of the eTerm protocol, for the driver and for the simulated host.
enum class frame_type : std::uint8_t {
  data = 0x00,
  client_check = 0xf6,
  alive = 0xfa,
  keepalive = 0xfb,
  close = 0xfc,
  confirm = 0xfd,
  open = 0xfe,
};

constexpr std::size_t login_bytes = 162;
constexpr std::size_t frame_head_bytes = 4;
constexpr std::size_t columns = 80;

inline unsigned byte_at(std::string_view bytes, std::size_t at) { return static_cast<unsigned char>(bytes[at]); }

std::string frame(frame_type type, std::string_view body);
/// The size that a frame's head gives. Throws a refusal if it is no head.
std::size_t frame_size(std::string_view head);
/// A frame of text between `lead` and `tail`, for the terminal whose two bytes are `id`.
std::string data_frame(std::string_view id, std::string_view lead, std::string_view text, std::string_view tail);

/// UTF-8 as the wire has it, or nothing if GBK lacks a character.
std::optional<std::string> encode_text(std::string_view text);
/// The text of a data frame, as lines of UTF-8. With `wraps`, a line ends at the screen's edge.
std::string decode_screen(std::string_view whole_frame, bool wraps = true);
/// In columns of the screen, where a Chinese character takes two.
std::size_t width_of(std::string_view line);

} // namespace troupe::eterm
