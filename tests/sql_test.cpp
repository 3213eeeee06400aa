// The same questions, put to a node and to DuckDB.

#include "schemas/field.hpp"
#include "tests/check.hpp"
#include "tests/support/duckdb.hpp"

#include <absl/strings/str_replace.h>

namespace troupe::testing {
namespace {

/// Each makes the table e(id, u, action, target, time, amount, kinds). Times are in UTC.
constexpr std::string_view made_up_log = R"(
  SELECT 'u' || hash(i, 1) % 150 AS u, ['view', 'view', 'view', 'cart', 'buy'][1 + (hash(i, 2) % 5)::INT] AS action,
    's' || hash(i, 3) % 25 AS target,
    TIMESTAMP '2026-02-20' + to_days((hash(i, 4) % 25)::INT) + to_minutes((hash(i, 5) % 90)::INT * 7) AS time,
    CASE WHEN i % 7 > 0 THEN (hash(i, 6) % 400)::INT / 4 END AS amount,
    list_distinct(['k' || hash(i, 7) % 6, 'k' || hash(i, 8) % 9]) AS kinds
  FROM range(12000) t(i))";
constexpr std::array<std::string_view, 4> public_logs{
    R"(SELECT userId::TEXT AS u, CASE WHEN rating >= 4 THEN 'buy' WHEN rating >= 3 THEN 'view' ELSE 'cart' END AS action,
         movieId::TEXT AS target, make_timestamp(timestamp * 1000000) AS time, rating AS amount, split(genres, '|') AS kinds
       FROM '@/movielens/ratings.csv' JOIN '@/movielens/movies.csv' USING (movieId))",
    R"(SELECT CustomerID::INT::TEXT AS u, CASE WHEN Quantity < 0 THEN 'cart' WHEN Quantity > 6 THEN 'buy' ELSE 'view' END AS action,
         StockCode::TEXT AS target, InvoiceDate AS time, UnitPrice AS amount, [Country, left(Description, 1)] AS kinds
       FROM read_csv('@/online-retail/*.csv', types = {InvoiceNo: TEXT, StockCode: TEXT}) WHERE CustomerID IS NOT NULL)",
    R"(SELECT session::TEXT AS u, CASE x.type WHEN 'clicks' THEN 'view' WHEN 'carts' THEN 'cart' ELSE 'buy' END AS action,
         x.aid::TEXT AS target, make_timestamp(x.ts * 1000) AS time, (x.aid % 100)::DOUBLE AS amount, ['k' || x.aid % 7] AS kinds
       FROM (SELECT session, unnest(events) AS x FROM '@/otto/train.jsonl'))",
    R"(SELECT json->>'user' AS u, CASE json->>'event' WHEN 'ranking' THEN 'view' ELSE 'buy' END AS action,
         coalesce(json->>'item', json->>'$.items[0].id') AS target, make_timestamp((json->>'timestamp')::BIGINT * 1000) AS time,
         json_array_length(json->'items')::DOUBLE AS amount, [left(json->>'id', 1)] AS kinds
       FROM read_ndjson_objects('@/ranklens/events.jsonl.gz') WHERE (json->>'user') IS NOT NULL)"};

/// With the log of `e`, these have a row for each value of a list, each day with an event, and each run of days.
constexpr std::string_view sql_views = R"(
  CREATE TABLE e AS SELECT *, (time + INTERVAL 8 HOUR)::DATE AS day, row_number() OVER (ORDER BY time, id) AS n FROM log;
  CREATE TABLE at_ AS SELECT quantile_disc(time, 0.9) AS t, (t + INTERVAL 8 HOUR)::DATE AS today FROM e;
  CREATE VIEW past AS SELECT * FROM e, at_ WHERE time <= t;
  CREATE VIEW k AS SELECT *, unnest(kinds) AS kind FROM past;
  CREATE VIEW runs AS SELECT u, count(*) AS length, max(day) >= any_value(today) - 1 AS is_live FROM
    (SELECT *, day - row_number() OVER (PARTITION BY u ORDER BY day)::INT AS run FROM (SELECT DISTINCT u, day, today FROM past)) GROUP BY u, run;)";

