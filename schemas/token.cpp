#include "schemas/token.hpp"

namespace troupe::detail {
namespace {

template <class Argument>
token with(type kind, const char* at) {
  const std::size_t subtype_bytes = kind == type::extension ? 1 : 0;
  return {kind, static_cast<std::uint8_t>(1 + sizeof(Argument) + subtype_bytes), big_endian<Argument>(at + 1)};
}

} // namespace

token read_long_token(const char* at) {
  const auto first = static_cast<std::uint8_t>(*at);
  switch (first) {
  case 0xc0: return {type::nil, 1, 0};
  case 0xc1: return {type::invalid, 1, 0};
  case 0xc2: return {type::boolean, 1, 0};
  case 0xc3: return {type::boolean, 1, 1};
  case 0xc4: return with<std::uint8_t>(type::binary, at);
  case 0xc5: return with<std::uint16_t>(type::binary, at);
  case 0xc6: return with<std::uint32_t>(type::binary, at);
  case 0xc7: return with<std::uint8_t>(type::extension, at);
  case 0xc8: return with<std::uint16_t>(type::extension, at);
  case 0xc9: return with<std::uint32_t>(type::extension, at);
  case 0xca: return with<std::uint32_t>(type::real32, at);
  case 0xcb: return with<std::uint64_t>(type::real64, at);
  case 0xcc: return with<std::uint8_t>(type::natural, at);
  case 0xcd: return with<std::uint16_t>(type::natural, at);
  case 0xce: return with<std::uint32_t>(type::natural, at);
  case 0xcf: return with<std::uint64_t>(type::natural, at);
  case 0xd0: return with<std::int8_t>(type::integer, at);
  case 0xd1: return with<std::int16_t>(type::integer, at);
  case 0xd2: return with<std::int32_t>(type::integer, at);
  case 0xd3: return with<std::int64_t>(type::integer, at);
  case 0xd4:
  case 0xd5:
  case 0xd6:
  case 0xd7:
  case 0xd8: return {type::extension, 2, 1U << (first - 0xd4U)};
  case 0xd9: return with<std::uint8_t>(type::text, at);
  case 0xda: return with<std::uint16_t>(type::text, at);
  case 0xdb: return with<std::uint32_t>(type::text, at);
  case 0xdc: return with<std::uint16_t>(type::list, at);
  case 0xdd: return with<std::uint32_t>(type::list, at);
  case 0xde: return with<std::uint16_t>(type::map, at);
  case 0xdf: return with<std::uint32_t>(type::map, at);
  default: return {type::integer, 1, big_endian<std::int8_t>(at)};
  }
}

} // namespace troupe::detail
