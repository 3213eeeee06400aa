#include "runtime/store/database.hpp"
#include "schemas/placement.hpp"
#include "tests/scripted_host.hpp"
#include "tests/support/stored_bytes.hpp"

namespace troupe::testing {
namespace {

/// Lays a folder out as format 1 did: one event in a snapshot, one in the journal, a table, and a terminal
/// that a command added. Nothing here may use the code that writes today's format.
void write_format_1(const std::filesystem::path& folder) {
  std::filesystem::create_directory(folder);
  write_file(folder / "FORMAT", "troupe 1\n");
  const std::size_t shard = index_of(shard_of("u"));
  const std::string body = pack(false, "view", "s1", raw{pack_map()}, raw{pack_map()});
  constexpr std::int64_t time = 1'700'000'000'000;

  database{folder / "catalog.mdb"}.write([](database::changes& out) {
    out.put("v", pack(4));
    out.put("e\2h", pack(2, 2, true, raw{pack_map("driver", "line", "address", "127.0.0.1:1", "reset", "none")}));
    out.put("e\3T1", pack(3, 3, false, raw{pack_map("terminal_no", "T1", "agent_id", "A", "host", "h")}));
    out.put("e\4n", pack(2, 2, true, raw{pack_map("fn", "count")}));
    out.put("e\5shops", pack(2, 2, true, raw{from_yaml("{columns: [name], rows: {s1: [Tea House]}}")}));
    out.put("e\6p", pack(2, 2, true, raw{from_yaml("{transform: [{lookup: shops, by: target}]}")}));
  });
  database{folder / "snapshots.mdb"}.write([&](database::changes& out) {
    out.put("h" + sortable(shard, 2) + "\1u",
            pack(1, 7, time, time, blob{pack(time, "saved", blob{body})}, std::nullopt));
  });
  database{folder / "journal.mdb"}.write([&](database::changes& out) {
    packer marker;
    marker.put(5);
    for (std::size_t index = 0; index < shard_count; ++index)
      marker.put_all(1, index == shard ? 7 : 0);
    out.put("m", marker.bytes());
    out.put("r" + sortable(6, 8), pack(0, 1, shard, 1, 8, 1, 1, "u", blob{pack(0, time + 1, "journalled", raw{body})}));
  });
}

TEST_CASE("a data folder of format 1 opens whole") {
  test_node node{"features: {m: {fn: count}}", false};
  write_format_1(node.path("data"));
  CHECK(run_troupe({"verify", node.path("data")}).status == 0);
  node.start();
  CHECK(node.get("event.put", "{pipeline: p, events: [{id: later, user: u, action: view, target: s1}]}", "accepted") ==
        "1");
  CHECK(node.get("profile.events", "{user: u}", "events.0.attrs.name") == "Tea House");
  for (const int signal : {SIGKILL, SIGTERM}) {
    node.restart(signal);
    CHECK(node.get("profile.get", "{user: u}", "features") == R"({"m":3,"n":3})");
    CHECK(node.get("terminal.list", "{}", "terminals.0.terminal_no") == "T1");
  }
  CHECK(read_file(node.path("data/FORMAT")) == "troupe 6\n");
}

void unpack_folder(int format, const test_node& into) {
  REQUIRE(process{{"tar", "-xf", fmt::format(TROUPE_SOURCE "/tests/formats/{}.tar.xz", format), "-C", into.path("")}}
              .wait() == 0);
  CHECK(run_troupe({"verify", into.path("data")}).status == 0);
}

// Each folder was written by the release of its format, which was then killed. User u has an event that expired
// and one in the journal, and user big has two pages of them. From format 3, u has had a reward.
TEST_CASE("the data folders that earlier releases wrote open whole") {
  for (const int format : {2, 3}) {
    CAPTURE(format);
    test_node node{"", false};
    unpack_folder(format, node);
    // A file with no definitions would take theirs away.
    write_file(node.path("shops.csv"), "id,name\ns1,Tea House\n");
    node.write_config(fmt::format(
        "features: {{n: {{fn: count}}, spend: {{fn: sum, of: amount, days: 36500}}, shops: {{fn: distinct, of: "
        "target}}, first: {{fn: first, of: target}}}}\n"
        "tables: {{shops: {{file: shops.csv, key: id}}}}\npipelines: {{p: {{transform: [{{lookup: shops, by: "
        "target}}]}}}}\n"
        "rules: {{first: {{action: buy, once: ever, emit: rewards}}}}\nexports: {{lake: {{folder: lake}}}}"));
    node.start();
    for (const int signal : {SIGKILL, SIGTERM, SIGKILL}) {
      CHECK(node.ask("profile.get", "{user: u}") ==
            R"({"known":true,"features":{"first":"gone","n":2,"shops":2,"spend":3.5}})");
      CHECK(node.get("profile.events", "{user: u}", "events.0.attrs.name") == "Tea House");
      CHECK(node.get("event.search", "{target: s1}", "count") == "101");
      CHECK(node.get("event.put", "{events: [{id: 7, user: big, action: view, target: s1, time: 1700000000007}]}",
                     "duplicates") == "1");
      CHECK(node.get("stream.tail", "{stream: rewards}", "items.0.user") == (format < 3 ? "null" : "u"));
      wait_until("the export", [&] { return node.get("cluster.status", "{}", "exports.0.complete_at") != "null"; });
      node.restart(signal);
    }
    process counter{{"sh", "-c", R"(gzip -dc "$0"/dt=*/*/* | wc -l)", node.path("lake")}};
    counter.wait();
    CHECK(counter.output() == "301\n");
  }
}

// Each was written by the release of its format. User u has had a reward, and has an event in the journal. User big
// has two pages of events, user gone was deleted, and a command added the terminal T0 and logged it out.
TEST_CASE("the data folders and backups of later formats open whole, and then show no password") {
  const scripted_host host{host_protocol::line};
  test_node node{"cluster: {secret: fixture-secret, timezone: UTC}\n" + host.host_entry() +
                     "features: {n: {fn: count}}\ntables: {shops: {file: shops.csv, key: id}}\n"
                     "rules: {first: {action: buy, once: ever, emit: rewards}}",
                 false};
  write_file(node.path("shops.csv"), "id,name\ns1,Tea House\n");
  SUBCASE("format 4") {
    unpack_folder(4, node);
    CHECK(is_anywhere_in(node.path("data"), "sesame"));
  }
  SUBCASE("format 5") { unpack_folder(5, node); }
  SUBCASE("format 6") { unpack_folder(6, node); }
  const auto restore = [&](const char* backup) {
    REQUIRE(run_troupe({"restore", backup, "--config", node.path("cluster.yaml")}).status == 0);
  };
  SUBCASE("a backup of format 5") { restore(TROUPE_SOURCE "/tests/formats/5.backup"); }
  SUBCASE("a backup of format 6") { restore(TROUPE_SOURCE "/tests/formats/6.backup"); }
  node.start();
  CHECK(node.run({"apply", node.path("cluster.yaml")}).status == 0);
  node.ask("cluster.resume");
  CHECK(node.get("terminal.list", "{}", "terminals.0.state") == "logged_out");
  node.ask("terminal.login", "{terminal_no: T0}");
  for (const int signal : {SIGKILL, SIGTERM}) {
    CHECK(node.get("terminal.run", "{agent_id: A, commands: [SHOW], wait: 1m}", "replies.0") == "OK");
    CHECK(node.get("profile.get", "{user: u}", "features.n") == "2");
    CHECK(node.get("profile.events", "{user: u}", "events.0.attrs.name") == "Tea House");
    CHECK(node.get("event.search", "{target: s1}", "count") == "101");
    CHECK(node.get("event.put", "{events: [{id: g, user: gone, action: view, time: 1700000000000}]}", "accepted") ==
          "0");
    CHECK(node.get("stream.tail", "{stream: rewards}", "items.0.user") == "u");
    node.restart(signal);
    CHECK_FALSE(is_anywhere_in(node.path("data"), "sesame"));
  }
}

} // namespace
} // namespace troupe::testing
