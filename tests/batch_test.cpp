#include "schemas/calendar.hpp"
#include "tests/check.hpp"
#include "tests/support/stream_reading.hpp"

namespace troupe::testing {
namespace {

/// Some days before 10 March 2026, which the tests ask about.
constexpr std::string_view views = R"(
features:
  views: {fn: count, action: view, days: 7}
  views_30d: {fn: count, action: view, days: 30}
  spend: {fn: sum, of: amount, days: 7}
  shops: {fn: distinct, of: target, days: 7}
  last_hour: {fn: count, window: 1h})";

std::string figures_of(test_node& node) {
  return node.get("profile.get", "{user: u, at: 2026-03-10 12:00}", "features");
}

TEST_CASE("a batch row replaces its day, for its own feature, however often it is loaded") {
  test_node node{views};
  node.ask("event.put", "{events: [{user: u, action: view, target: 1, time: 2026-03-09 10:00}, {user: u, action: view, "
                        "target: 2, time: 2026-03-10 10:00}]}");
  for (int load = 0; load < 2; ++load) {
    CHECK(node.get(
              "batch.put",
              "{feature: views, rows: [{user: u, day: 2026-03-09, value: 5}, {user: u, day: 2026-02-20, value: 70}]}",
              "accepted") == "2");
    node.ask("batch.put", R"({feature: shops, rows: [{user: u, day: 2026-03-09, value: [2, "3", 4]}]})");
  }
  node.ask("event.put", "{events: [{user: u, action: view, target: 9, time: 2026-03-09 11:00}]}");
  for (const int signal : {SIGKILL, SIGTERM}) {
    node.restart(signal);
    CHECK(figures_of(node) == R"({"last_hour":0,"shops":3,"spend":0,"views":6,"views_30d":3})");
  }
  CHECK(node.get("profile.query", "{users: [u], feature: views, days: 30, at: 2026-03-10 12:00}", "values.u") == "76");
  CHECK_CONTAINS(node.get("cluster.status", "{}", "views"),
                 R"({"feature":"views","latest_day":"2026-03-09","days_behind":)");
  node.ask("batch.put", "{feature: views, rows: [{user: u, day: 2026-03-09, remove: true}]}");
  CHECK_CONTAINS(figures_of(node), R"("views":3)");
}

TEST_CASE("a bad batch row refuses its whole request, by name") {
  test_node node{views};
  const std::string before = figures_of(node);
  for (const auto& [name, row, reason] :
       {std::tuple{"views", "day: 03/09/2026, value: 1", "rows[1].day: expected a day with its year first"},
        {"views", "day: 2026-02-30, value: 1", "there is no day"},
        {"views", "day: 2999-01-01, value: 1", "more than a day ahead"},
        {"views", "day: 2026-03-09, value: -1", "whole number"},
        {"views", "day: 2026-03-09", "value: is required"},
        {"views", "day: 2026-03-08, value: 2", "the second for its user and day"},
        {"last_hour", "day: 2026-03-09, value: 1", "takes no batch rows"},
        {"shops", "day: 2026-03-09, value: 1", "list of the day's different values"}})
    CHECK_CONTAINS(
        node.refusal_of(
            "batch.put",
            fmt::format("{{feature: {}, rows: [{{user: u, day: 2026-03-08, value: 1}}, {{user: u, {}}}]}}", name, row)),
        reason);
  CHECK(figures_of(node) == before);
}

TEST_CASE("a warehouse's file loads as it was saved, and its faulty rows are named") {
  test_node node{views};
  write_file(node.path("days.csv"),
             "\xef\xbb\xbf"
             "Daily figures\r\nUser;Day;Views;spend;shops\r\nu;2026/3/9;4;1,5;\"[\"\"a\"\",\"\"b\"\"]\"\r\n\r\n"
             "u;2026-03-08 00:00:00;;1;\r\nu;6 Mar 2026;;1;\r\nu;2026/3/9;4;;\r\nu;2026/3/9;5;;\r\nu;soon;1;;\r\n");
  const outcome loaded = node.run({"import", "--feature", "views,spend,shops", node.path("days.csv")});
  CHECK(loaded.output == "{\"accepted\":5,\"duplicates\":1,\"rejected\":2}\n");
  CHECK_CONTAINS(loaded.errors, "days.csv:8: views: an earlier row");
  CHECK_CONTAINS(loaded.errors, "days.csv:9: views: day: expected");
  write_file(node.path("days.jsonl"), R"({"user": "u", "day": 20260307, "value": ["c"]})");
  CHECK(node.run({"import", "--feature", "shops", node.path("days.jsonl")}).status == 0);
  CHECK(figures_of(node) == R"({"last_hour":0,"shops":3,"spend":3.5,"views":4,"views_30d":0})");
  CHECK(node.run({"import", "--feature", "shop", node.path("days.jsonl")}).status == 2);
}

TEST_CASE("a file of several requests names its faulty rows by their own lines, and comes back in order") {
  test_node node{views};
  std::string days = "user,day,value\n";
  std::string moments = "user,time\n";
  std::string wanted = "\"user\",\"time\",\"views\"\r\n";
  for (int line = 2; line < 12'000; ++line) {
    days += fmt::format("u{0},{1},{0}\n", line, line % 5500 == 9 ? "soon" : "2026-03-09");
    moments += fmt::format("u{},2026-03-10\n", line);
    wanted += fmt::format("\"u{}\",\"2026-03-10\",{}\r\n", line, line % 5500 == 9 ? 0 : line);
  }
  write_file(node.path("days.csv"), days);
  write_file(node.path("moments.csv"), moments);
  const outcome loaded = node.run({"import", "--feature", "views", node.path("days.csv")});
  CHECK(loaded.output == "{\"accepted\":11995,\"duplicates\":0,\"rejected\":3}\n");
  for (const int line : {9, 5509, 11'009})
    CHECK_CONTAINS(loaded.errors, fmt::format("days.csv:{}: views: day", line));
  CHECK(node.run({"export", "--moments", node.path("moments.csv"), "--features", "views"}).output == wanted);
}

TEST_CASE("only a rule that opts in is tested on batch rows, and pays once") {
  test_node node{
      fmt::format("{}\nrules:\n  keen: {{batch: true, when: {{views: {{gte: 10}}}}, once: always, emit: badges}}\n"
                  "  live: {{action: view, when: {{views: {{gte: 10}}}}, once: always, emit: badges}}",
                  views)};
  const std::string yesterday = calendar{}.format(calendar{}.day_of(read_clocks().wall) + -1);
  for (const auto& [user, figure] : {std::pair{"a", 9}, {"b", 10}, {"b", 10}, {"c", 11}})
    node.ask("batch.put",
             fmt::format("{{feature: views, rows: [{{user: {}, day: {}, value: {}}}]}}", user, yesterday, figure));
  node.restart(SIGKILL);
  std::vector<std::string> paid = drain(node.address(), "badges", 2, "user");
  std::ranges::sort(paid);
  CHECK(joined(paid) == "b c");
}

} // namespace
} // namespace troupe::testing
