#include "actors/gateway/line_reader.hpp"
#include "actors/gateway/occurrences.hpp"
#include "tests/check.hpp"
#include "tests/support/parsing.hpp"

#include <absl/strings/str_replace.h>
#include <zstd.h>

namespace troupe::testing {
namespace {

std::vector<std::string> events_in(std::string_view parse, std::string_view bytes) {
  return parsed_events{parse_of(parse), bytes_in(bytes)}.lines;
}

std::string part_in(const std::string& event, std::string_view path) {
  return event.starts_with('{') ? part_of(value{from_json(event).c_str()}, path) : event;
}

/// Gives its bytes in pieces of any size.
class trickle final : public byte_source {
public:
  trickle(std::string_view bytes, dice& luck) : rest_{bytes}, luck_{luck} {}
  std::string_view read() override {
    const std::string_view piece = rest_.substr(0, static_cast<std::size_t>(luck_.between(1, 40)));
    rest_.remove_prefix(piece.size());
    return piece;
  }

private:
  std::string_view rest_;
  dice& luck_;
};

TEST_CASE("a parse finds fields by path, by other names, inside strings and in lists") {
  constexpr std::string_view parse =
      R"({format: json, json: body, each: body.items, where: {kind: order}, id: id, user: [uid, user.id],
    action: {from: what, default: buy}, target: body.items.sku, time: ts, time_format: [iso, '%d.%m.%Y'], other_columns: drop,
    attrs: {n: {from: body.items.n, type: number, default: 1}, zip: {type: text}, gift: {type: boolean}}})";
  const auto events = events_in(
      parse,
      R"({"kind": "order", "id": "o", "user": {"id": 7}, "ts": "02.03.2026", "zip": 10, "gift": "Yes", "x": 1, "body": "{\"items\": [{\"sku\": \"a\", \"n\": \"2\"}, {\"sku\": \"b\"}, {\"n\": \"many\"}]}"}
{"kind": "visit"})");
  REQUIRE(events.size() == 4);
  CHECK(
      events[0] ==
      R"({"id":"o.0","user":"7","action":"buy","attrs":{"n":2,"zip":"10","gift":true},"target":"a","time":1772409600000})");
  CHECK(part_in(events[1], "attrs.n") == "1");
  CHECK(contains(events[2], "must be a number"));
  CHECK(events[3] == "skipped");
}

TEST_CASE("an offset is read the same with and without its colon") {
  for (const std::string offset : {"+00:00", "-03:30", "+05:45", "+14:00"})
    CHECK(calendar{}.parse("2026-03-01T09:00:00.25" + offset) ==
          calendar{}.parse("2026-03-01T09:00:00.25" + absl::StrReplaceAll(offset, {{":", ""}})));
}

TEST_CASE("another encoding is a setting, and without it the message says so") {
  constexpr std::string_view gbk = "u,city\n7,\xb1\xb1\xbe\xa9\n";
  CHECK(part_in(events_in("{format: csv, user: u, action: {value: a}, time: now, encoding: gbk}", gbk).at(0),
                "attrs.city") == "北京");
  CHECK_CONTAINS(events_in("{format: csv, user: u, action: {value: a}, time: now}", gbk).at(0), "encoding");
}

TEST_CASE("zstd is read like a plain file, and one that is cut off is an error") {
  const scratch_folder folder;
  constexpr std::string_view rows = "u,t\n7,2026-01-01\n8,2026-01-02\n";
  constexpr std::string_view parse = "{format: csv, user: u, action: {value: a}, time: t}";
  std::string packed(ZSTD_compressBound(rows.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), rows.data(), rows.size(), 1));
  write_file(folder.path() / "whole", packed);
  write_file(folder.path() / "cut", packed.substr(0, packed.size() - 4));
  CHECK(parsed_events{parse_of(parse), open_file(folder.path() / "whole")}.lines == events_in(parse, rows));
  CHECK_CONTAINS((parsed_events{parse_of(parse), open_file(folder.path() / "cut")}.lines.back()), "rejected");
}

