// Masked attrs and secrets, by every route.

#include "tests/check.hpp"
#include "tests/scripted_host.hpp"
#include "tests/support/web_node.hpp"

#include <absl/strings/str_replace.h>

namespace troupe::testing {
namespace {

constexpr std::string_view built_on_phone = R"(
features:
  n: {fn: count}
  last_phone: {fn: last, of: phone}
  by_phone: {fn: count, by: phone}
  with_phone: {fn: count, where: {phone: '13800001234'}}
  twice: {compute: with_phone * 2}
  tier: {stages: {known: {with_phone: 1}}, emit: tiers}
tables: {people: {key: id}}
pipelines:
  p: {transform: [{lookup: people, by: user}], send: [profiles, {stream: all}, {stream: chosen, where: {phone: '13800001234'}}]}
  moved: {transform: [{lookup: people, by: user}, {rename: {phone: time}}]}
streams: {all: {fields: {number: phone, who: user}}}
rules:
  plain: {action: buy, once: always, emit: plain}
  telling: {action: buy, when: {with_phone: 1}, once: always, emit: telling}
queries: {echo: {version: 1, features: [last_phone], events: {days: 1}, lua: 'return user'}}
)";

TEST_CASE("a masked attr stays masked by every route") {
  web_node node{std::string{built_on_phone} + admin_service + service("masked", "allow: ['*'], mask: [phone]") +
                service("payer", "allow: ['*'], mask: [phone], streams: [telling]")};
  node.as("admin").ask("table.put", "{table: people, rows: [{id: v, phone: 'x13800001234'}]}");
  const std::string first =
      "{pipeline: p, events: [{id: e, user: u, action: buy, attrs: {phone: '13800001234'}}, {user: v, action: buy}]}";
  REQUIRE(node.get("event.put", first, "accepted") == "2");
  for (const auto& [method, fields] : {std::pair{"profile.get", "{user: u}"},
                                       {"profile.events", "{user: u}"},
                                       {"profile.events", "{user: v}"},
                                       {"profile.query", "{users: [u], query: echo}"},
                                       {"profile.segment", "{features: '*'}"},
                                       {"event.search", "{}"},
                                       {"table.get", "{table: people, keys: v}"},
                                       {"stream.tail", "{stream: all, after: 0, wait: 1m}"},
                                       {"stream.tail", "{stream: plain, after: 0, wait: 1m}"},
                                       {"event.put", "{pipeline: moved, events: [{user: v, action: buy}]}"}}) {
    INFO(std::string{fields});
    CHECK_CONTAINS(node.as("admin").ask(method, fields), "13800001234");
    const std::string seen = node.as("masked").ask(method, fields);
    CHECK(seen.starts_with('{'));
    CHECK_FALSE(contains(seen, "13800001234"));
  }
  CHECK(node.get("profile.get", "{user: u}", "features") ==
        R"({"by_phone":null,"last_phone":null,"n":1,"tier":null,"twice":null,"with_phone":null})");
  for (const auto& [method, fields] : {std::pair{"profile.query", "{users: [u], fn: last, of: attrs.phone}"},
                                       {"profile.query", "{users: [u], fn: count, by: phone}"},
                                       {"profile.query", "{users: [u], feature: twice}"},
                                       {"profile.events", "{user: u, where: {phone: {gt: '1'}}}"},
                                       {"profile.intent", "{user: u, of: phone}"},
                                       {"profile.segment", "{when: {tier: known}}"},
                                       {"event.search", "{by: phone}"},
                                       {"event.search", "{where: {phone: x}}"},
                                       {"event.funnel", "{steps: [buy, buy], same: phone}"},
                                       {"event.funnel", "{steps: [{action: buy, where: {phone: x}}]}"},
                                       {"event.paths", "{of: phone}"},
                                       {"stream.tail", "{stream: tiers}"},
                                       {"stream.tail", "{stream: chosen}"},
                                       {"stream.tail", "{stream: telling}"},
                                       {"stream.tail", "{stream: p.dead}"},
                                       {"stream.tail", "{stream: 'troupe:audit'}"},
                                       {"actor.inspect", "{kind: profile, key: u}"},
                                       {"pipeline.test", "{pipeline: p, events: []}"},
                                       {"pipeline.backfill", "{pipeline: p, attrs: x}"},
                                       {"definition.list", "{}"},
                                       {"cluster.apply", "{entries: []}"},
                                       {"audit.search", "{}"}})
    CHECK_MESSAGE(node.ask(method, fields) == "denied", std::string{method}, std::string{fields});

  const auto exported = [&](std::string_view name) { return node.run({"export", "--token", token_of(name)}).output; };
  CHECK_CONTAINS(exported("admin"), "13800001234");
  CHECK_CONTAINS(exported("masked"), "last_phone");
  CHECK_FALSE(contains(exported("masked"), "13800001234"));

  const std::string guess = absl::StrReplaceAll(
      "{pipeline: p, events: [{id: e, user: u, action: buy, attrs: {phone: 'N'}}]}", {{"N", "13800001234"}});
  CHECK(node.ask("event.put", guess) == node.ask("event.put", absl::StrReplaceAll(guess, {{"1234", "9999"}})));
  CHECK(node.get("stream.list", "{stream: all}", "streams.0.items") == "4");
  CHECK(node.as("payer").get("stream.tail", "{stream: telling, after: 0, wait: 1m}", "items.0.event.attrs") == "{}");
}

TEST_CASE("to send an event again shows a conflict in what is not masked, and not whether it has a masked attr") {
  web_node node{admin_service + service("masked", "allow: ['*'], mask: [phone]")};
  REQUIRE(node.as("admin").get("event.put", R"({events: [
      {id: with, user: u, action: buy, target: t, time: 2026-01-01, attrs: {n: 1, phone: '138'}},
      {id: without, user: u, action: buy, target: t, time: 2026-01-01, attrs: {n: 1}},
      {id: timeless, user: v, action: buy, attrs: {phone: '138'}}]})",
                               "accepted") == "3");
  const auto again = [&](std::string_view id, std::string_view content) {
    return node.ask("event.put", fmt::format("{{events: [{{id: {}, user: u, {}}}]}}", id, content));
  };
  CHECK_CONTAINS(again("with", "action: buy, target: t, attrs: {n: 1}"), "conflict");
  node.as("masked");
  for (const auto& [content, outcome] :
       {std::pair{"action: buy, target: t, attrs: {n: 1}", R"("duplicates":1)"},
        {"action: buy, target: t, time: 2026-01-01, attrs: {n: 1}", R"("duplicates":1)"},
        {"action: buy, target: t, time: 2026-01-02, attrs: {n: 1}", "conflict"},
        {"action: view, target: t, attrs: {n: 1}", "conflict"},
        {"action: buy, attrs: {n: 1}", "conflict"},
        {"action: buy, target: t, attrs: {n: 2}", "conflict"},
        {"action: buy, target: t", "conflict"}}) {
    INFO(std::string{content});
    CHECK_CONTAINS(again("with", content), outcome);
    CHECK(again("with", content) == again("without", content));
  }
  CHECK_CONTAINS(node.ask("event.put", R"({events: [{user: w, action: a}, {id: timeless, user: v, action: view},
                                                    {id: timeless, user: v, action: buy, time: 2026-01-01}]})"),
                 R"({"accepted":1,"duplicates":1,"rejected":[{"index":1,)");
}

