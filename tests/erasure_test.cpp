#include "tests/profile_fixture.hpp"
#include "tests/support/many_events.hpp"
#include "tests/support/stream_reading.hpp"
#include "tests/support/test_cluster.hpp"

namespace troupe::testing {
namespace {

constexpr std::string_view shop = R"(
features: {n: {fn: count, days: 7}}
pipelines:
  p:
    parse: {format: csv, user: who, action: what, target: shop, time: at}
    send: [profiles, {stream: copies}]
  only_stream: {send: {stream: copies}}
rules: {first: {action: buy, once: ever, emit: rewards}})";

TEST_CASE("a deleted user is gone from profiles, searches, streams and the store, and no replay brings them back") {
  test_node node{shop};
  const moment earlier = read_clocks().wall - 1min;
  const std::string time = calendar{}.format(earlier);
  std::string rows = fmt::format("who,what,shop,at\nforget-me,buy,s,never\nother,buy,s,{}\n", time);
  for (int index = 0; index < 1500; ++index)
    rows += fmt::format("forget-me,buy,s,{}\n", time);
  write_file(node.path("log.csv"), rows);
  const auto import = [&] { return node.run({"import", "--pipeline", "p", "--rewards", node.path("log.csv")}).output; };
  const auto put_row = [&] {
    return node.get("batch.put",
                    fmt::format("{{feature: n, rows: [{{user: forget-me, day: {}, value: 9}}]}}", time.substr(0, 10)),
                    "erased");
  };
  import();
  put_row();
  CHECK(drain(node.address(), "rewards", 2, "user").size() == 2);
  node.restart(SIGTERM);
  CHECK(node.get("profile.delete", "{user: forget-me}", "deleted") == "1");
  CHECK(node.get("profile.delete", "{user: [forget-me, nobody]}", "unknown") == "2");

  for (const int signal : {SIGKILL, SIGTERM, SIGKILL}) {
    CHECK(import() == "{\"accepted\":0,\"duplicates\":1,\"rejected\":1}\n");
    CHECK(put_row() == "1");
    node.ask("event.put",
             fmt::format("{{pipeline: only_stream, events: [{{user: forget-me, action: buy, time: '{}'}}]}}", time));
    CHECK(node.ask("profile.get", "{user: forget-me}") == R"({"known":false,"features":{"n":0}})");
    CHECK(node.get("event.search", "{target: s}", "count") == "1");
    CHECK(node.get("profile.segment", "{}", "users") == R"(["other"])");
    for (const char* stream : {"copies", "rewards", "p.dead"})
      CHECK_FALSE(
          contains(node.ask("stream.tail", fmt::format("{{stream: {}, after: 0, limit: 5000}}", stream)), "forget-me"));
    node.restart(signal);
  }
  CHECK(joined(drain(node.address(), "copies", 4, "user")) == "other other other other");
  CHECK(node.get("stream.list", "{stream: copies}", "streams.0.groups.0.lag") == "0");
  wait_until("the bytes to go", [&] {
    node.stop(SIGTERM);
    const int left = count_in_snapshots(node.path("data"), "forget-me");
    node.start();
    return left == 0;
  });

  // They may come back with new events, but not for a second reward.
  node.ask("event.put", "{events: [{user: forget-me, action: buy}]}");
  node.ask("event.put", "{events: [{user: third, action: buy}]}");
  node.restart(SIGTERM);
  CHECK(import() == "{\"accepted\":0,\"duplicates\":1,\"rejected\":1}\n");
  CHECK(node.get("profile.get", "{user: forget-me}", "features.n") == "1");
  CHECK(joined(drain(node.address(), "rewards", 1, "user")) == "third");
}

TEST_CASE("a node that was away during a deletion loses the user too, and does not bring them back") {
  test_cluster cluster{3};
  const std::string user = cluster.user_of("c");
  collector events;
  for (int index = 0; index < 1000; ++index)
    events.add().put_map("id", index, "user", user, "action", "view", "target", "a-private-shop", "time",
                         read_clocks().wall - 1min);
  const std::string request = pack_map("events", raw{events.as_list()});
  cluster.connect("a").call("event.put", request);
  cluster.stop("c", SIGTERM);
  CHECK(count_in_snapshots(cluster.data("c"), "a-private-shop") > 1);
  CHECK(cluster.get("a", "profile.delete", fmt::format("{{user: {}}}", user), "deleted") == "1");
  // The others forget their journals, so that it must catch up from their snapshots.
  for (const char* name : {"a", "b"})
    cluster.stop(name, SIGTERM);
  for (const char* name : {"a", "b", "c"})
    cluster.start(name);
  cluster.wait_ready();
  REQUIRE(cluster.get("a", "cluster.locate", fmt::format("{{user: {}}}", user), "owner") == "c");
  CHECK(part_of(value{cluster.connect("c").call("event.put", request).c_str()}, "filtered") == "1000");
  CHECK(cluster.get("c", "profile.get", fmt::format("{{user: {}}}", user), "known") == "false");
  for (const char* name : {"c", "a", "b"}) {
    cluster.stop(name, SIGTERM);
    CHECK(count_in_snapshots(cluster.data(name), "a-private-shop") == 0);
  }
}

TEST_CASE("events that are kept for ever are not gone through again each time their user wakes") {
  lone_profile user{"events: {keep: {click: 1d}}"};
  for (int index = 0; index < 50'000; ++index)
    user.add_packed(
        pack_map("id", index, "user", "u", "action", "buy", "time", user.host.time.wall - 48h - 1s * index));
  user.host.restart();
  user.host.commit_stores();
  user.host.take_snapshot();
  user.host.bytes_loaded = 0;
  user.host.restart();
  CHECK(user.host.bytes_loaded < user.host.bytes_saved / 20);
}

TEST_CASE("each action is kept for its own time, and an answer says when it spans what has gone") {
  lone_profile user{"events: {keep: {view: 2d, '*': 10d, buy: forever}}\nfeatures: {daily: {fn: count, days: 30}}"};
  const moment start = user.host.time.wall;
  for (const char* action : {"view", "buy", "like"})
    user.add_packed(pack_map("id", action, "user", "u", "action", action, "time", start));
  const auto count = [&](std::string_view action) {
    return shown(user.ask(profile_verb::query, pack_map("fn", "count", "action", action, "at", user.host.time.wall)));
  };
  for (const auto& [days, kept] : {std::pair{1, 3U}, {2, 2U}, {8, 1U}}) {
    user.host.advance(24h * days);
    for (int expired = 0; expired < 2; ++expired) {
      CHECK(value{(*user.ask(profile_verb::events, pack_map())).c_str()}["events"].size() == kept);
      CHECK(count("view") == (kept == 3 ? "[1,true]" : "[0,false]"));
      CHECK(count("buy") == "[1,true]");
      CHECK(user.features() == R"({"daily":3})");
      user.host.restart();
      user.host.commit_stores();
      user.host.take_snapshot();
    }
  }
  CHECK(user.add_packed(pack_map("id", "view", "user", "u", "action", "view", "time", start)) == verdict::expired);
  CHECK(user.add_packed(pack_map("id", "late", "user", "u", "action", "buy", "time", start - 1h)) == verdict::applied);
}

} // namespace
} // namespace troupe::testing
