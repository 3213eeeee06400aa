// A libFuzzer target. The first byte chooses the parse, and the rest is a file or a message.

#include "tests/support/parsing.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace troupe;
  using testing::parse_of;
  static const std::array parses{
      parse_of("{format: csv, user: u, action: a, time: t}"),
      parse_of("{format: csv, columns: [u, t, j], json: j, user: u, action: {value: a}, time: t, encoding: gbk}"),
      parse_of("{format: jsonl, user: u, action: a, time: t, time_format: [iso, '%d/%m/%Y'], attrs: {n: {type: "
               "number}, l: {type: list}}}"),
      parse_of("{format: jsonl, json: j, each: e, id: i, user: u, action: e.a, time: now, where: {u: {ne: 0}}}"),
      parse_of("{format: msgpack, each: e, user: u, action: a, time: t, attrs: {n: {type: text}}}")};
  if (size == 0)
    return 0;
  const std::string_view bytes{reinterpret_cast<const char*>(data) + 1, size - 1};
  const testing::parsed_events parsed{parses.at(data[0] / 2U % parses.size()), bytes_in(bytes), data[0] % 2 == 1};
  return 0;
}
