#include "tests/check.hpp"
#include "tests/support/web_node.hpp"

namespace troupe::testing {
namespace {

const std::string audited_services = admin_service + service("app", "allow: [profile.get, profile.query]");

TEST_CASE("the audit trail says who read what, and who was refused") {
  web_node node{audited_services};
  node.ask("profile.get", "{user: nobody}");
  node.ask("auth", "{token: wrong}");
  node.as("app").ask("profile.get", "{user: 7}");
  node.ask("profile.events", "{user: u2}");
  post_to(node.port, "/api/profile.get", R"({"user": "u3"})", bearer("app"));
  node.as("admin").ask("event.search", fmt::format("{{action: pay, target: [{}]}}",
                                                   fmt::join(std::vector<std::string>(1200, "t"), ", ")));
  node.restart(SIGTERM);
  const auto found = [&](std::string_view fields, std::string_view part) {
    return node.as("admin").get("audit.search", fields, fmt::format("records.0.{}", part));
  };
  CHECK(found("{subject: 7}", "service") == "app");
  CHECK(found("{subject: 7}", "subjects") == R"(["7"])");
  CHECK(found("{command: event.search}", "subjects.0") == R"(action="pay")");
  CHECK(found("{subject: u3}", "client") == "127.0.0.1");
  CHECK(found("{service: app, outcome: denied}", "command") == "profile.events");
  CHECK(found("{service: app, outcome: denied}", "subjects") == R"(["u2"])");
  CHECK(found("{command: auth, outcome: denied}", "count") == "1");
  CHECK(found("{command: profile.get, outcome: denied}", "client") == "127.0.0.1");
  CHECK(node.get("audit.search", "{subject: 7, to: '2020-01-01'}", "records") == "[]");
  CHECK(node.get("audit.search", "{subject: 7, from: '2099-01-01'}", "records") == "[]");
  CHECK_CONTAINS(node.refusal_of("audit.search", "{command: profile.gte}"), "profile.get");
  CHECK(node.ask("audit.search", "{outcome: refused}") == "bad_request");
}

TEST_CASE("an operator's change is in the trail once it is answered, whatever happens next") {
  web_node node{audited_services};
  CHECK(node.apply(audited_services + "features: {n: {fn: count}}").status == 0);
  std::string users = "gone";
  for (int count = 1; count < 3000; ++count)
    users += fmt::format(", user{}", count);
  CHECK(node.as("admin").get("profile.delete", fmt::format("{{user: [{}]}}", users), "unknown") == "3000");
  node.restart(SIGKILL);
  CHECK(node.as("admin").get("audit.search", "{subject: gone}", "records.0.command") == "profile.delete");
  CHECK(node.get("audit.search", "{subject: features.n}", "records.0.service") == "admin");
}

TEST_CASE("the trail has every user of a large query, and pages without gap or overlap") {
  web_node node{audited_services};
  std::vector<std::string> users;
  while (users.size() < 100'000)
    users.push_back(fmt::format("a-user-with-a-long-name-{}", users.size()));
  rpc_client client = node.connect();
  client.call("auth", pack_map("token", token_of("app")));
  client.call("profile.query", pack_map("users", users, "fn", "count"));
  node.restart(SIGTERM);
  client = node.connect();
  client.call("auth", pack_map("token", token_of("admin")));
  std::vector<std::string> listed;
  std::string cursor = pack(std::nullopt);
  do {
    const std::string page =
        client.call("audit.search", pack_map("command", "profile.*", "limit", 50, "cursor", raw{cursor}));
    for (const value record : value{page}["records"].items())
      for (const value user : record["subjects"].items())
        listed.emplace_back(user.text());
    cursor = value{page}["cursor"].packed();
  } while (!value{cursor}.is_nil());
  std::ranges::sort(listed);
  std::ranges::sort(users);
  CHECK(listed == users);
}

} // namespace
} // namespace troupe::testing
