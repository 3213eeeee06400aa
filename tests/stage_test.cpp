#include "tests/profile_fixture.hpp"
#include "tests/support/stream_reading.hpp"

namespace troupe::testing {
namespace {

constexpr std::string_view life_cycle = R"(
features:
  age: {fn: days_since_first}
  idle: {fn: days_since_last}
  stage:
    stages: {lost: {idle: {gte: 30}}, dormant: {idle: {gte: 7}}, new: {age: {lt: 3}}, mature: {}}
    emit: changes)";

TEST_CASE("a stage changes with time alone, and each change is told once, through restarts") {
  lone_profile user{life_cycle};
  const auto settle = [&] {
    user.host.restart();
    user.host.commit_stores();
    CHECK_FALSE(user.host.guest().is_overdue(user.host));
    for (const std::string& receipt : std::exchange(user.host.receipts, {}))
      user.host.commit(receipt);
    std::vector<std::string> told;
    for (const auto& [to, piece] : std::exchange(user.host.emitted, {}))
      told.push_back(part_of(value{piece}, "4.from") + ">" + part_of(value{piece}, "4.to"));
    user.host.take_snapshot();
    return joined(told);
  };
  CHECK(user.features() == R"({"age":null,"idle":null,"stage":null})");
  user.add("1", user.host.time.wall);
  CHECK(settle() == "null>new");
  for (const auto& [days, told] :
       {std::pair{2, ""}, {1, "new>mature"}, {4, "mature>dormant"}, {22, ""}, {1, "dormant>lost"}}) {
    user.host.advance(24h * days);
    CHECK(user.host.guest().is_overdue(user.host) == (*told != '\0'));
    CHECK(settle() == told);
  }
  user.add("2", user.host.time.wall);
  CHECK(user.host.storing.size() == 1);
  CHECK(settle() == "lost>mature");
  CHECK_CONTAINS(user.features(user.host.time.wall - 24h * 100), R"("stage":null)");
}

TEST_CASE("a deleted user who comes back and is emptied again leaves their stage once") {
  lone_profile user{
      "events: {keep: 2h}\nfeatures: {n: {fn: count, window: 1h}, stage: {stages: {here: {}}, emit: changes}}"};
  user.add("ahead", user.host.time.wall + 20h);
  user.host.commit(pack(profile_item::erasure, user.host.time.wall, 1));
  user.host.advance(1s);
  CHECK(user.add("ahead", user.host.time.wall + 20h - 1s) == verdict::erased);
  CHECK(user.add_packed(pack_map("id", "new", "user", "u", "action", "view")) == verdict::applied);
  for (const duration pause : {0h, 5h}) {
    user.host.advance(pause);
    user.host.restart();
    user.host.commit_stores();
  }
  CHECK(part_of(value{user.host.emitted.back().second}, "4.from") == "here");
  CHECK_FALSE(user.host.guest().is_overdue(user.host));
}

TEST_CASE("counts, the stage and segments lapse for a user who has gone quiet and sleeps") {
  test_node node{R"(
cluster: {sleep_after: 100ms}
features:
  n: {fn: count, window: 4s}
  stage: {stages: {here: {n: {gt: 0}}, gone: {}}, emit: changes, every: 1s}
rules: {hello: {action: view, when: {stage: here}, once: ever, emit: greetings}})"};
  node.ask("event.put", "{events: [{user: u, action: view}]}");
  CHECK(joined(drain(node.address(), "changes", 2, "to")) == "here gone");
  CHECK(joined(drain(node.address(), "greetings", 1, "user")) == "u");
  CHECK(node.get("profile.get", "{user: u}", "features") == R"({"n":0,"stage":"gone"})");
  CHECK(node.get("profile.segment", "{when: {stage: here}}", "count") == "0");
  CHECK(node.get("profile.segment", "{when: {stage: gone}}", "users") == R"(["u"])");
}

TEST_CASE("a feature that is made from others is refused when it is defined, if it could not work") {
  for (const auto& [features, reason] : {std::pair{"a: {compute: vews + 1}", R"(unknown feature "vews")"},
                                         {"a: {compute: b}, b: {compute: a + views}", "made from itself"},
                                         {"a: {compute: t + 1}, t: {fn: top, of: target}", "not a number"},
                                         {"s: {stages: {x: {}, y: {views: 1}}}", "could never be reached"},
                                         {"s: {stages: {x: {views: many}}}", "is a number"},
                                         {"s: {stages: {x: {}}}, t: {stages: {y: {s: z}}}", "unknown stage"},
                                         {"a: {fn: count, q: 0.5}", "only for quantile"},
                                         {"a: {fn: distinct, of: target, half_life: 1d}", "only for count"},
                                         {"a: {fn: count, days: 7, ago: 1h}", "whole days"},
                                         {"a: {fn: streak, of: target}", "is not for streak"}})
    CHECK_CONTAINS(refusal_from([given = features] {
                     definitions_of(fmt::format("features: {{views: {{fn: count}}, {}}}", given));
                   }),
                   reason);
}

TEST_CASE("a feature that gives times or targets is tested as those are, and groups can be days or hours") {
  lone_profile user{R"(cluster: {timezone: Asia/Shanghai}
features:
  days: {fn: count, by: day}
  hours: {fn: count, by: hour}
  seen: {fn: last, of: time}
  shops: {fn: recent, of: target}
  is: {stages: {yes: {seen: {gte: 2026-06-15}, shops: 318}, no: {}}})"};
  user.add_packed(pack_map("id", 1, "user", "u", "action", "view", "target", "318", "time", user.host.time.wall - 1h));
  CHECK_CONTAINS(user.features(), R"({"days":{"2026-06-15":1},"hours":{"07":1},"is":"yes",)");
}

TEST_CASE("intent follows what a user is doing now, and their habit once they have been away") {
  lone_profile user{""};
  for (int index = 0; index < 20; ++index)
    user.add(std::to_string(index), user.host.time.wall - 24h * (index + 1), "{kind: tea}");
  for (int index = 0; index < 3; ++index)
    user.add(fmt::format("now{}", index), user.host.time.wall, "{kind: [noodles, noodles]}");
  const auto guess = [&](std::string_view path) {
    return part_of(value{(*user.ask(profile_verb::intent, pack_map("of", "kind"))).c_str()}, path);
  };
  // (3 + 3 × 3/23) / (3 + 3)
  CHECK(guess("guesses.0.score") == "0.5652");
  CHECK(guess("guesses.0.evidence.0.id") == "now2");
  user.host.advance(1h);
  CHECK(guess("guesses.0.value") == "tea");
}

} // namespace
} // namespace troupe::testing