constexpr std::string_view declared = R"(
cluster: {timezone: Etc/GMT-8}
pipelines: {log: {parse: {format: json, id: id, user: u, action: action, target: target, time: time, timezone: UTC}}}
features:
  n: {fn: count}
  buys: {fn: count, action: buy}
  buy_share: {compute: buys / n}
  idle: {fn: days_since_last}
  stage: {stages: {lost: {idle: {gte: 3}}, keen: {buy_share: {gte: 0.2}}, other: {}}})";

struct function_case {
  std::string_view fields;
  std::string_view sql; ///< Gives a user and a value.
  std::string_view otherwise = "null";
  double slack = 1e-9;
};

constexpr std::array<function_case, 25> function_cases{{
    {"fn: count, action: view, days: 7",
     "SELECT u, count(*) FROM past WHERE action = 'view' AND day > today - 7 GROUP BY u", "0"},
    {"fn: count, of: kinds, where: {amount: {gte: 3, lt: 50}}",
     "SELECT u, count(*) FROM k WHERE amount >= 3 AND amount < 50 GROUP BY u", "0"},
    {"fn: sum, of: amount, window: 300d",
     "SELECT u, sum(amount) FROM past WHERE time > t - INTERVAL 300 DAY GROUP BY u", "0"},
    {"fn: avg, of: amount", "SELECT u, avg(amount) FROM past GROUP BY u"},
    {"fn: min, of: amount, action: [view, cart]", "SELECT u, min(amount) FROM past WHERE action != 'buy' GROUP BY u"},
    {"fn: max, of: time", "SELECT u, epoch_ms(max(time)) FROM past GROUP BY u", "null", 0},
    {"fn: distinct, of: target", "SELECT u, count(DISTINCT target) FROM past GROUP BY u", "0"},
    {"fn: approx_distinct, of: target", "SELECT u, count(DISTINCT target) FROM past GROUP BY u", "0", 0.03},
    {"fn: first, of: target", "SELECT u, arg_min(target, n) FROM past GROUP BY u"},
    {"fn: last, of: amount", "SELECT u, arg_max(amount, n) FROM past GROUP BY u"},
    {"fn: top, of: kinds, limit: 3",
     "SELECT u, list(kind ORDER BY c DESC, kind)[:3] FROM (SELECT u, kind, count(*) c FROM k GROUP BY ALL) GROUP BY u",
     "'[]'"},
    {"fn: recent, of: target, limit: 5",
     "SELECT u, list(target ORDER BY m DESC)[:5] FROM (SELECT u, target, max(n) m FROM past GROUP BY ALL) GROUP BY u",
     "'[]'"},
    {"fn: quantile, of: amount, q: 0.9", "SELECT u, quantile_cont(amount, 0.9) FROM past GROUP BY u"},
    {"fn: count, by: kinds",
     "SELECT u, map(list(kind), list(c)) FROM (SELECT u, kind, count(*) c FROM k GROUP BY ALL) GROUP BY u", "'{}'"},
    {"fn: count, half_life: 200d", "SELECT u, sum(pow(0.5, epoch(t - time) / 86400 / 200)) FROM past GROUP BY u", "0"},
    {"fn: sum, of: amount, half_life: 2d",
     "SELECT u, sum(amount * pow(0.5, epoch(t - time) / 86400 / 2)) FROM past GROUP BY u", "0"},
    {"fn: active_days, days: 400", "SELECT u, count(DISTINCT day) FROM past WHERE day > today - 400 GROUP BY u", "0"},
    {"fn: streak", "SELECT u, length FROM runs WHERE is_live", "0"},
    {"fn: longest_streak", "SELECT u, max(length) FROM runs GROUP BY u", "0"},
    {"fn: days_since_first", "SELECT u, max(today - day) FROM past GROUP BY u"},
    {"fn: days_since_last, action: buy", "SELECT u, min(today - day) FROM past WHERE action = 'buy' GROUP BY u"},
    {"fn: count, days: 300, ago: 2d",
     "SELECT u, count(*) FROM past WHERE day <= today - 2 AND day > today - 302 GROUP BY u", "0"},
    {"fn: count, window: 5d, ago: 36h",
     "SELECT u, count(*) FROM past WHERE time <= t - INTERVAL 36 HOUR AND time > t - INTERVAL 156 HOUR GROUP BY u",
     "0"},
    {"feature: buy_share", "SELECT u, countif(action = 'buy') / count(*) FROM past GROUP BY u"},
    {"feature: stage",
     "SELECT u, CASE WHEN min(today - day) >= 3 THEN 'lost' WHEN 5 * countif(action = 'buy') >= count(*) THEN 'keen' "
     "ELSE 'other' END FROM past GROUP BY u"},
}};