TEST_CASE("the same rows give the same events in every format and spelling, however their bytes arrive") {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    dice luck{seed};
    const auto comma = luck.pick<std::string>({",", ";", "\t", "|"});
    const auto end = luck.pick<std::string>({"\n", "\r\n"});
    auto csv = luck.pick<std::string>({"", "\xef\xbb\xbf", "Clicks in March\n" + end});
    csv += fmt::format("{1}{0}t{0}note{0}n{2}", comma, luck.pick<std::string>({"u", "U", " u "}), end);
    std::string json;
    std::string msgpack;
    for (std::int64_t rows = luck.between(1, 20); rows > 0; --rows) {
      std::string note = "n";
      for (std::int64_t pieces = luck.between(0, 6); pieces > 0; --pieces)
        note += luck.pick<std::string>({",", ";", "\"", "\n", "é", "中", " x", "\\", "|"}) + "x";
      const std::int64_t user = luck.between(1, 99);
      const std::int64_t day = luck.between(1, 28);
      const std::int64_t count = luck.between(-999, 999);
      const std::string row = pack_map("u", user, "t", fmt::format("2026-03-{:02}", day), "note", note, "n", count);
      msgpack += row;
      json += to_json(value{row}) + end;
      csv += fmt::format("{1}{0}2026/3/{2}{0}\"{3}\"{0} {4}{5}{6}", comma, user, day,
                         absl::StrReplaceAll(note, {{"\"", "\"\""}}), count, end, luck.one_in(5) ? end : "");
    }
    const auto read = [&](std::string_view format, std::string_view bytes) {
      return parsed_events{parse_of(fmt::format("{{format: {}, user: u, action: {{value: a}}, time: t}}", format)),
                           std::make_unique<trickle>(bytes, luck)}
          .lines;
    };
    const std::vector<std::string> expected = read("msgpack", msgpack);
    REQUIRE(expected.at(0).starts_with('{'));
    REQUIRE(read("jsonl", json) == expected);
    REQUIRE(read("csv", csv) == expected);
  }
}

TEST_CASE("a line of any length may have any ending") {
  for (const std::string_view ending : {"\n", "\r", "\r\n"}) {
    std::string text;
    for (std::size_t length = 0; length < 1100; ++length)
      text.append(length, 'x').append(ending);
    const auto bytes = bytes_in(text);
    line_reader lines{*bytes};
    std::size_t count = 0;
    while (const auto line = lines.next())
      REQUIRE(line->text == std::string(count++, 'x'));
    CHECK(count == 1100);
  }
}

TEST_CASE("a damaged JSON line costs that line alone") {
  const parse_definition parse = parse_of("{format: jsonl, user: u, action: a, time: now}");
  const std::string line = R"({"u": 7, "a": "view", "deep": {"list": [1, {"x": null}], "text": "\u00e9"}})";
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    CAPTURE(seed);
    dice luck{seed};
    std::string damaged = line;
    for (std::int64_t count = luck.between(1, 4); count > 0; --count)
      damaged[static_cast<std::size_t>(luck.between(1, std::ssize(line) - 1))] =
          static_cast<char>(luck.between(14, 255));
    const auto events = parsed_events{parse, bytes_in(fmt::format("{0}\n{1}\n{0}\n", line, damaged))}.lines;
    REQUIRE(events.size() == 3);
    REQUIRE(events[2] == events[0]);
  }
}

TEST_CASE("rows are counted alike in memory and once they have spilled to disk") {
  occurrences seen{1000};
  constexpr std::uint64_t distinct = 20'000;
  std::uint64_t wrong = 0;
  for (std::uint64_t row = 0; row < 3 * distinct + 1000; ++row)
    wrong += seen.count(row % distinct * 0x9e3779b97f4a7c15U) == row / distinct ? 0U : 1U;
  CHECK(wrong == 0);
}

} // namespace
} // namespace troupe::testing
