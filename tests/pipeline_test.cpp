#include "tests/check.hpp"
#include "tests/support/stream_reading.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/support/web_sink.hpp"

namespace troupe::testing {
namespace {

/// The attrs, or else the outcome, that one event has after some steps.
std::string after_steps(test_node& node, std::string_view steps, std::string_view attrs,
                        std::string_view part = "attrs") {
  node.write_config(fmt::format("pipelines: {{p: {{transform: [{}]}}}}", steps));
  if (const outcome applied = node.run({"apply", node.path("cluster.yaml")}); applied.status != 0)
    return applied.errors;
  const std::string trial = node.connect().call(
      "pipeline.test",
      from_yaml(fmt::format("{{pipeline: p, events: [{{user: u, action: a, attrs: {{{}}}}}]}}", attrs)));
  const value event = value{trial}["events"].item(0);
  return event["outcome"].text() == "accepted"
             ? part_of(event["stages"].item(event["stages"].size() - 1)["event"], part)
             : std::string{event["outcome"].text()};
}

TEST_CASE("each transformer does its job, and a trial stores nothing") {
  test_node node;
  CHECK(after_steps(node, "{filter: {where: {n: {gt: 1}}}}", "n: 1") == "filtered out");
  CHECK(after_steps(node, "{exclude: {where: {n: {gt: 1}}}}", "n: 1") == R"({"n":1})");
  CHECK(after_steps(node, "{rename: {a: b, b: a}}", "a: 1, b: 2", "attrs.a") == "2");
  CHECK(after_steps(node, "{merge: [a, b], into: target, separator: '-'}", "a: x, b: 2", "target") == "x-2");
  CHECK(after_steps(node, "{merge: [a, b], into: c}, {drop: [a, b]}", "a: [x, y], b: 2") == R"({"c":["x","y",2]})");
  CHECK(after_steps(node, "{map: os, values: {1: ios}, default: other}", "os: [1, 2]") == R"({"os":["ios","other"]})");
  CHECK(after_steps(node, "{compute: 'n * (price - 0.5)', into: sum}", "n: 3, price: 2", "attrs.sum") == "4.5");
  CHECK_CONTAINS(after_steps(node, "{compute: 'n / 0', into: x}", "n: 3"), "finite");
  // The first half of RFC 4231's second HMAC-SHA-256.
  CHECK(after_steps(node, "{hash: phone, key: Jefe}", "phone: 'what do ya want for nothing?'", "attrs.phone") ==
        "5bdcc146bf60754e6a042426089575c7");
  CHECK(after_steps(node, "{lua: 'event.attrs.n = event.attrs.n + #event.user'}", "n: 1") == R"({"n":2})");
  CHECK(after_steps(node, "{hash: user, key: k}", "user: other", "user").size() == 32);
  CHECK(after_steps(node, "{exclude: {where: {user: u}}}", "user: other") == "filtered out");
  CHECK(after_steps(node, "{lua: 'return {user = 7, action = event.user}'}", "", "action") == "u");
  CHECK(after_steps(node, "{lua: 'return false'}", "") == "filtered out");
  CHECK(node.get("profile.get", "{user: u}", "known") == "false");
}

TEST_CASE("Lua reaches nothing outside, and cannot run or grow for ever") {
  test_node node;
  for (const auto& [source, cause] :
       std::map<std::string, std::string>{{"while true do end", "50"},
                                          {"local text = event.user:rep(1e3):rep(1e5)", "16.0 MiB"},
                                          {"io.open(\"x\")", "io"},
                                          {"os.exit()", "os"},
                                          {"return {event, event}", "one event"},
                                          {R"lua(return ("a"):rep(9999):find(".*.*.*.*b"))lua", "too long"},
                                          {R"lua(("a"):rep(9999):gsub("[]%]]*.-%b[x.-.-]", ""))lua", "too long"},
                                          {R"lua(("^"):rep(9999):gmatch("^.-.-b")())lua", "too long"},
                                          {"event.usr = 1", "user"},
                                          {"event.attrs.x = 0/0", "finite"}})
    CHECK_CONTAINS(after_steps(node, fmt::format("{{lua: '{}'}}", source), ""), cause);
  CHECK_CONTAINS(after_steps(node, "{lua: 'if then'}", ""), "near");
  CHECK(after_steps(node, R"lua({lua: 'local text = ("a"):rep(9999) .. "-+*?"
    event.attrs.found = {text:find("-+*?", 1, true), text:match("%-[*+?-]%*%?"), select(2, text:gsub("a", ""))}'})lua",
                    "", "attrs.found") == R"([10000,"-+*?",9999])");
}

