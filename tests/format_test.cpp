#include "runtime/store/database.hpp"
#include "schemas/placement.hpp"
#include "tests/check.hpp"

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
  node.start();
  CHECK(node.get("event.put", "{pipeline: p, events: [{id: later, user: u, action: view, target: s1}]}", "accepted") ==
        "1");
  CHECK(node.get("profile.events", "{user: u}", "events.0.attrs.name") == "Tea House");
  for (const int signal : {SIGKILL, SIGTERM}) {
    node.restart(signal);
    CHECK(node.get("profile.get", "{user: u}", "features") == R"({"m":3,"n":3})");
    CHECK(node.get("terminal.list", "{}", "terminals.0.terminal_no") == "T1");
  }
  CHECK(read_file(node.path("data/FORMAT")) == "troupe 3\n");
}

} // namespace
} // namespace troupe::testing
