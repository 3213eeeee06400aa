#include "runtime/shard/term_index.hpp"
#include "tests/profile_fixture.hpp"
#include "tests/support/many_events.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/support/web_sink.hpp"

#include <set>

namespace troupe::testing {
namespace {

TEST_CASE("questions about many users wake none of them, and see the latest writes") {
  test_node node{"features: {n: {fn: count}}"};
  put_views(node.connect(), 300, 3);
  node.restart(SIGTERM);
  CHECK(node.get("event.search", "{target: s1}", "users") == "300");
  CHECK(node.get("profile.segment", "{when: {n: 3}}", "count") == "300");
  CHECK(node.get("event.funnel", "{steps: [view, view]}", "steps.1.users") == "300");
  CHECK(node.get("event.paths", "{of: target}", "paths.2.path") == R"(["s2"])");
  CHECK(node.get("profile.query", "{fn: count, users: [u1,u2,u3,u4,u5,u6,u7,u8,u9,a,b,c,d,e,f,g,h,u1]}", "values.u9") ==
        "3");
  CHECK(node.get("actor.list", "{kind: profile}", "total") == "0");
  put_views(node.connect(), 10, 1, 7);
  for (const int signal : {SIGKILL, SIGTERM, SIGKILL}) {
    CHECK(node.get("event.search", "{where: {target: [s7, s0]}}", "count") == "310");
    CHECK(node.get("profile.segment", "{when: {n: 4}}", "count") == "10");
    node.restart(signal);
  }
}

TEST_CASE("a sample is the same users each time, and says that it is one") {
  test_node node{"features: {n: {fn: count}}"};
  put_views(node.connect(), 2000, 1);
  const std::string count = node.get("profile.segment", "{sample: 0.25}", "count");
  CHECK(std::abs(std::stoi(count) - 500) < 70);
  CHECK(node.get("event.funnel", "{steps: [view], sample: 0.25}", "steps.0.users") == count);
  CHECK(node.get("event.paths", "{sample: 0.25}", "sample") == "0.25");
}

TEST_CASE("a question that runs out of time, or spans expired events, is not passed off as whole") {
  test_node node{"events: {keep: {view: 2d}}"};
  put_views(node.connect(), 2000, 100);
  CHECK_CONTAINS(node.refusal_of("event.search", "{by: [user, target], where: {price: {lt: 20}}, timeout: 1ms}"),
                 "timeout");
  CHECK_CONTAINS(node.refusal_of("event.search", "{by: [user, target]}"), "more than 100000 groups");
  CHECK(node.get("event.search", "{action: view, target: s1}", "partial") == "true");
  CHECK(node.get("event.search", "{action: buy, target: s1}", "partial") == "null");
}

TEST_CASE("a survey waits out a failover, finds what was copied to a new node, and fails without a majority") {
  test_cluster cluster{3};
  put_views(cluster.connect("a"), 500, 4);
  cluster.start(cluster.describe_node());
  cluster.wait_ready();
  cluster.stop("b", SIGKILL);
  const instant end = read_steady_clock() + 3s;
  // Long enough for the new node to have indexed what it was sent.
  while (read_steady_clock() < end) {
    const std::string count = cluster.get("a", "event.search", "{target: s2}", "count");
    REQUIRE((count == "500" || count == "unavailable"));
  }
  wait_until("an answer", [&] { return cluster.get("d", "profile.segment", "{when: {n: 4}}", "count") == "500"; });
  CHECK(cluster.get("d", "event.search", "{target: s2}", "count") == "500");
  cluster.stop("c", SIGKILL);
  CHECK(cluster.get("a", "event.search", "{target: s2}", "count") == "unavailable");
}

TEST_CASE("a masked attr stays masked in searches, segments, funnels, intent and plug-ins") {
  test_node node{R"(
features:
  phones: {fn: distinct, of: phone}
  twice: {compute: 2 * phones}
  by_phone: {fn: count, by: phone}
queries:
  spy: {events: {limit: 1}, features: twice, lua: "phone = user.events[1].attrs.phone or phone; return {phone or 'none', user.features.twice or 'none'}"}
services:
  - {name: all, token: all-0123456789abcdef, allow: "*"}
  - {name: few, token: few-0123456789abcdef, allow: "*", mask: phone})"};
  node.ask("auth", "{token: all-0123456789abcdef}");
  node.ask("event.put", "{events: [{user: u, action: view, attrs: {phone: '555'}}]}");
  // On every thread.
  for (int call = 0; call < 20; ++call)
    CHECK(node.get("profile.query", "{users: [u], query: spy}", "values.u") == R"(["555",2])");
  node.ask("auth", "{token: few-0123456789abcdef}");
  CHECK(node.get("profile.query", "{users: [u], query: spy}", "values.u") == R"(["none","none"])");
  CHECK(node.get("event.search", "{}", "events.0.attrs") == "{}");
  CHECK(node.get("profile.segment", "{features: '*'}", "profiles.0.features") ==
        R"({"by_phone":null,"phones":null,"twice":null})");
  for (const auto& [method, fields] : {std::pair{"event.search", "{by: phone}"},
                                       {"event.search", "{where: {phone: '555'}}"},
                                       {"profile.segment", "{when: {twice: 2}}"},
                                       {"event.funnel", "{steps: [view], same: phone}"},
                                       {"event.funnel", "{steps: [{where: {phone: '5'}}]}"},
                                       {"event.paths", "{of: phone}"},
                                       {"profile.intent", "{user: u, of: phone}"},
                                       {"profile.query", "{users: [u], feature: twice}"},
                                       {"profile.query", "{users: [u], fn: count, by: phone}"}})
    CHECK(node.ask(method, fields) == "denied");
}

TEST_CASE("a plug-in is replaced live, has a version, and fails only its own call") {
  const auto with_plug_in = [](std::string_view more) {
    return fmt::format("features: {{n: {{fn: count}}}}\nqueries:\n  spin: {{lua: 'while true do end'}}\n  q: {{{}}}",
                       more);
  };
  test_node node{with_plug_in(
      "version: 1, features: n, events: {limit: 2}, lua: 'return user.features.n * user.args.k + #user.events'")};
  put_views(node.connect(), 2, 5);
  CHECK(node.ask("profile.query", "{users: [u1, nobody], query: q, args: {k: 10}}") ==
        R"({"values":{"u1":52,"nobody":0},"version":"1"})");
  CHECK_CONTAINS(node.refusal_of("profile.query", "{users: [u1], query: q}"), R"(query "q" failed on user "u1")");
  CHECK_CONTAINS(node.refusal_of("profile.query", "{users: [u1], query: spin}"), "more than 50 ms");
  CHECK(node.get("actor.inspect", "{kind: profile, key: u1}", "restarts") == "0");

  web_sink service;
  service.answer_with(200, R"({"values": {"u1": [1, 2]}})");
  node.write_config(with_plug_in(fmt::format("version: 2, features: n, url: '{}'", service.url())));
  REQUIRE(node.run({"apply", node.path("cluster.yaml")}).status == 0);
  CHECK(node.ask("profile.query", "{users: [u1], query: q, version: 1}") == "not_found");
  CHECK(node.ask("profile.query", "{users: [u1, u0], query: q}") ==
        R"({"values":{"u1":[1,2],"u0":null},"version":"2"})");
  CHECK_CONTAINS(service.bodies().at(0), R"({"id":"u1","features":{"n":5},"events":[]})");
  service.answer_with(500);
  CHECK(node.ask("profile.query", "{users: [u1], query: q}") == "unavailable");
}

TEST_CASE("a backfill gives old events an attr, goes on after a crash, and counts nothing twice") {
  test_node node{"features: {n: {fn: count}, cost: {fn: sum, of: cost}}\n"
                 "pipelines: {p: {transform: [{compute: price * 2, into: cost}, {compute: price + 1, into: price}]}}"};
  put_views(node.connect(), 200, 3);
  put_views(node.connect(), 1, 6000, 3);
  CHECK(node.get("profile.get", "{user: u0}", "features.cost") == "0");
  for (int step = 0; step < 100; ++step)
    REQUIRE(node.get("pipeline.backfill", "{pipeline: p, attrs: cost}", "done") == "false");
  node.restart(SIGKILL);
  CHECK(std::stod(node.get("pipeline.backfill", "{pipeline: p, attrs: cost}", "progress")) > 0.3);
  CHECK(node.run({"backfill", "--pipeline", "p", "--attrs", "cost"}).output ==
        "{\"scanned\":6600,\"changed\":6600,\"failed\":0}\n");
  CHECK(node.run({"backfill", "--pipeline", "p", "--attrs", "cost"}).output ==
        "{\"scanned\":6600,\"changed\":0,\"failed\":0}\n");
  CHECK(node.get("profile.get", "{user: u0}", "features") == R"({"cost":36030006,"n":6003})");
  CHECK(node.get("profile.events", "{user: u7}", "events.0.attrs") == R"({"phone":"555","price":2,"cost":4})");
  // Events that are sent again, with the attr or without, are still duplicates.
  put_views(node.connect(), 1, 6000, 3);
  CHECK(node.get("event.put",
                 "{events: [{id: e1, user: u7, action: view, target: s1, attrs: {cost: 2, phone: '555', price: 1}}]}",
                 "duplicates") == "1");
  CHECK(node.get("profile.get", "{user: u0}", "features") == R"({"cost":36030006,"n":6003})");
}

TEST_CASE("a backfill that makes a user's page split keeps their ids known, and their own attrs") {
  lone_profile user{""};
  for (int index = 0; index < 150; ++index)
    user.add(std::to_string(index), user.host.time.wall, "{stars: 5}");
  for (int index = 0; index < 150; ++index)
    user.host.commit(pack(profile_item::amendment, user.host.time.wall, user.host.time.wall, std::to_string(index),
                          raw{pack_map()}, raw{pack_map("note", std::string(200, 'x'), "stars", 3)}));
  CHECK(user.add("7", user.host.time.wall, "{stars: 5}") == verdict::repeated);
  CHECK(shown(user.ask(profile_verb::query, pack_map("fn", "sum", "of", "stars", "at", user.host.time.wall))) ==
        "[750,true]");
}

TEST_CASE("more surveys than a node takes at once are told that it is busy, and harm nothing") {
  test_node node;
  put_views(node.connect(), 3000, 2);
  std::vector<rpc_client> clients;
  while (clients.size() < 40)
    for (rpc_client& added = clients.emplace_back(node.connect()); added.send("event.search") < 12;) {
    }
  for (rpc_client& each : clients)
    for (int left = 12; left > 0; --left)
      if (const answer outcome = each.receive().outcome; !outcome)
        REQUIRE(outcome.error().code == error_code::busy);
  CHECK(node.get("cluster.status", "{}", "warnings") == "[]");
}

/// An index with no node round it, over entities that the test lists.
struct lone_index {
  void start(duration purge_after) {
    stop();
    writer.emplace(store);
    const auto read_shard = [this](shard_id shard, term_index::posting_visitor visit) {
      if (shard == shard_id{})
        visit({1, "stays"});
    };
    index.emplace(term_index::sources{store, *writer, read_shard, purge_after}).start();
    wait_until("a whole index", [&] { return index->find(0, 0, [](std::string_view) {}); });
  }
  void stop() {
    if (index)
      index->stop();
    writer.reset();
  }
  void flush() {
    std::atomic<bool> is_flushed = false;
    index->flush([&] { is_flushed = true; });
    wait_until("a flush", [&] { return is_flushed.load(); });
  }
  std::set<std::string> find(std::uint32_t term) {
    std::set<std::string> keys;
    REQUIRE(index->find(0, term, [&](std::string_view key) { keys.emplace(key); }));
    return keys;
  }