TEST_CASE("a call is batched and cached, and its failure follows the policy") {
  web_sink service;
  const auto pipeline = [&](std::string_view policy) {
    return fmt::format("{0}: {{transform: [{{call: '{1}', by: target, timeout: 30s, on_failure: {0}}}]}}", policy,
                       service.url());
  };
  test_node node{fmt::format("pipelines: {{{}, {}, {}}}", pipeline("reject"), pipeline("skip"), pipeline("fail"))};
  const auto put = [&](std::string_view policy, std::string_view target) {
    return node.ask(
        "event.put",
        fmt::format(
            "{{pipeline: {0}, events: [{{user: {0}, action: a, target: {1}}}, {{user: w, action: a, target: {1}}}]}}",
            policy, target));
  };
  service.answer_with(200, R"({"s1": {"stars": 3}})");
  put("fail", "s1");
  put("fail", "s1");
  CHECK(joined(service.bodies()) == R"({"keys":["s1"]})");
  CHECK(node.get("profile.events", "{user: fail}", "events.0.attrs") == R"({"stars":3})");
  service.answer_with(500);
  CHECK(put("fail", "s2") == "unavailable");
  CHECK_CONTAINS(put("reject", "s2"), R"("accepted":0)");
  CHECK_CONTAINS(put("skip", "s2"), R"("accepted":2)");
}

