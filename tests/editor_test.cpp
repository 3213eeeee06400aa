// Changing one definition at a time.

#include "actors/editor/hidden_secrets.hpp"
#include "tests/check.hpp"
#include "tests/support/web_node.hpp"

#include <absl/strings/str_replace.h>

namespace troupe::testing {
namespace {

document read_text(std::string_view text) {
  return read_yaml(text, [](const std::string& name) { return std::optional{name}; });
}

std::string as_json(const std::string& written) {
  packer plain;
  put_plain(plain, value{written});
  return to_json(value{plain.bytes()});
}

TEST_CASE("any text comes back the same from the YAML that is shown") {
  const std::vector<std::string> pieces{"a",  " ",    "\n", "\n", "\t", "#",   ": ",   "- ", "\"", "'",
                                        "\\", "${X}", "$",  "{",  ",",  "007", "null", "中", "|",  "\r"};
  dice random{1};
  for (int round = 0; round < 3000; ++round) {
    std::string text;
    for (int count = round % 7; count > 0; --count)
      text += random.pick(pieces);
    const std::string written =
        pack_map("first", text, "list", raw{pack_list(raw{pack_map("inner", text, "after", "x")})}, "last", text);
    const std::string shown = to_yaml(value{written});
    CAPTURE(shown);
    REQUIRE(read_text(shown).packed == written);
  }
  const std::string typed = read_text("{a: 007, b: '007', c: [1.50, true, ~], d: {}}").packed;
  CHECK(read_text(to_yaml(value{typed})).packed == typed);
}

TEST_CASE("a hidden secret keeps its value, but cannot be sent elsewhere") {
  const std::string before =
      read_text(R"(read: {kafka: 'broker:9092', topic: t, settings: {sasl.username: me, sasl.password: S1}}
transform: [{hash: a, key: S2}, {hash: b, key: S3}, {call: 'http://me:S4@inner/x', headers: {Key: S5}, by: user}]
send: [profiles, {webhook: 'http://hook/', headers: {Key: S6}}])")
          .packed;
  const std::string hidden = with_secrets_hidden(value{before});
  const std::string shown = to_yaml(value{hidden});
  CHECK_FALSE(contains(shown, "S"));
  const auto edit = [&](const char* from, const char* to) {
    REQUIRE(contains(shown, from));
    return as_json(with_secrets_restored(read_text(absl::StrReplaceAll(shown, {{from, to}})), value{before}).packed);
  };
  CHECK(edit("profiles", "profiles") == as_json(before));
  CHECK(edit("by: user", "by: target") == absl::StrReplaceAll(as_json(before), {{R"("user")", R"("target")"}}));
  CHECK_CONTAINS(edit("  - {hash: a, key: \"<hidden 2>\"}\n", ""), R"("transform":[{"hash":"b","key":"S3"})");
  CHECK_CONTAINS(edit("<hidden 2>", "fresh"), R"("key":"fresh")");
  for (const auto& [from, to] : {std::pair{"broker", "mine"},
                                 {"inner", "mine"},
                                 {"//hook", "//mine"},
                                 {"sasl.username", "bootstrap.servers"},
                                 {"<hidden 6>", "<hidden>"}})
    CHECK_CONTAINS(refusal_from([&, old = from, fresh = to] { edit(old, fresh); }), "type the secret again");
}

TEST_CASE("a definition is previewed, applied, kept in its history and rolled back") {
  const std::string services = admin_service + service("analyst", "allow: ['definition.*']");
  const std::string pipeline = "pipelines: {p: {parse: {format: csv, user: u, action: a, time: t}}}\n";
  web_node node{services + pipeline + "features: {n: {fn: count, action: view}}"};
  const std::string sample = R"(sample: "u,a,t\nx,view,2026-01-01\n,view,2026-01-01\nx,buy,2026-01-02\n")";
  const auto preview = [&](std::string_view fields, std::string_view path) {
    return node.get("definition.preview", fmt::format("{{{}, {}}}", fields, sample), path);
  };
  node.as("analyst");
  CHECK(preview("section: features, name: n, text: 'fn: count', pipeline: p", "profiles.0.features.n") == "2");
  CHECK_CONTAINS(preview("section: features, name: n, text: 'fn: count', pipeline: p", "events.1.outcome"), "rejected");
  CHECK(preview("section: rules, name: r, text: '{action: buy, when: {n: 1}, once: ever, emit: s}', pipeline: p",
                "rewards.0.user") == "x");
  const std::string_view parse = "parse: {format: csv, user: u, action: a, time: t}";
  CHECK(
      preview(fmt::format("section: pipelines, name: q, text: '{{{}, transform: {{filter: {{action: buy}}}}}}'", parse),
              "events.0.outcome") == "filtered out");
  CHECK_CONTAINS(
      preview(
          "section: pipelines, name: q, text: 'transform: {call: \"http://127.0.0.1:1\", by: user, on_failure: skip}'",
          ""),
      "denied");
  CHECK_CONTAINS(preview(R"(section: features, name: n, text: "fn: count\ndayz: 7")", ""), "line 2");
  CHECK_CONTAINS(preview("section: features, name: n, text: 'fn: ${HOME}'", ""), "only in the cluster file");
  CHECK(node.ask("definition.put", "{section: features, name: n, revision: 1, remove: true}") == "denied");

  node.as("admin");
  CHECK(node.get("profile.get", "{user: x}", "known") == "false");
  CHECK(node.get("stream.list", "{stream: p.dead}", "streams.0.items") == "0");
  node.ask("event.put", "{events: [{user: u, action: buy}]}");
  const auto put = [&](std::string_view fields) {
    return node.get("definition.put", fmt::format("{{section: features, name: n, {}}}", fields), "revision");
  };
  CHECK(put("revision: 1, text: 'fn: count'") == "2");
  CHECK(node.get("profile.get", "{user: u}", "features.n") == "1");
  CHECK_CONTAINS(put("revision: 1, text: 'fn: last'"), "changed by someone else");
  node.restart(SIGKILL);
  CHECK(node.as("admin").get("profile.get", "{user: u}", "features.n") == "1");
  CHECK(put("revision: 2, remove: true") == "0");
  CHECK(node.get("definition.history", "{}", "entries.0.name") == "n");
  CHECK(put("revision: 0, restore: 1") == "4");
  CHECK(node.get("profile.get", "{user: u}", "features.n") == "0");
  CHECK(node.apply(services + pipeline +
                   "features: {n: {fn: count, days: 1}}\nrules: {r: {action: a, when: {n: 1}, once: ever, emit: s}}")
            .status == 0);
  CHECK_CONTAINS(put("revision: 5, remove: true"), "rules.r");
  const auto history = [&](std::string_view path) {
    return node.get("definition.history", "{section: features, name: n}", fmt::format("versions.{}", path));
  };
  CHECK(history("0.service") == "admin");
  CHECK(history("2.text") == "null");
  CHECK(history("4.text") == "fn: count\naction: view\n");
}

} // namespace
} // namespace troupe::testing