  scratch_folder folder;
  database store{folder.path() / "snapshots.mdb"};
  std::optional<term_index> index;
  std::optional<snapshot_writer> writer;
};

TEST_CASE("the index misses nothing through merges and restarts, and purges what is stale") {
  lone_index subject;
  // An entity that it has not seen.
  subject.store.write([](database::changes& out) { out.put("h", "stays"); });
  subject.start(1h);
  dice random{6};
  std::map<std::uint32_t, std::set<std::string>> model{{1, {"stays"}}};
  for (int round = 0; round < 30; ++round) {
    for (int left = 8000; left > 0; --left) {
      const auto term = static_cast<std::uint32_t>(random.one_in(4) ? 2 : random.between(0, 3000));
      subject.index->add({}, {term, *model[term].insert(fmt::format("user{}", random.between(0, 50'000))).first});
    }
    for (const auto term : {2U, static_cast<std::uint32_t>(random.between(0, 3000))})
      REQUIRE(subject.find(term) == model[term]);
    subject.flush();
    if (random.one_in(5))
      subject.start(1h);
  }
  wait_until("merges", [&] { return posting_runs::list(database::view{subject.store}, 0).size() < 14; });
  for (const auto& [term, keys] : model)
    REQUIRE(subject.find(term) == keys);
  subject.index->note_stale({});
  subject.flush();
  subject.start(0ms);
  wait_until("the purge", [&] { return subject.find(2).empty(); });
  CHECK(subject.find(1) == std::set<std::string>{"stays"});
  subject.stop();
}

} // namespace
} // namespace troupe::testing
