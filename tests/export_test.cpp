#include "schemas/calendar.hpp"
#include "tests/check.hpp"
#include "tests/support/duckdb.hpp"
#include "tests/support/many_events.hpp"
#include "tests/support/test_cluster.hpp"

namespace troupe::testing {
namespace {

/// Until every event that has been stored so far is in a file.
void wait_for_export(const std::function<std::string()>& complete_at) {
  const moment now = read_clocks().wall;
  wait_until("the export",
             [&] { return std::strtoll(complete_at().c_str(), nullptr, 10) > now.time_since_epoch().count(); });
}

TEST_CASE("an export has a partition for each hour, and gains columns as attrs appear" *
          doctest::test_suite("duckdb")) {
  test_node node{"cluster: {timezone: Asia/Shanghai}"};
  node.ask("event.put",
           R"({events: [{id: "007", user: u, action: view, time: 2026-03-09 00:30, attrs: {stars: 3, phone: x}}]})");
  node.write_config("cluster: {timezone: Asia/Shanghai}\nexports: {lake: {folder: lake, every: 100ms, mask: phone}}");
  node.restart(SIGTERM);
  const auto rows = [&](std::string_view query) {
    wait_for_export([&] { return node.get("cluster.status", "{}", "exports.0.complete_at"); });
    return run_sql(lake_table(node.path("lake")) + std::string{query});
  };
  CHECK(rows("FROM lake") == "007|u|view|NULL|2026-03-08 16:30:00|NULL|3|2026-03-09|00");
  node.ask("event.put", R"({events: [{id: 2, user: u, action: buy, target: "s\n\"1", time: 1980-01-01 23:00,
                                      attrs: {stars: 4.5, Stars: [a, b], hour: true, "it's": 18446744073709551615}}]})");
  CHECK(rows(R"(SELECT attr_stars, stars, attr_hour, "it's", target, dt, hour FROM lake WHERE id = '2')") ==
        "[a, b]|4.5|true|18446744073709551615|s\n\"1|1980-01-01|23");
  CHECK(rows("SELECT count(*), sum(stars) FROM lake") == "2|7.5");
}

TEST_CASE("an export that could not finish a round does it again, and repeats no row" * doctest::test_suite("duckdb")) {
  test_node node{"exports: {lake: {folder: lake, every: 100ms}}"};
  std::filesystem::create_directory(node.path("lake"));
  // The first partition appears, and the second cannot.
  write_file(node.path("lake/dt=2026-03-10"), "");
  node.ask("event.put", "{events: [{user: u, action: a, time: 2026-03-09}, {user: u, action: b, time: 2026-03-10}]}");
  wait_until("a warning", [&] { return contains(node.get("cluster.status", "{}", "warnings"), "dt=2026-03-10"); });
  node.ask("event.put", "{events: [{user: u, action: c, time: 2026-03-09}]}");
  node.stop(SIGKILL);
  std::filesystem::remove(node.path("lake/dt=2026-03-10"));
  node.write_config("cluster: {timezone: Asia/Tokyo}\nexports: {lake: {folder: lake, every: 100ms}}");
  node.start();
  wait_for_export([&] { return node.get("cluster.status", "{}", "exports.0.complete_at"); });
  CHECK(run_sql(lake_table(node.path("lake")) + "SELECT list(action ORDER BY action) FROM lake") == "[a, b, c]");
  node.write_config("exports: {again: {folder: " + node.path("lake").string() + "}}");
  node.restart(SIGTERM);
  wait_until("a refusal", [&] { return contains(node.get("cluster.status", "{}", "warnings"), "_series"); });
  CHECK(run_sql(lake_table(node.path("lake")) + "SELECT count(*) FROM lake") == "3");
}

TEST_CASE("through kills of every node in turn, an export neither loses nor repeats a row" *
          doctest::test_suite("duckdb")) {
  test_cluster cluster{3, "exports: {lake: {folder: lake, every: 100ms}}"};
  int sent = 0;
  const auto put = [&](const std::string& via) {
    // The second has most of the first again, and one user has enough for several pages.
    for (const auto& [users, each] : {std::pair{100, 10}, {1, 4000}})
      wait_until("a write", [&, count = users, many = each] {
        return refusal_from([&] { put_views(cluster.connect(via), count, many, sent); }) == "nothing was refused";
      });
    sent += 4000;
  };
  for (const auto& [victim, witness] : {std::pair{"a", "b"}, {"b", "c"}, {"c", "a"}}) {
    put(witness);
    cluster.stop(victim, SIGKILL);
    put(witness);
    cluster.start(victim);
    cluster.wait_ready();
  }
  wait_for_export([&] { return cluster.get("a", "cluster.status", "{}", "exports.0.complete_at"); });
  CHECK(run_sql(lake_table(cluster.file().parent_path() / "lake") +
                "SELECT count(*), count(DISTINCT (user, id)) FROM lake") == "29940|29940");
}

TEST_CASE("troupe export gives all users, those changed, a sample, or rows as of their moments" *
          doctest::test_suite("duckdb")) {
  test_node node{
      "features: {n: {fn: count}, shops: {fn: recent, of: target, limit: 2}, by_action: {fn: count, by: action}}"};
  const auto exported = [&](std::vector<std::string> options) {
    options.insert(options.begin(), "export");
    const outcome run = node.run(options);
    CHECK_MESSAGE(run.status == 0, run.errors);
    write_file(node.path("out.csv"), run.output);
    return run.output;
  };
  const auto read_back = [&](std::string_view columns) {
    return run_sql(fmt::format("SELECT {} FROM '{}'", columns, node.path("out.csv").string()));
  };
  CHECK(exported({"--features", "n"}) == "\"user\",\"n\"\r\n");
  put_views(node.connect(), 25'000, 2);
  const moment between = read_clocks().wall + 1ms;
  wait_until("the clock to move", [&] { return read_clocks().wall > between; });
  node.ask("event.put", "{events: [{user: '=1+1', action: buy, time: 2026-03-09 10:00}]}");
  exported({});
  CHECK(read_back("count(DISTINCT user), sum(n), mode(shops), mode(by_action)") ==
        R"(25001|50001|["s1","s0"]|{"view":2})");
  exported({"--sample", "0.1"});
  CHECK(std::abs(std::stoi(read_back("count(*)")) - 2500) < 200);
  node.restart(SIGTERM);
  CHECK(exported({"--since", calendar{}.format(between), "--features", "n"}) == "\"user\",\"n\"\r\n\"'=1+1\",1\r\n");
  write_file(node.path("labels.csv"), "User,Time,label\n=1+1,2026-03-09 09:59,\n=1+1,2026-03-09 10:00,1\n");
  CHECK(exported({"--moments", node.path("labels.csv"), "--features", "n", "--format", "jsonl"}) ==
        R"({"user":"=1+1","time":"2026-03-09 09:59","label":null,"n":0})"
        "\n"
        R"({"user":"=1+1","time":"2026-03-09 10:00","label":1,"n":1})"
        "\n");
}

} // namespace
} // namespace troupe::testing