TEST_CASE("no secret is in a log, an inspection, an error, a metric, an alert or the audit trail") {
  scripted_host host;
  web_sink sink;
  sink.answer_with(500);
  const std::string url = absl::StrReplaceAll(sink.url(), {{"//", "//me:SECRET1@"}}) + "?key=SECRET2";
  web_node node{absl::StrReplaceAll(host.definitions(1), {{"timezone: UTC", "secret: SECRET4"}}) +
                "  - {terminal_no: BAD, agent_id: B, host: h, password: SECRET3}\n" + admin_service +
                fmt::format("alerts: {{every: 100ms, login: 0, sink_lag: 0}}\npipelines: {{p: {{transform: {{hash: "
                            "phone, key: SECRET5}}, send: {{webhook: '{}', headers: {{Authorization: SECRET6}}}}}}}}",
                            url)};
  std::string seen = node.ask("auth", "{token: SECRET7}") + node.refusal_of("auth", "{token: SECRET7}");
  node.as("admin").ask("event.put", "{pipeline: p, events: [{user: u, action: a, attrs: {phone: 1}}]}");
  CHECK(node.ask("terminal.add", "{terminal_no: NEW, agent_id: B, host: h, password: SECRET8}") == "null");
  seen += node.refusal_of("terminal.update", R"({terminal_no: NEW, password: "SECRET9\nx"})");
  seen += node.refusal_of("terminal.update", "{terminal_no: NEW, password: [SECRET9]}");
  const std::string lease = node.get("terminal.acquire", "{agent_id: A, wait: 1m}", "lease");
  CHECK(node.ask("terminal.release", fmt::format("{{lease: '{}'}}", lease)) == "null");
  const std::string issued = node.get("token.issue", "{user: u}", "token");
  wait_until("both alerts, and the trail", [&] {
    const std::string alerts = node.ask("alert.list");
    return contains(alerts, "login_failed") && contains(alerts, "sink_lag") &&
           contains(node.ask("audit.search"), "token.issue");
  });
  for (const char* method : {"cluster.status", "cluster.metrics", "terminal.list", "terminal.usage", "stream.list",
                             "definition.list", "alert.list", "audit.search"})
    seen += node.ask(method);
  for (const char* actor : {"{kind: terminal, key: BAD}", "{kind: terminal, key: NEW}", "{kind: pool, key: B}",
                            "{kind: stream, key: p.webhook}"})
    seen += node.ask("actor.inspect", actor);
  seen += node.ask("pipeline.get", "{name: p}") + node.ask("definition.history", "{section: pipelines, name: p}") +
          node.ask("profile.events", "{user: 'troupe:upkeep'}") + node.running().errors();
  for (const std::string& secret : {std::string{"SECRET"}, std::string{"sesame"}, token_of("admin"), lease, issued})
    CHECK_MESSAGE(!contains(seen, secret), secret, " is in ", seen);
}

} // namespace
} // namespace troupe::testing
