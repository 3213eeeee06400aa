#include "tests/check.hpp"

namespace troupe::testing {
namespace {

TEST_CASE("event.put counts an id once, and names each event that it rejects") {
  test_node node{"events: {keep: 3650d}\nfeatures: {n: {fn: count}}"};
  const std::string batch = fmt::format(R"({{events: [
    {{id: 1, user: 42, action: a}}, {{user: '', action: a}}, {{id: '1', user: '42', action: a}}, {{id: 1, user: 42, action: b}},
    {{user: 42, action: a, time: '2999-01-01'}}, {{user: 42, action: a, time: '1999-01-01'}}, {{user: 42, action: a, atrs: {{}}}},
    {{user: 42, action: a, attrs: {{x: {{y: 1}}}}}}, {{user: 42, action: a, attrs: {{x: {}}}}}, {{id: 1, user: 43, action: b}}]}})",
                                        std::string(70'000, 'x'));
  const std::string result = node.ask("event.put", batch);
  for (const std::string_view part :
       {R"({"accepted":2,"duplicates":1,)", R"({"index":1,"message":"user is empty"})",
        R"({"index":3,"message":"conflict)", "more than a day ahead", "older than events.keep",
        R"(the nearest is \"attrs\")", R"({"index":7,"message":"attr \"x\" holds a map)",
        R"({"index":8,"message":"the event is larger than 64 KiB"})"})
    CHECK_CONTAINS(result, part);
  CHECK(node.ask("profile.get", "{user: 42}") == R"({"known":true,"features":{"n":1}})");
  CHECK(node.ask("profile.get", "{user: nobody}") == R"({"known":false,"features":{"n":0}})");
  CHECK(node.ask("profile.get", "{user: 42, features: [m]}") == "not_found");
}

TEST_CASE("events with neither id nor time keep their order") {
  test_node node{"features: {first: {fn: first, of: target}, last: {fn: last, of: target}}"};
  node.ask(
      "event.put",
      "{events: [{user: u, action: a, target: z}, {user: u, action: a, target: m}, {user: u, action: a, target: a}]}");
  CHECK(node.get("profile.get", "{user: u}", "features") == R"({"first":"z","last":"a"})");
}

TEST_CASE("profile.query answers for many users, known or not") {
  test_node node;
  collector events;
  std::vector<std::string> users{"nobody", "u7"};
  for (int index = 0; index < 1000; ++index) {
    users.push_back(fmt::format("u{}", index));
    events.add().put_map("user", users.back(), "action", "buy", "attrs", raw{pack_map("amount", index)});
  }
  rpc_client client = node.connect();
  client.call("event.put", pack_map("events", raw{events.as_list()}));
  const std::string result =
      client.call("profile.query", pack_map("users", users, "fn", "max", "of", "amount", "window", "1h"));
  const value values = value{result}["values"];
  CHECK(values.size() == 1001);
  CHECK(values["nobody"].is_nil());
  for (int index = 0; index < 1000; ++index)
    REQUIRE(values[fmt::format("u{}", index)].integer() == index);
  CHECK(node.ask("profile.query", "{users: [], fn: count}") == R"({"values":{}})");
  CHECK(node.ask("profile.query", "{users: [u1], fn: cuont}") == "bad_request");
}

TEST_CASE("the status reports fields that features cannot use") {
  test_node node{"features: {spend: {fn: sum, of: amout, action: buy}, liked: {fn: count, where: {stars: {gte: 4}}}}"};
  node.ask(
      "event.put",
      "{events: [{user: u, action: buy, attrs: {amount: 5, stars: '5'}}, {user: u, action: view, attrs: {stars: 1}}]}");
  CHECK(node.get("cluster.status", "{}", "warnings") ==
        R"([{"message":"feature \"liked\": \"stars\" has another type than its `where` tests for","count":1},)"
        R"({"message":"feature \"spend\": \"amout\" is missing","count":1}])");
}

TEST_CASE("a sleeping user's events expire, and declared features outlive them") {
  test_node node{"features: {n: {fn: count}}"};
  CHECK(node.get("event.put", "{events: [{user: u, action: a}]}", "accepted") == "1");
  node.restart(SIGTERM);
  node.write_config("events: {keep: 1s}\nfeatures: {n: {fn: count}}");
  REQUIRE(node.run({"apply", node.path("cluster.yaml"), "--delete"}).status == 0);
  // Asking about the user would wake it, so only the journal is watched.
  wait_until("the sweep", [&] { return node.get("cluster.status", "{}", "nodes.0.journal_tail") != "0"; });
  node.restart(SIGKILL);
  CHECK(node.get("actor.inspect", "{kind: profile, key: u}", "state") ==
        R"({"events":0,"oldest":null,"newest":null,"features":{"n":1},"rules":null,"erased_at":null})");
}

} // namespace
} // namespace troupe::testing