/// Maps in any order, and numbers within a share of each other. With a large share they may also be three apart,
/// as when three pairs of values share registers.
bool is_close(value got, value want, double slack) {
  if (got.is_number() && want.is_number())
    return std::abs(got.number() - want.number()) <=
           slack * std::max<number>(std::abs(want.number()), slack > 0.01 ? 3.5 / slack : 1);
  bool is_same =
      got.is_map() || got.is_list() ? got.kind() == want.kind() && got.size() == want.size() : same(got, want);
  for (const auto [key, content] : got.members())
    is_same = is_same && is_close(content, want[key.text()], slack);
  auto wanted = want.items();
  for (const value item : got.items()) {
    is_same = is_same && is_close(item, *wanted, slack);
    if (is_same)
      ++wanted;
  }
  return is_same;
}

/// One log, in DuckDB and in a node.
class compared_log {
public:
  explicit compared_log(std::string_view source) {
    const std::string file = node_.path("log.jsonl");
    sql(fmt::format(
        "CREATE TABLE log AS SELECT format('{{:07}}', row_number() OVER ()) AS id, * FROM ({}); COPY log TO '{}'; {}",
        source, file, sql_views));
    const outcome imported = node_.run({"import", "--pipeline", "log", file});
    REQUIRE_MESSAGE(imported.status == 0, imported.errors);
    at_ = sql("SELECT epoch_ms(t) FROM at_");
  }

  void restart() { node_.restart(SIGTERM); }

  void compare_functions() {
    const std::string users = sql("SELECT to_json(list(DISTINCT u)) FROM e");
    for (const function_case& each : function_cases)
      compare(ask("profile.query", fmt::format("{}, at: {}, users: {}", each.fields, at_, users)), "values", each.slack,
              fmt::format("SELECT json_group_object(u, coalesce(to_json(v), {}::JSON)) FROM (SELECT DISTINCT u FROM e) "
                          "LEFT JOIN ({}) f(u, v) USING (u)",
                          each.otherwise, each.sql));
  }

  void compare_searches() {
    const std::string target = sql("SELECT mode(target) FROM e");
    const std::string wanted = fmt::format("FROM e WHERE target = '{}' AND action != 'cart'", target);
    const std::string fields = fmt::format("target: '{}', action: [view, buy]", target);
    compare(ask("event.search", fields), "count", 0, "SELECT count(*) " + wanted);
    compare(ask("event.search", fields), "users", 0, "SELECT count(DISTINCT u) " + wanted);
    compare(pages("event.search", fields + ", limit: 37", "events", "id"), "", 0,
            "SELECT to_json(list(id ORDER BY time DESC, u DESC, id DESC)) " + wanted);
    compare(
        ask("event.search", fmt::format("where: {{amount: {{gt: 2}}}}, to: {}, by: [action, kinds], limit: 20", at_)),
        "groups", 0,
        "SELECT to_json(list({action: action, kinds: kind, count: c, users: us} ORDER BY c DESC, action, kind)[:20]) "
        "FROM "
        "(SELECT action, kind, count(*) c, count(DISTINCT u) us FROM k WHERE amount > 2 GROUP BY ALL)");
    compare(ask("event.search", fmt::format("from: {}, by: [day, hour]", at_)), "groups", 0,
            "SELECT to_json(list({day: day, hour: h, count: c, users: us} ORDER BY c DESC, day, h)[:100]) FROM "
            "(SELECT day, hour(time + INTERVAL 8 HOUR) h, count(*) c, count(DISTINCT u) us FROM e, at_ WHERE time >= t "
            "GROUP BY ALL)");
  }

  void compare_segments() {
    const std::string fields = fmt::format("when: {{n: {{gte: 5}}, stage: {{ne: keen}}}}, at: {}", at_);
    const std::string members = "FROM (SELECT u FROM past GROUP BY u HAVING count(*) >= 5 AND (min(today - day) >= 3 "
                                "OR 5 * countif(action = 'buy') < count(*)))";
    compare(ask("profile.segment", fields), "count", 0, "SELECT count(*) " + members);
    const std::string listed = pages("profile.segment", fields + ", limit: 23", "users", "");
    compare(pack(field{value{listed}}.ids()), "", 0, "SELECT coalesce(to_json(list(u ORDER BY u)), '[]') " + members);
    CHECK(value{listed}.size() == field{value{listed}}.ids().size());
  }

