#include "tests/check.hpp"
#include "tests/support/stream_reading.hpp"

namespace troupe::testing {
namespace {

constexpr std::string_view feed_definitions =
    R"(streams: {brief: {max_age: 200ms}, slim: {fields: {who: user, paid: amount}}}
pipelines:
  feed:
    send: [profiles, {stream: all}, {stream: 'by.{action}', action: [view, buy]}, {stream: slim, where: {amount: {gt: 5}}}, {stream: brief}])";

struct stream_fixture {
  void put(std::string_view events) {
    REQUIRE(node.get("event.put", fmt::format("{{pipeline: feed, events: [{}]}}", events), "rejected") == "[]");
  }
  /// Gives the ids, and keeps the receipt.
  std::string read(std::string_view more = {}) {
    const std::string batch = ask("stream.read", fmt::format("{{stream: all, group: g, {}}}", more));
    receipt = value{batch}["receipt"].text();
    std::vector<std::string> ids;
    for (const value item : value{batch}["items"].items())
      ids.emplace_back(item["id"].text());
    return joined(ids);
  }
  void acknowledge(std::string_view more = {}) {
    ask("stream.ack", fmt::format("{{receipt: '{}', {}}}", receipt, more));
  }

  test_node node{feed_definitions};
  asker ask = asking(node.address());
  std::string receipt;
};

TEST_CASE_FIXTURE(stream_fixture, "senders split events by action and by condition, each stream with its own fields") {
  put("{id: a, user: u, action: view}, {id: b, user: u, action: buy, attrs: {amount: 9}}, {id: c, user: v, action: "
      "buy, attrs: {amount: 1}}");
  CHECK(joined(drain(node.address(), "all", 3, "id")) == "a b c");
  CHECK(joined(drain(node.address(), "by.buy", 2, "id")) == "b c");
  CHECK(joined(drain(node.address(), "slim", 1, "")) == R"({"who":"u","paid":9})");
  CHECK_CONTAINS(node.refusal_of("stream.read", "{stream: slin, group: g}"), "slim");
}

TEST_CASE_FIXTURE(stream_fixture, "items come again until they are acknowledged, and a user's come in order") {
  put("{id: a, user: u, action: x}, {id: b, user: u, action: x}, {id: c, user: v, action: x}");
  CHECK(read("limit: 1") == "a");
  const std::string first = receipt;
  CHECK(read() == "c");
  acknowledge();
  CHECK(node.get("stream.list", "{stream: all}", "streams.0.groups.0.lag") == "2");
  receipt = first;
  acknowledge("retry: true");
  CHECK(read("ack_within: 50ms") == "a b");
  CHECK(read("wait: 30s") == "a b");
  node.restart(SIGKILL);
  ask = asking(node.address());
  CHECK(read() == "a b");
  acknowledge();
  node.restart(SIGKILL);
  ask = asking(node.address());
  CHECK(read().empty());
  CHECK(node.ask("stream.ack", "{receipt: nonsense}") == "bad_request");
}

TEST_CASE_FIXTURE(stream_fixture, "a group can seek, and its old receipts then acknowledge nothing") {
  put("{id: a, user: u, action: x}");
  CHECK(read() == "a");
  ask("stream.seek", "{stream: all, group: g, from: beginning}");
  acknowledge();
  CHECK(read() == "a");
  const moment between = read_clocks().wall + 2ms;
  wait_until("the clock to move", [&] { return read_clocks().wall > between; });
  put("{id: b, user: u, action: x}");
  ask("stream.seek", fmt::format("{{stream: all, group: g, from: {}}}", between.time_since_epoch().count()));
  CHECK(read() == "b");
  ask("stream.seek", "{stream: all, group: g, from: end}");
  CHECK(read().empty());
  ask("stream.forget", "{stream: all, group: g}");
  CHECK(node.get("stream.list", "{stream: all}", "streams.0.groups") == "[]");
}

TEST_CASE_FIXTURE(stream_fixture, "a waiting read and a subscription get items as they come") {
  rpc_client waiting = node.connect();
  waiting.call("stream.read", from_yaml("{stream: all, group: w}"));
  waiting.send("stream.read", from_yaml("{stream: all, group: w, wait: 50s}"));
  rpc_client pushed = node.connect();
  pushed.call("stream.subscribe", from_yaml("{stream: all, group: p}"));
  put("{id: a, user: u, action: x}");
  CHECK(part_of(value{*waiting.receive().outcome}, "items.0.id") == "a");
  const rpc_client::response push = pushed.receive();
  CHECK(push.method == "stream.items");
  CHECK(part_of(value{*push.outcome}, "items.0.id") == "a");
  CHECK_CONTAINS(node.run({"shell", "-c", "streams"}).output, "by.view");
  CHECK(node.get("stream.tail", "{stream: all}", "items.0.id") == "a");
}

TEST_CASE_FIXTURE(stream_fixture, "past max_age items go, and the group is told how many it missed") {
  ask("stream.read", "{stream: brief, group: slow}");
  put("{id: a, user: u, action: x}, {id: b, user: u, action: x}");
  wait_until("the items to expire",
             [&] { return node.get("stream.list", "{stream: brief}", "streams.0.items") == "0"; });
  CHECK(node.get("stream.list", "{stream: brief}", "streams.0.groups.0.dropped") == "2");
  CHECK(node.get("stream.list", "{stream: all}", "streams.0.items") == "2");
}

TEST_CASE_FIXTURE(stream_fixture, "a long stream is read whole and in order, across snapshots and restarts") {
  std::vector<std::string> expected;
  for (int round = 0; round < 3; ++round) {
    collector events;
    for (int index = 0; index < 3000; ++index)
      events.add().put_map("id", expected.emplace_back(std::to_string(expected.size())), "user", index % 7, "action",
                           "x");
    node.connect().call("event.put", pack_map("pipeline", "feed", "events", raw{events.as_list()}));
    node.restart(round == 1 ? SIGKILL : SIGTERM);
  }
  CHECK(drain(node.address(), "all", expected.size(), "id") == expected);
}

} // namespace
} // namespace troupe::testing
