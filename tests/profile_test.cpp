#include "tests/profile_fixture.hpp"

#include <numeric>

namespace troupe::testing {
namespace {

TEST_CASE("counts lapse when a user goes quiet") {
  for (const int events : {3, 300}) {
    lone_profile user{"features: {days: {fn: count, days: 2}, hour: {fn: count, window: 1h}, last: {fn: last, of: "
                      "action, window: 1h}}"};
    for (int index = 0; index < events; ++index)
      user.add(std::to_string(index), user.host.time.wall);
    user.host.advance(1h - 1ms);
    CHECK(user.features() == fmt::format(R"({{"days":{0},"hour":{0},"last":"view"}})", events));
    user.host.advance(1ms);
    CHECK(user.features() == fmt::format(R"({{"days":{},"hour":0,"last":null}})", events));
    user.host.advance(47h);
    CHECK(user.features() == R"({"days":0,"hour":0,"last":null})");
  }
}

TEST_CASE("sorted, reversed and shuffled logs give the same answers, to the last bit") {
  std::vector<int> order(3000);
  std::iota(order.begin(), order.end(), 0);
  std::set<std::string> answers;
  for (std::uint64_t round = 0; round < 4; ++round) {
    lone_profile user{"features: {sum: {fn: sum, of: x}, first: {fn: first, of: x}, last: {fn: last, of: x}}"};
    for (const int index : order)
      user.add_packed(pack_map("id", index, "user", "u", "action", "a", "time", user.host.time.wall - 1s * (index / 7),
                               "attrs", raw{pack_map("x", std::pow(-1.7, index % 80) / 3)}));
    answers.insert(user.features());
    round == 0 ? std::reverse(order.begin(), order.end()) : dice{round}.shuffle(order);
  }
  CHECK(answers.size() == 1);
}

TEST_CASE("a sum is exact where floats would drift or integers overflow") {
  lone_profile user{"features: {big: {fn: sum, of: big}, small: {fn: sum, of: small}}"};
  user.add("a", user.host.time.wall, "{small: 1.0e+20, big: 9007199254740993}");
  user.add("b", user.host.time.wall, "{small: 0.5, big: 9223372036854775807}");
  user.add("c", user.host.time.wall, "{small: -1.0e+20, big: -9223372036854775807}");
  CHECK(user.features() == R"({"big":9007199254740993,"small":0.5})");
}

TEST_CASE("a large term that has left a fading sum leaves no trace in it") {
  lone_profile user{"features: {sum: {fn: sum, of: amount, window: 1h, half_life: 10m}}"};
  user.add("large", user.host.time.wall - 59min, "{amount: 1000000000000}");
  for (int index = 0; index < 100; ++index)
    user.add(std::to_string(index), user.host.time.wall - 777ms * index, "{amount: 0}");
  CHECK(user.features() != R"({"sum":0})");
  user.host.advance(2min);
  CHECK(user.features() == R"({"sum":0})");
}

TEST_CASE("one event from a fast clock hides none of the others") {
  lone_profile user{"features: {n: {fn: count, window: 1d}}"};
  user.add("fast", user.host.time.wall + 20h);
  for (int index = 0; index < 100; ++index)
    user.add(std::to_string(index), user.host.time.wall);
  CHECK(user.features() == R"({"n":100})");
  user.host.advance(20h);
  CHECK(user.features() == R"({"n":101})");
}

TEST_CASE("features that differ only in span or field keep apart, after expiry too") {
  lone_profile user{R"(events: {keep: 1h}
features: {a1: {fn: sum, of: a, days: 1}, a2: {fn: sum, of: a, days: 2}, a_all: {fn: sum, of: a}, b2: {fn: sum, of: b, days: 2}})"};
  for (const std::string_view attrs : {"{a: 1, b: 10}", "{a: 2, b: 20}", "{a: 4, b: 40}"}) {
    user.host.advance(22h);
    user.add(attrs, user.host.time.wall, attrs);
    user.host.advance(2h - 1ms);
    user.host.guest().attend(user.host);
    user.host.commit_stores();
  }
  CHECK(user.features() == R"({"a1":4,"a2":6,"a_all":7,"b2":60})");
  CHECK(shown(user.ask(profile_verb::events, pack_map())) == R"({"events":[],"cursor":null})");

  user.host.redefine("events: {keep: 1h}\nfeatures: {later: {fn: max, of: a, days: 2}}");
  CHECK(shown(user.ask(profile_verb::get, pack_map())) ==
        R"({"known":true,"features":{"later":null},"partial":["later"]})");
}

TEST_CASE("a calendar day runs from local midnight to local midnight, even when it has 25 hours") {
  for (const auto& [zone, hours] : {std::pair{"Asia/Shanghai", 24}, {"America/Los_Angeles", 25}}) {
    lone_profile user{fmt::format("cluster: {{timezone: {}}}\nfeatures: {{n: {{fn: count, days: 1}}}}", zone)};
    const moment midnight = user.host.defs().zone.parse("2025-11-02 00:00");
    for (int hour = -2; hour < 30; ++hour)
      user.add(std::to_string(hour), midnight + 1h * hour);
    CHECK(user.features(midnight - 1ms) == R"({"n":2})");
    CHECK(user.features(midnight) == R"({"n":1})");
    CHECK(user.features(midnight + 1h * hours - 1ms) == fmt::format(R"({{"n":{}}})", hours));
    CHECK(user.features(midnight + 1h * hours) == R"({"n":1})");
  }
}

TEST_CASE("a number is the same in every width, and as a float") {
  using namespace std::string_view_literals;
  lone_profile user{R"(features:
  equal: {fn: count, where: {v: 3}}
  kinds: {fn: distinct, of: v}
  other: {fn: count, where: {v: {ne: 3.0}}}
  within: {fn: count, where: {v: {gt: 2.5, lte: 3}}})"};
  int id = 0;
  for (const std::string_view three :
       {"\3"sv, "\xcc\3"sv, "\xcd\0\3"sv, "\xce\0\0\0\3"sv, "\xcf\0\0\0\0\0\0\0\3"sv, "\xd0\3"sv, "\xd1\0\3"sv,
        "\xd2\0\0\0\3"sv, "\xd3\0\0\0\0\0\0\0\3"sv, "\xca\x40\x40\0\0"sv, "\xcb\x40\x08\0\0\0\0\0\0"sv, "\xa1\x33"sv})
    user.add_packed(pack_map("id", ++id, "user", "u", "action", "a", "attrs", raw{pack_map("v", raw{three})}));
  CHECK(user.features() == R"({"equal":11,"kinds":2,"other":1,"within":11})");
}

TEST_CASE("pages of events are newest first, and miss nothing at one instant") {
  lone_profile user{""};
  for (int index = 0; index < 1000; ++index)
    user.add(fmt::format("{:04}", index), user.host.time.wall + 1ms * (index / 300),
             fmt::format("{{odd: {}}}", index % 2));
  int expected = 899;
  for (std::string cursor = pack(std::nullopt); expected > 300;) {
    const answer page =
        user.ask(profile_verb::events, pack_map("limit", 30, "cursor", raw{cursor}, "where", raw{pack_map("odd", 1)},
                                                "from", user.host.time.wall + 1ms, "to", user.host.time.wall + 2ms));
    REQUIRE(value{*page}["events"].size() == 30);
    for (const value each : value{*page}["events"].items())
      REQUIRE(each["id"].text() == fmt::format("{:04}", std::exchange(expected, expected - 2)));
    cursor = value{*page}["cursor"].packed();
    CHECK(value{cursor}.is_nil() == (expected < 300));
  }
}

TEST_CASE("a user with many events pays for what changed, not for all of them") {
  lone_profile user{"features: {n: {fn: count, window: 1d}, kinds: {fn: distinct, of: time}}"};
  const auto add = [&](int index) {
    user.add_packed(pack_map("id", index, "user", "u", "action", "a", "time", user.host.time.wall - 1s * index));
  };
  for (int index = 1; index <= 100'000; ++index)
    add(index);
  user.host.take_snapshot();
  const std::size_t whole = std::exchange(user.host.bytes_saved, 0);
  CHECK(user.features() == R"({"kinds":100000,"n":86399})");
  user.host.bytes_loaded = 0;
  user.host.advance(9s);
  add(0);
  CHECK(user.features() == R"({"kinds":100001,"n":86391})");
  user.host.take_snapshot();
  CHECK(user.host.bytes_loaded < whole / 25);
  CHECK(user.host.bytes_saved < whole / 25);
}

TEST_CASE("the first read of a user who has grown large goes through none of their old events") {
  lone_profile user{"features: {n: {fn: count, window: 1h}, all: {fn: count}, last: {fn: last, of: time, ago: 1m}}"};
  user.host.restart();
  for (int index = 0; index < 50'000; ++index) {
    user.host.advance(1s);
    user.add(std::to_string(index), user.host.time.wall);
  }
  user.host.take_snapshot();
  user.host.bytes_loaded = 0;
  CHECK(user.features() ==
        fmt::format(R"({{"all":50000,"last":{},"n":3600}})", (user.host.time.wall - 1min).time_since_epoch().count()));
  CHECK(user.host.bytes_loaded < user.host.bytes_saved / 10);
}

TEST_CASE("what a distinct count keeps of expired events is not written again with each snapshot") {
  lone_profile user{"events: {keep: 1h}\nfeatures: {kinds: {fn: distinct, of: time}}"};
  for (int index = 0; index < 20'000; ++index)
    user.add(std::to_string(index), user.host.time.wall - 1ms * index);
  user.host.advance(2h);
  user.host.restart();
  user.host.commit_stores();
  user.host.take_snapshot();
  const std::size_t whole = std::exchange(user.host.bytes_saved, 0);
  user.add("new", user.host.time.wall);
  user.host.take_snapshot();
  CHECK(user.host.bytes_saved < whole / 20);
  CHECK(user.features() == R"({"kinds":20001})");
}

TEST_CASE("expired events leave nothing behind in the store") {
  lone_profile user{"events: {keep: 1h}"};
  for (int index = 0; index < 5000; ++index)
    user.add(std::to_string(index), user.host.time.wall - 1ms * index);
  user.host.take_snapshot();
  CHECK_FALSE(user.host.parts.empty());
  user.host.advance(2h);
  user.host.restart();
  user.host.commit_stores();
  user.host.take_snapshot();
  CHECK(user.host.parts.empty());
  CHECK(shown(user.ask(profile_verb::get, pack_map())) == R"({"known":false,"features":{}})");
}

} // namespace
} // namespace troupe::testing