  void compare_funnels() {
    for (const bool same_target : {false, true}) {
      const std::string got =
          ask("event.funnel", fmt::format("steps: [view, buy, {{where: {{amount: {{gt: 3}}}}}}], within: 20m{}",
                                          same_target ? ", same: target" : ""));
      std::vector<value> reached;
      for (const value step : value{got}["steps"].items())
        reached.push_back(step["users"]);
      // The earliest second step leaves the most room for the third.
      compare(pack(reached), "", 0,
              fmt::format(R"(
        WITH x AS (SELECT *, {} AS key FROM e), a AS (FROM x WHERE action = 'view'),
          b AS (SELECT a.*, s.n AS second FROM a ASOF JOIN (FROM x WHERE action = 'buy') s ON a.key = s.key AND a.n < s.n WHERE s.time <= a.time + INTERVAL 20 MINUTE),
          c AS (SELECT b.u FROM b ASOF JOIN (FROM x WHERE amount > 3) s ON b.key = s.key AND b.second < s.n WHERE s.time <= b.time + INTERVAL 20 MINUTE)
        SELECT to_json([(SELECT count(DISTINCT u) FROM a), (SELECT count(DISTINCT u) FROM b), (SELECT count(DISTINCT u) FROM c)]))",
                          same_target ? "u || ' ' || target" : "u"));
    }
    compare(ask("event.paths", "action: view, length: 2, gap: 1h"), "paths", 0, R"(
      SELECT to_json(list({path: path, count: c, users: us} ORDER BY c DESC, path)) FROM (SELECT path, count(*) c, count(DISTINCT u) us FROM (
        SELECT u, action, CASE WHEN coalesce(lead(time) OVER w - time > INTERVAL 1 HOUR, true) THEN []
          WHEN coalesce(lead(time, 2) OVER w - lead(time) OVER w > INTERVAL 1 HOUR, true) THEN [lead(action) OVER w]
          ELSE [lead(action) OVER w, lead(action, 2) OVER w] END AS path FROM e WINDOW w AS (PARTITION BY u ORDER BY n))
        WHERE action = 'view' GROUP BY path))");
  }

private:
  std::string sql(std::string_view text) const { return run_sql(text, node_.path("log.duckdb")); }
  std::string ask(std::string_view method, std::string_view fields) const {
    return node_.connect().call(method, from_yaml(fmt::format("{{{}}}", fields)));
  }

  std::string pages(std::string_view method, const std::string& fields, std::string_view list,
                    std::string_view part) const {
    collector all;
    for (std::string cursor; cursor != "null";) {
      const std::string page = ask(method, cursor.empty() ? fields : fmt::format("{}, cursor: {}", fields, cursor));
      for (const value each : value{page}[list].items())
        all.add().put(part.empty() ? each : each[part]);
      cursor = to_json(value{page}["cursor"]);
    }
    return all.as_list();
  }

  void compare(const std::string& result, std::string_view part, double slack, const std::string& query) const {
    const value got = part.empty() ? value{result} : value{result}[part];
    const std::string want = from_json(sql(query));
    CHECK_MESSAGE(is_close(got, value{want}, slack), query, "\n  got ", to_json(got).substr(0, 500), "\n want ",
                  to_json(value{want}).substr(0, 500));
  }

  test_node node_{declared};
  std::string at_;
};

void compare_all(std::string_view source) {
  compared_log log{source};
  log.compare_searches();
  // From here on the answers come from the snapshots and the stored index, and not from the journal.
  log.restart();
  log.compare_functions();
  log.compare_searches();
  log.compare_segments();
  log.compare_funnels();
}

TEST_CASE("functions, searches, segments, funnels and paths equal SQL" * doctest::test_suite("duckdb")) {
  compare_all(made_up_log);
}

TEST_CASE("they equal SQL on the public logs too" * doctest::test_suite("logs") * doctest::skip()) {
  const char* const folder = std::getenv("TROUPE_LOGS");
  REQUIRE(folder != nullptr);
  for (const std::string_view source : public_logs) {
    CAPTURE(source);
    compare_all(absl::StrReplaceAll(std::string{source}, {{"@", folder}}));
  }
}

} // namespace
} // namespace troupe::testing
