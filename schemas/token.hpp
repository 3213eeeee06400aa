#pragma once

#include <endian.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace troupe {

enum class type : std::uint8_t {
  nil,
  boolean,
  natural, ///< An integer written without a sign.
  integer, ///< An integer written with one.
  real32,
  real64,
  text,
  binary,
  extension,
  list,
  map,
  invalid,
};

/// The head of one MessagePack value. msgpack-c reads only whole trees or by callback; stepping
/// over heads is what lets troupe read requests and stored events in place, with no allocation.
struct token {
  type kind;
  std::uint8_t head_bytes;
  std::uint64_t argument; ///< A number's bits, a length in bytes, or a count of elements.

  constexpr std::uint64_t body_bytes() const { return kind >= type::text && kind <= type::extension ? argument : 0; }
  constexpr std::uint64_t children() const {
    if (kind == type::map)
      return 2 * argument;
    return kind == type::list ? argument : 0;
  }
};

/// No head is longer, so `read_token` never looks further.
constexpr std::size_t longest_head = 9;

namespace detail {

template <class T>
std::uint64_t big_endian(const char* at) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, at, sizeof(T));
  return static_cast<std::uint64_t>(static_cast<T>(be64toh(bits) >> (64 - 8 * sizeof(T))));
}

token read_long_token(const char* at);

} // namespace detail

inline token read_token(const char* at) {
  const auto first = static_cast<std::uint8_t>(*at);
  if ((first & 0xe0U) == 0xa0)
    return {type::text, 1, first & 0x1fU};
  if (first < 0x80)
    return {type::natural, 1, first};
  if (first < 0xa0)
    return {first < 0x90 ? type::map : type::list, 1, first & 0x0fU};
  return detail::read_long_token(at);
}

/// For bytes that may end within the head.
inline token peek_token(std::string_view bytes) {
  if (bytes.size() >= longest_head || (!bytes.empty() && static_cast<std::uint8_t>(bytes[0]) < 0xc0))
    return read_token(bytes.data());
  std::array<char, longest_head> padded{};
  bytes.copy(padded.data(), padded.size());
  return read_token(padded.data());
}

} // namespace troupe
