#include "tests/check.hpp"

#include <zlib.h>

namespace troupe::testing {
namespace {

struct import_fixture {
  import_fixture() {
    write_file(node.path("shops.csv"), "Shop_ID,Stars,kinds\n1,3,\"tea|cake\"\n2,5,tea\n");
    node.start();
  }

  outcome import(std::string_view content, const std::string& pipeline = "csv") const {
    write_file(node.path("rows"), content);
    return node.run({"import", "--pipeline", pipeline, node.path("rows")});
  }
  std::string features(std::string_view at = "2026-03-02") {
    return node.get("profile.get", fmt::format("{{user: 7, at: '{}'}}", at), "features");
  }

  test_node node{R"(cluster: {timezone: Asia/Shanghai}
tables: {shops: {file: shops.csv, key: shop_id}}
features:
  kinds: {fn: distinct, of: kinds}
  n: {fn: count, window: 1d}
  spend: {fn: sum, of: amount, where: {stars: 3}}
pipelines:
  csv:
    parse: {format: csv, user: uid, action: {value: buy}, target: shop, time: ts}
    transform: &steps [{lookup: shops, by: shop}, {split: kinds, separator: '|'}]
  bare:
    parse: {format: csv, columns: [uid, shop, ts, amount], user: uid, action: {value: buy}, target: shop, time: ts, timezone: UTC}
    transform: *steps
  json:
    parse: {format: jsonl, user: who.id, action: {value: buy}, target: shop, time: ts}
    transform: *steps)",
                 false};
};

std::string counts(int accepted, int duplicates, int rejected) {
  return fmt::format(R"({{"accepted":{},"duplicates":{},"rejected":{}}})"
                     "\n",
                     accepted, duplicates, rejected);
}

constexpr std::string_view clean =
    "uid,shop,ts,amount\n7,1,2026-03-01 09:00,2.5\n7,1,2026-03-01 09:00,2.5\n7,2,2026-03-01 10:00,1200.5\n";

TEST_CASE_FIXTURE(import_fixture, "identical rows are two events, and a second or resumed import adds nothing twice") {
  CHECK(import(clean.substr(0, clean.find("2.5\n") + 4)).output == counts(1, 0, 0));
  const outcome rest = import(clean);
  CHECK(rest.output == counts(2, 1, 0));
  CHECK(rest.status == 0);
  CHECK(node.run({"import", "--pipeline", "csv", "-"}, clean).output == counts(0, 3, 0));
  CHECK(features() == R"({"kinds":2,"n":3,"spend":5})");
}

TEST_CASE_FIXTURE(import_fixture, "a file as people save it gives the same events as a clean one") {
  import(clean);
  for (const std::string_view variant : {"\xef\xbb\xbfuid,shop,ts,amount\r\n7,1,2026-03-01 09:00,2.5\r\n7,1,2026-03-01 "
                                         "09:00,2.5\r\n7,2,2026-03-01 10:00,1200.5",
                                         "uid,shop,ts,amount\r7,1,2026-03-01 09:00,2.5\r\r7,1,2026-03-01 "
                                         "09:00,2.50\r,,,\r7,2,2026-03-01 10:00,\"1,200.5\"\r",
                                         "sep=;\nSales, March\n\nUID;Shop;TS;Amount;\n7;1;2026/03/01 "
                                         "09:00;2,5;\n7;1;2026/03/01 09:00;2,5;\n7;2;2026/03/01 10:00;1.200,5;\n",
                                         "amount\tts\tuid\tshop\n2.5\t1772326800\t7.0\t1.0\n 2.5 "
                                         "\t1772326800000\t\"7\"\t1\n1200.5\t2026-03-01T02:00Z\t7\t2\n"}) {
    CAPTURE(variant);
    CHECK(import(variant).output == counts(0, 3, 0));
  }
  CHECK(import("7,1,2026-03-01 01:00,2.5\n", "bare").output == counts(0, 1, 0));
  CHECK(import(R"({"who": {"id": 7}, "shop": "1", "ts": 1772326800, "attrs": {"amount": 2.5, "none": null}})", "json")
            .output == counts(0, 1, 0));

  gzFile zipped = gzopen(node.path("rows.gz").c_str(), "wb");
  gzwrite(zipped, clean.data(), clean.size());
  gzclose(zipped);
  CHECK(node.run({"import", "--pipeline", "csv", node.path("rows.gz")}).output == counts(0, 3, 0));
  std::filesystem::resize_file(node.path("rows.gz"), 50);
  CHECK_CONTAINS(node.run({"import", "--pipeline", "csv", node.path("rows.gz")}).errors, "unexpected end of file");
}

TEST_CASE_FIXTURE(import_fixture, "each rejected row is named with its line and reason, and costs no other") {
  const outcome done = import("uid,shop,ts,amount,note\n"
                              ",1,2026-03-01,1,\n"
                              "7,1,,1,\n"
                              "7,1,01/03/2026,1,\n"
                              "7,1,2026-03-01 01:00,1,\"two\nlines\"\n"
                              "7,1,2026-03-01,1,\"never closed\n"
                              "7,9,2026-03-01 02:00,2,007\n"
                              "7,1,2026-03-01\n"
                              "7,1,2026-03-01,\"1,234\",\n"
                              "7,1,2999-03-01,1,\n"
                              "7,1,2026-03-01,1,caf\xe9\n");
  CHECK(done.output == counts(2, 0, 8));
  CHECK(done.status == 1);
  for (const std::string_view part :
       {"rows:2: the user is blank", "rows:3: the time is blank",
        R"(rows:4: "01/03/2026" does not say which is the day)", "rows:7: a quote opens a cell",
        "rows:9: the row has 3 cells", R"(rows:10: "1,234" in column "amount" could be two numbers)",
        "rows:11: time 2999", "rows:12: the row is not UTF-8",
        R"(warning: table "shops" has no row for the event's target, in 1 event)"})
    CHECK_CONTAINS(done.errors, part);
  CHECK(node.get("profile.events", "{user: 7}", "events.0.attrs") == R"({"amount":2,"note":"007"})");
  CHECK(node.get("profile.events", "{user: 7}", "events.1.attrs.note") == "two\nlines");
}

TEST_CASE_FIXTURE(import_fixture, "a file that cannot be read is refused with its cause and status 2") {
  for (const auto& [content, cause] : std::map<std::string, std::string>{
           {"", "is empty"},
           {"uid,shopp,ts\n7,1,2026-03-01\n", R"(unknown column "shop"; the nearest is "shopp")"},
           {"7,1,2026-03-01\n", "has no header row"},
           {"uid,shop,ts,x,x\n", R"(two columns named "x")"},
           {std::string{"\xff\xfeu\0i\0d\0", 8}, "UTF-16"}}) {
    const outcome refused = import(content);
    CHECK(refused.status == 2);
    CHECK_CONTAINS(refused.errors, cause);
  }
  CHECK(import(clean, "cvs").status == 2);
}

TEST_CASE_FIXTURE(import_fixture, "the edges of a window are the same for live and imported events") {
  std::string rows = "uid,shop,ts\n";
  for (const std::string_view time : {"2026-02-28 23:59:59.999", "2026-03-01 00:00", "2026-03-01 00:00:00.001",
                                      "2026-03-01 23:59:59.999", "2026-03-02 00:00", "2026-03-02 00:00:00.001"}) {
    rows += fmt::format("7,1,{}\n", time);
    node.ask("event.put", fmt::format("{{events: [{{user: live, action: buy, time: '{}'}}]}}", time));
  }
  import(rows);
  CHECK_CONTAINS(features(), R"("n":3)");
  for (const auto& [span, count] : {std::pair{"window: 1d", 3}, {"days: 1", 1}, {"days: 2", 4}})
    CHECK(node.get("profile.query", fmt::format("{{users: [7, live], fn: count, {}, at: '2026-03-02'}}", span),
                   "values") == fmt::format(R"({{"7":{0},"live":{0}}})", count));
}

} // namespace
} // namespace troupe::testing
