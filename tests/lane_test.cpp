#include "tests/check.hpp"

namespace troupe::testing {
namespace {

std::string batch_of(std::string_view action, std::size_t first, std::size_t count) {
  collector events;
  for (std::size_t id = first; id < first + count; ++id)
    events.add().put_map("id", id, "user", fmt::format("{}{}", action, id % 100), "action", action);
  return pack_map("events", raw{events.as_list()});
}

TEST_CASE("in a flood, core actions are all taken, and the rest are taken whole or told busy") {
  test_node node{"events: {core: [pay]}"};
  rpc_client flood = node.connect();
  rpc_client core = node.connect();
  std::size_t sent = 0;
  std::size_t taken = 0;
  std::size_t payments = 0;
  std::size_t shed = 0;
  wait_until("some to be shed", [&] {
    for (int count = 0; count < 30; ++count)
      flood.queue("event.put", batch_of("view", 3000 * sent++, 3000));
    flood.send("ping");
    core.call("event.put", batch_of("pay", payments++, 1));
    for (int count = 0; count < 31; ++count) {
      const answer outcome = flood.receive().outcome;
      taken += outcome ? value{*outcome}["accepted"].natural() : 0;
      shed += shown(outcome) == "busy" ? 1U : 0U;
    }
    return shed > 0;
  });
  CHECK(taken == 3000 * (sent - shed));
  CHECK(node.get("event.search", "{action: view, limit: 0}", "count") == std::to_string(taken));
  CHECK(node.get("event.search", "{action: pay, limit: 0}", "count") == std::to_string(payments));
}

TEST_CASE("a large batch in the bulk lane gets each event's own verdict") {
  test_node node{"events: {core: pay}"};
  node.ask("event.put", "{events: [{id: 700, user: view0, action: view}, {id: 30001, user: view1, action: other}]}");
  const std::string outcome = node.connect().call("event.put", batch_of("view", 0, 40'000));
  CHECK(value{outcome}["accepted"].natural() == 39'998);
  CHECK(value{outcome}["duplicates"].natural() == 1);
  CHECK(part_of(value{outcome}, "rejected.0.index") == "30001");
}

} // namespace
} // namespace troupe::testing