TEST_CASE("a large table is replicated, and changes while it is in use") {
  const scratch_folder folder;
  std::string rows = "id,stars,name\n";
  for (int row = 0; row < 200'000; ++row)
    rows += fmt::format("s{},{},a shop with a rather long name\n", row, row % 5);
  write_file(folder.path() / "shops.csv", rows);
  test_cluster cluster{3, fmt::format("tables: {{shops: {{file: '{}', key: id}}}}\npipelines: {{p: {{transform: "
                                      "[{{lookup: shops, by: target}}]}}}}",
                                      (folder.path() / "shops.csv").string())};
  const auto stars_of = [&](const std::string& via, std::string_view shop) {
    wait_until("the event to be taken", [&] {
      return cluster.get(via, "event.put",
                         fmt::format("{{pipeline: p, events: [{{id: e, user: {0}, action: a, target: {0}}}]}}", shop),
                         "rejected") == "[]";
    });
    return cluster.get(via, "profile.events", fmt::format("{{user: {}}}", shop), "events.0.attrs.stars");
  };
  CHECK(stars_of("a", "s199998") == "3");
  CHECK(cluster.get("b", "table.put", "{table: shops, rows: [{id: s1, stars: 9}], remove: [s2]}", "") == "null");
  const std::string owner = cluster.get("a", "cluster.locate", "{key: shops}", "owner");
  cluster.stop(owner, SIGKILL);
  const std::string witness = owner == "a" ? "b" : "a";
  CHECK(stars_of(witness, "s1") == "9");
  CHECK(stars_of(witness, "s2") == "null");
  CHECK(stars_of(witness, "s4") == "4");
}

TEST_CASE("what fails is kept with its reason, and counts once when it is replayed after a fix") {
  const auto with_format = [](std::string_view format) {
    return fmt::format("features: {{n: {{fn: count}}}}\npipelines: {{p: {{parse: {{format: csv, user: u, action: "
                       "{{value: a}}, time: t{}}}}}}}",
                       format);
  };
  test_node node{with_format("")};
  constexpr std::string_view rows = "u,t\n7,2026-03-01\n7,02/03/2026\n7,02/03/2026\n,2026-03-01\n";
  for (int round = 0; round < 2; ++round)
    CHECK_CONTAINS(node.run({"import", "--pipeline", "p", "-"}, rows).output, R"("rejected":3)");
  CHECK(node.get("stream.list", "{stream: p.dead}", "streams.0.items") == "3");
  CHECK_CONTAINS(node.get("stream.tail", "{stream: p.dead}", "items.0.reason"), "time_format");
  node.write_config(with_format(", time_format: [iso, '%d/%m/%Y']"));
  node.restart(SIGKILL);
  CHECK(node.ask("pipeline.replay", "{pipeline: p}") ==
        R"({"replayed":3,"accepted":2,"duplicates":0,"filtered":0,"rejected":1})");
  CHECK_CONTAINS(node.run({"import", "--pipeline", "p", "-"}, rows).output, R"("accepted":0,"duplicates":3)");
  CHECK(node.get("profile.get", "{user: 7}", "features.n") == "3");
}

TEST_CASE(
    "a row that failed after its twin was taken is replayed as a second event, in an encoding that was set since") {
  web_sink service;
  const auto definitions = [&](std::string_view more) {
    return fmt::format(
        "features: {{n: {{fn: count}}}}\npipelines: {{p: {{parse: {{format: csv, user: u, action: a, time: now{}}}, "
        "transform: [{{call: '{}', by: user, timeout: 30s, cache: 0, on_failure: reject}}]}}}}",
        more, service.url());
  };
  test_node node{definitions("")};
  service.answer_with(200, "{}");
  node.run({"import", "--pipeline", "p", "-"}, "u,a\n7,x\n");
  service.answer_with(500);
  CHECK_CONTAINS(node.run({"import", "--pipeline", "p", "-"}, "u,a\n7,x\n7,x\n7,caf\xe9\n").output, R"("rejected":3)");
  service.answer_with(200, "{}");
  node.write_config(definitions(", encoding: latin1"));
  node.restart(SIGTERM);
  CHECK_CONTAINS(node.ask("pipeline.replay", "{pipeline: p}"), R"("accepted":2,"duplicates":1)");
  CHECK(node.get("profile.query", "{users: [7], fn: count, action: café}", "values.7") == "1");
}

TEST_CASE("records that swell as they are read are refused before they fill the memory") {
  test_node node{"pipelines: {p: {parse: {format: json, each: e, user: u, action: u, time: now}}}"};
  const std::string line = fmt::format(R"({{"u": "u", "pad": "{}", "e": [{}]}})"
                                       "\n",
                                       std::string(60'000, 'x'), fmt::join(std::vector<int>(900), ","));
  const std::string record = pack_map("data", fmt::format("{}", fmt::join(std::vector<std::string>(200, line), "")));
  CHECK_CONTAINS(refusal_from([&] {
                   node.connect().call("pipeline.put",
                                       pack_map("pipeline", "p", "records", raw{pack_list(raw{record})}));
                 }),
                 "send fewer");
}

TEST_CASE("what fails in a notification becomes a dead letter") {
  test_node node;
  rpc_client client = node.connect();
  client.socket().send(pack_list(2, "event.put", raw{from_yaml("[{events: [{user: u, action: a}, {user: u}]}]")}));
  client.socket().send(
      pack_list(2, "event.put", raw{from_yaml("[{pipeline: later, events: [{user: v, action: a}]}]")}));
  CHECK(drain(node.address(), "dead", 2, "reason").size() == 2);
  node.write_config("pipelines: {later: {}}");
  node.restart(SIGTERM);
  CHECK(node.get("pipeline.replay", "{}", "accepted") == "1");
  CHECK(node.get("profile.get", "{user: v}", "known") == "true");
}

TEST_CASE("troupe pipeline test shows each stage of a sample") {
  test_node node{"pipelines: {p: {parse: {format: csv, user: u, action: {value: a}, time: now}, transform: [{compute: "
                 "'n * 21', into: m}, {exclude: {action: b}}]}}"};
  const outcome shown = node.run({"pipeline", "--pipeline", "p"});
  CHECK(shown.status == 2);
  const outcome trial =
      run_troupe({"pipeline", "test", "--connect", node.address().text(), "--pipeline", "p", "-"}, "u,n\n7,2\n");
  CHECK_CONTAINS(trial.output, "compute");
  CHECK_CONTAINS(trial.output, "42");
  CHECK_CONTAINS(trial.output, "exclude");
  CHECK(node.get("profile.get", "{user: 7}", "known") == "false");
}

} // namespace
} // namespace troupe::testing
