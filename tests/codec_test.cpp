#include "schemas/framer.hpp"
#include "schemas/journal_record.hpp"
#include "schemas/row_codec.hpp"
#include "schemas/seal.hpp"
#include "schemas/text.hpp"
#include "tests/check.hpp"

#include <msgpack.hpp>

namespace troupe::testing {
namespace {

void put_random(packer& out, dice& random, int depth) {
  const auto count = static_cast<std::size_t>(random.pick<int>({0, 1, 3, 15, 16, 20}));
  switch (random.between(0, depth > 2 ? 5 : 7)) {
  case 0: out.put(std::nullopt); break;
  case 1: out.put(random.one_in(2)); break;
  case 2: out.put(random.between(-9, 9) * (std::int64_t{1} << random.between(0, 58))); break;
  case 3: out.put(static_cast<double>(random.between(-999, 999)) / 7); break;
  case 4: out.put(std::string(random.pick<std::size_t>({0, 31, 32, 255, 256, 70'000}), 'x')); break;
  case 5: out.extension(3, std::string(count, 'e')); break;
  case 6:
    out.list(count);
    for (std::size_t item = 0; item < count; ++item)
      put_random(out, random, depth + 1);
    break;
  default:
    out.map(count);
    for (std::size_t item = 0; item < count; ++item)
      put_random(out.put(item), random, depth + 1);
  }
}

TEST_CASE("the framer finds the end that msgpack-c finds, however the bytes are cut") {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    dice random{seed};
    packer out;
    put_random(out, random, 0);
    out.put("what follows");
    std::size_t expected = 0;
    msgpack::unpack(out.bytes().data(), out.size(), expected);
    framer frames{gib};
    std::size_t found = 0;
    for (std::size_t have = 0; found == 0 && have < out.size();) {
      have = std::min(out.size(), have + static_cast<std::size_t>(random.pick<int>({1, 2, 5000})));
      found = *frames.measure(out.bytes().substr(0, have));
    }
    CHECK(found == expected);
    CHECK(value{out.bytes()}.packed().size() == expected);
  }
}

TEST_CASE("the framer refuses a broken limit from the heads alone") {
  CHECK_FALSE(framer{}.measure("\xdd\xff\xff\xff\xff"));
  CHECK_FALSE(framer{}.measure("\xdb\x7f\xff\xff\xff"));
  CHECK_FALSE(framer{}.measure("\xc1"));
  CHECK_FALSE(framer{}.measure(std::string(33, '\x91')));
  CHECK(*framer{}.measure(std::string(32, '\x91') + '\x01') == 33);
}

using whole_row = std::tuple<std::int64_t, std::string, std::string>;

std::string encoded(const std::vector<whole_row>& rows) {
  row_encoder out;
  for (const auto& [rank, name, body] : rows)
    out.add({{rank, name}, body});
  return out.take();
}

std::vector<whole_row> decoded(std::string_view page) {
  std::vector<whole_row> rows;
  decode_rows(page, [&](const row& next) {
    rows.emplace_back(next.key.rank, next.key.name, next.body);
    return true;
  });
  return rows;
}

TEST_CASE("encoded rows come back byte for byte, whatever they hold") {
  dice random{11};
  const auto text = [&] {
    return random.pick<std::string>({"", "e", "0", "00", std::string(14, '9'), std::string(28, 'x')}) +
           random.pick<std::string>({"", "0", "7", "007", "10", "999", "18446744073709551616", "a"});
  };
  const auto body = [&] {
    packer out;
    for (auto left = random.pick<std::int64_t>({0, 1, 3, 3, 3, 20}); left > 0; --left)
      switch (random.between(0, 9)) {
      case 0: put_random(out, random, 2); break;
      case 1:
        out.put(raw{random.pick<std::string>({"\xc1", "\xcc\1", "\xcd\1", "\xd0\5", "\xdb\xff", "\xd9\0011"})});
        break;
      case 2:
      case 3: out.put(random.pick<std::uint64_t>({0, 127, 128, 65'535, 65'536, 0xffff'ffff, ~std::uint64_t{0}})); break;
      case 4:
      case 5: out.put(text()); break;
      default: out.put("same");
      }
    return out.take().substr(0, random.one_in(5) ? static_cast<std::size_t>(random.between(0, 12)) : 300);
  };
  for (int round = 0; round < 2000; ++round) {
    std::vector<whole_row> rows;
    for (std::int64_t left = random.between(0, 12); left > 0; --left) {
      std::string next = rows.empty() || !random.one_in(3) ? body() : std::get<2>(rows.back()) + text();
      rows.emplace_back(random.pick<std::int64_t>({0, -1, 1'700'000'000'000, std::numeric_limits<std::int64_t>::min(),
                                                   std::numeric_limits<std::int64_t>::max()}),
                        text(), std::move(next));
    }
    CAPTURE(round);
    REQUIRE(decoded(encoded(rows)) == rows);
  }
}

TEST_CASE("a row that is like the one before takes a few bytes") {
  const std::vector<whole_row> rows{{1000, "e98", pack("view", "s9", 300)},
                                    {1003, "e101", pack("view", "s10", 299)},
                                    {1003, "ex", pack("view", "s10", 299)}};
  CHECK(encoded(rows) == std::string_view{"\xc1\xd0\x0f\2\3e98\xc7\5\xa4view\xa2s9\xcd\1\x2c"
                                          "\6\x18\x8a\1\x45"
                                          "\0\7\1x",
                                          30});
  CHECK(decoded(encoded(rows)) == rows);
}

TEST_CASE("JSON keeps 64-bit integers and control characters") {
  const std::string json =
      R"({"a":[18446744073709551615,-9223372036854775808,0.1,null,true,[],{}],"b":"\u0001\"é\\a\n\u007fz"})";
  const std::string packed = from_json(json);
  CHECK(to_json(value{packed}) == json);
}

TEST_CASE("text is a number only if nothing would be lost") {
  CHECK(plain_number("12572.0") == 12572);
  CHECK(plain_number("-3.5") == -3.5);
  CHECK(plain_number("9007199254740993") == 9007199254740993.0L);
  for (const char* text : {"007", "12345678901234567890", "12E3", "1.", "0x10", "nan", "1 2", ""})
    CHECK_MESSAGE(!plain_number(text), text);
}

TEST_CASE("a time reads the same in every spelling") {
  const calendar shanghai = calendar::named("Asia/Shanghai").value_or(calendar{});
  for (const char* text :
       {"2026-12-30T01:15:00Z", "2026-12-30 09:15", "2026-12-30T09:15:00.000+08:00", "2026/12/30 09:15:00",
        "1798593300", "1798593300000", "1798593300000000", "1798593300000000000"})
    CHECK_MESSAGE(shanghai.parse(text).time_since_epoch() == 1798593300000ms, text);
  CHECK_CONTAINS(refusal_from([&] { shanghai.parse("01/02/2026"); }), "which is the day");
  CHECK_CONTAINS(refusal_from([&] { shanghai.parse("2026-02-30"); }), "not a time");
  CHECK_CONTAINS(refusal_from([&] { shanghai.parse("15"); }), "between 1990 and 2100");
}

TEST_CASE("a sealed record is refused if any bit or its key has changed") {
  std::string sealed(seal_bytes + 5, '\0');
  seal(sealed.data(), "key", "hello");
  CHECK(unseal("key", sealed) == "hello");
  CHECK_THROWS_AS(unseal("other", sealed), damage);
  for (char& byte : sealed) {
    byte ^= 4;
    CHECK_THROWS_AS(unseal("key", sealed), damage);
    byte ^= 4;
  }
}

TEST_CASE("a journal record numbers each shard's items in their order, and reads back the same") {
  write_batch batch;
  for (int index = 0; index < 3000; ++index)
    batch.add(kind_id{1}, fmt::format("u{}", index % 700), std::to_string(index));
  std::vector<std::uint32_t> origins;
  journal_record made{batch, [](shard_id shard) { return run_head{shard, epoch{1}, {}, {}, epoch{1}}; }, origins};
  journal_record read{std::string{made.bytes()}};
  REQUIRE(read.items().size() == 3000);
  std::map<shard_id, std::pair<position, int>> last;
  for (std::size_t at = 0; at < origins.size(); ++at) {
    const journal_item& item = read.items()[at];
    auto& [place, index] = last.try_emplace(shard_of(item.key()), position{}, -1).first->second;
    REQUIRE(item.content() == std::to_string(origins[at]));
    REQUIRE(item.place == made.items()[at].place);
    REQUIRE(item.place.at == (place = place + 1));
    REQUIRE(std::exchange(index, static_cast<int>(origins[at])) < static_cast<int>(origins[at]));
  }
}

} // namespace
} // namespace troupe::testing
