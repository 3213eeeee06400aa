#include "schemas/commands.hpp"
#include "tests/check.hpp"

#include <numeric>

namespace troupe::testing {
namespace {

std::string request(int id, std::string_view method, const std::string& fields) {
  return pack_list(0, id, method, raw{pack_list(raw{fields})});
}

TEST_CASE("requests may be pipelined, cut anywhere, and spelt as stock clients spell them") {
  const test_node node;
  rpc_client client = node.connect();
  const std::string bytes = pack_list(0, 1, blob{"ping"}, raw{pack_list()}) +
                            pack_list(2, "no.such", raw{pack_list()}) + pack_list(0, 2, "ping") +
                            request(3, "ping", pack_list());
  for (const char& byte : bytes)
    client.socket().send({&byte, 1});
  for (std::uint64_t id = 1; id <= 3; ++id) {
    const auto [answered, outcome, method] = client.receive();
    CHECK(answered == id);
    CHECK(shown(outcome) == R"("pong")");
  }
}

TEST_CASE("a notification is carried out, even if its sender leaves at once") {
  test_node node;
  node.connect().socket().send(pack_list(2, "event.put", raw{from_yaml("[{events: [{user: u, action: a}]}]")}));
  wait_until("the event", [&] { return node.get("profile.get", "{user: u}", "known") == "true"; });
  CHECK(node.get("profile.events", "{user: u}", "events.0.action") == "a");
}

TEST_CASE("a client that has finished sending still gets its answers") {
  const test_node node;
  rpc_client client = node.connect();
  client.send("event.put", from_yaml("{events: [{user: u, action: a}]}"));
  std::vector<int> users(100'000);
  std::iota(users.begin(), users.end(), 0);
  client.send("profile.query", pack_map("users", users, "fn", "count"));
  client.socket().stop_sending();
  CHECK(client.receive().outcome);
  CHECK(client.receive().outcome);
  CHECK(refusal_from([&] { client.receive(); }) == "the node closed the connection");
}

TEST_CASE("bytes that are no request, or break a limit, get an error and a closed connection") {
  test_node node;
  const std::string start = pack_list(0, 7, "event.put", raw{});
  for (const std::string& bytes :
       {std::string{"\xc1"}, std::string{"GET / HTTP/1.1\r\n\r\n"}, pack_list(9, 9), start + "\xdd\xff\xff\xff\xff",
        start + std::string(5000, '\x91'), start + pack(std::string(17 * mib, 'x'))}) {
    rpc_client client = node.connect();
    client.socket().send(bytes);
    CHECK(shown(client.receive().outcome) == "bad_request");
    CHECK(refusal_from([&] { client.receive(); }) == "the node closed the connection");
  }
  CHECK(node.ask("ping") == R"("pong")");
}

TEST_CASE("a faulty command says what is wrong, and the connection goes on") {
  test_node node;
  CHECK(node.refusal_of("profile.gt", "{}") == R"(unknown command "profile.gt"; the nearest is "profile.get")");
  CHECK(node.refusal_of("event.put", "{evnts: []}") == R"(unknown key "evnts"; the nearest is "events")");
  CHECK_CONTAINS(node.refusal_of("profile.get", "{}"), "user: is required");
  CHECK_CONTAINS(node.refusal_of("profile.get", "{user: u, at: soon}"), R"(at: "soon" is not a time)");
  CHECK_CONTAINS(node.refusal_of("profile.get", fmt::format("{{user: {}}}", std::string(257, 'x'))),
                 "the limit is 256");
  CHECK(node.get("cluster.locate", "{user: u}", "copies") == R"(["a"])");
}

TEST_CASE("random fields never bring the node down, nor an actor") {
  test_node node{"hosts: {h: {driver: line, address: '127.0.0.1:1', reset: none}}\nterminals: [{terminal_no: u, "
                 "agent_id: u, host: h}]"};
  std::vector<std::string> values;
  for (const char* yaml : {"u",
                           "h",
                           "count",
                           "profile",
                           "''",
                           "0",
                           "-1",
                           "1.5",
                           "18446744073709551615",
                           "true",
                           "[]",
                           "[u]",
                           "[[u]]",
                           "{}",
                           "{u: {gt: []}}",
                           "[{user: u, action: u}]",
                           "'9223372036854775807:x'",
                           "u:1:f",
                           "[[tables, u, u]]",
                           "[{commands: 1, per: 1s}]",
                           "'2026-01-01'"})
    values.push_back(from_yaml(yaml));
  rpc_client client = node.connect();
  CHECK(node.ask("terminal.renew", "{lease: nonsense}") != "unavailable");
  dice random{1};
  for (int round = 0; round < 20'000; ++round) {
    const command_spec command = random.pick(all_commands());
    collector fields;
    for (const field_spec& spec : command.fields)
      if (spec.name == "wait")
        fields.add().put_all("wait", 0);
      else if (spec.required || random.one_in(3))
        fields.add().put_all(spec.name, raw{random.one_in(2) ? values[0] : random.pick(values)});
    const answer outcome = client.ask(command.name, fields.as_map());
    REQUIRE_MESSAGE(shown(outcome) != "unavailable", command.name, ": ", outcome.error().message);
  }
  CHECK(node.stop(SIGTERM) == 0);
}

TEST_CASE("a client that does not read is held back, and harms nobody") {
  test_node node;
  rpc_client reader = node.connect();
  for (int index = 0; index < 10; ++index)
    reader.call("event.put",
                pack_map("events", raw{pack_list(raw{pack_map("user", "u", "action", "a", "attrs",
                                                              raw{pack_map("text", std::string(50'000, 'x'))})})}));
  rpc_client stuck = node.connect();
  std::string burst;
  for (int id = 0; id < 400; ++id)
    burst += request(id, "profile.events", pack_map("user", "u"));
  stuck.socket().send(burst + request(400, "event.put", from_yaml("{events: [{user: late, action: a}]}")));
  for (int round = 0; round < 200; ++round)
    REQUIRE(node.get("profile.get", "{user: late}", "known") == "false");
  for (int id = 0; id <= 400; ++id)
    REQUIRE(stuck.receive().outcome);
  CHECK(node.get("profile.get", "{user: late}", "known") == "true");
}

} // namespace
} // namespace troupe::testing
