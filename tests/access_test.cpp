// Tokens, permissions, scopes and rates.

#include "schemas/commands.hpp"
#include "tests/check.hpp"
#include "tests/scripted_host.hpp"
#include "tests/support/fake_host.hpp"
#include "tests/support/web_node.hpp"

namespace troupe::testing {
namespace {

const std::string with_count = "features: {n: {fn: count}}\n";

std::string put_as(rpc_client& client, std::string_view fields) {
  return shown(client.ask("event.put", from_yaml(fields)));
}

TEST_CASE("every command is refused without its permission, over TCP and HTTP") {
  std::string services = admin_service;
  for (const command_spec& command : all_commands()) {
    std::vector<std::string_view> others = command_names();
    std::erase(others, command.name);
    services += service(command.name, fmt::format("allow: [{}]", fmt::join(others, ", ")));
  }
  web_node node{services + service("patterns", "allow: ['*.*']")};
  for (const command_spec& command : all_commands()) {
    if (command.needs == permission::open)
      continue;
    CAPTURE(command.name);
    const std::string path = fmt::format("/api/{}", command.name);
    CHECK(shown(node.connect().ask(command.name)) == "denied");
    CHECK_CONTAINS(node.as(command.name).refusal_of(command.name, "{}"), "in its `allow`");
    CHECK(contains(node.as("patterns").refusal_of(command.name, "{wrong: 1}"), "`allow`") ==
          (command.needs == permission::deletes));
    CHECK(node.as("admin").ask(command.name, "{wrong: 1}") == "bad_request");
    CHECK(post_to(node.port, path, "{}").starts_with("401 "));
    CHECK(post_to(node.port, path, "{}", bearer(command.name)).starts_with("403 "));
    CHECK(post_to(node.port, path, R"({"wrong": 1})", bearer("admin")).starts_with("400 "));
  }
}

TEST_CASE("a service is held to its agents") {
  scripted_host host;
  web_node node{host.definitions(1) + "  - {terminal_no: X, agent_id: OTHER, host: h, password: sesame}\n" +
                admin_service + service("desk", "allow: ['*'], agents: ['A*']")};
  node.as("desk");
  CHECK(node.get("terminal.run", "{agent_id: A, commands: [BOOK], wait: 1m}", "replies.0") == "OK");
  CHECK_FALSE(contains(node.ask("terminal.list"), "OTHER"));
  CHECK_CONTAINS(node.ask("terminal.list"), "T0");
  CHECK(node.get("terminal.usage", "{agent_id: A}", "rows.0.terminal_no") == "T0");
  for (const auto& [method, fields] : {std::pair{"terminal.run", "{agent_id: OTHER, commands: [BOOK]}"},
                                       {"terminal.acquire", "{agent_id: OTHER}"},
                                       {"terminal.list", "{agent_id: OTHER}"},
                                       {"terminal.usage", "{}"},
                                       {"terminal.logout", "{terminal_no: X}"},
                                       {"terminal.follow", "{terminal_no: X}"},
                                       {"terminal.remove", "{terminal_no: X}"},
                                       {"terminal.update", "{terminal_no: X, agent_id: A}"},
                                       {"terminal.update", "{terminal_no: T0, agent_id: OTHER}"},
                                       {"terminal.add", "{terminal_no: Y, agent_id: OTHER, host: h}"},
                                       {"actor.inspect", "{kind: terminal, key: X}"},
                                       {"actor.list", "{}"},
                                       {"alert.list", "{}"},
                                       {"profile.events", "{user: 'troupe:admin'}"},
                                       {"cluster.apply", "{entries: []}"}})
    CHECK_MESSAGE(node.ask(method, fields) == "denied", std::string{method}, std::string{fields});
}

TEST_CASE("a service is held to its actions, in writes and in reads") {
  web_node node{"features: {views: {fn: count, action: view}, all: {fn: count}, paid: {fn: count, action: pay, days: "
                "1}}\npipelines: {p: {transform: [{map: "
                "action, values: {view: "
                "pay}}]}}\n" +
                admin_service + service("web", "allow: ['*'], actions: [view]")};
  node.as("admin").ask("event.put", "{events: [{user: u, action: pay}]}");
  node.as("web");
  CHECK(node.get("event.put", "{events: [{user: u, action: view}]}", "accepted") == "1");
  CHECK(node.ask("event.put", "{events: [{user: u, action: view}, {user: u, action: pay}]}") == "denied");
  CHECK(node.ask("event.put", "{pipeline: p, events: [{user: u, action: view}]}") == "denied");
  CHECK(post_to(node.port, "/events", R"({"user": "u", "action": "pay"})", bearer("web")).starts_with("403 "));
  CHECK(node.get("profile.get", "{user: u}", "features") == R"({"all":null,"paid":null,"views":1})");
  CHECK(node.get("profile.events", "{user: u, action: view}", "events.0.action") == "view");
  for (const auto& [method, fields] : {std::pair{"profile.events", "{user: u}"},
                                       {"profile.query", "{users: [u], fn: count, action: [view, pay]}"},
                                       {"profile.query", "{users: [u], feature: all}"},
                                       {"profile.intent", "{user: u, of: action}"},
                                       {"profile.segment", "{when: {all: 2}}"},
                                       {"event.search", "{by: action}"},
                                       {"event.funnel", "{steps: [view, pay]}"},
                                       {"event.paths", "{action: view}"},
                                       {"pipeline.replay", "{}"},
                                       {"cluster.metrics", "{}"},
                                       {"batch.put", "{feature: paid, rows: [{user: u, day: '2026-01-01', value: 9}]}"},
                                       {"stream.tail", "{stream: dead}"}})
    CHECK_MESSAGE(node.ask(method, fields) == "denied", std::string{method}, std::string{fields});
  CHECK(node.as("admin").get("profile.get", "{user: u}", "features.all") == "2");
  CHECK(node.get("stream.list", "{stream: dead}", "streams.0.items") == "0");
}

TEST_CASE("a dead letter is held to its writer's scope when it is replayed") {
  const std::string rest = with_count + admin_service + service("web", "allow: ['*'], actions: [view]");
  web_node node{rest + "pipelines: {p: {parse: {format: json, user: who, action: action, time: now}}}"};
  const http_headers app{
      {"Authorization", "Bearer " + node.as("web").get("token.issue", "{user: me, pipeline: p}", "token")}};
  const std::string records =
      R"([{"user": "me", "action": "view"}, {"user": "me", "action": "pay"}, {"user": "you", "action": "view"}])";
  CHECK(post_to(node.port, "/events", records, app).starts_with("422 "));
  CHECK(node.ask("pipeline.reject",
                 R"({pipeline: p, letters: [{data: '{"user": "you", "action": "pay"}', reason: r}]})") == "null");
  CHECK(node.apply(rest + "pipelines: {p: {}}").status == 0);
  CHECK_CONTAINS(node.as("admin").ask("pipeline.replay", "{pipeline: p}"),
                 R"("accepted":1,"duplicates":0,"filtered":0,"rejected":3)");
  CHECK(node.get("profile.get", "{user: you}", "known") == "false");
}

TEST_CASE("what a user's token sends counts towards its rate even if it is no event") {
  web_node node{admin_service};
  const http_headers app{{"Authorization", "Bearer " + node.as("admin").get("token.issue", "{user: me}", "token")}};
  const auto junk = [&](std::size_t lines) {
    return post_to(node.port, "/events", fmt::format("{}", fmt::join(std::vector<std::string>(lines, "{}"), "\n")),
                   app);
  };
  CHECK_CONTAINS(junk(101), "at most 100 events");
  wait_until("a refusal", [&] { return junk(100).starts_with("429 "); });
}

TEST_CASE("a subscription ends with its own service, whoever has used the connection since") {
  const std::string rest = "streams: {s: {}, t: {}}\n" + admin_service;
  web_node node{rest + service("gone", "allow: ['*']")};
  rpc_client client = node.connect();
  client.call("auth", pack_map("token", token_of("gone")));
  client.call("stream.subscribe", pack_map("stream", "s", "group", "g"));
  client.call("auth", pack_map("token", token_of("admin")));
  CHECK(shown(client.ask("stream.subscribe", pack_map("stream", "t", "group", "g"))) == "denied");
  CHECK(node.apply(rest).status == 0);
  CHECK(client.receive().method == "stream.ended");
}

TEST_CASE("over HTTP a stranger cannot make a node read much, and waiting calls hold up neither health nor a stop") {
  web_node node{admin_service};
  const endpoint door{"127.0.0.1", node.port};
  const auto answer_to = [&](const std::string& request) {
    blocking_socket link{door};
    link.send(request);
    std::string got;
    while (link.receive(got, 1min)) {
    }
    return got;
  };
  const std::string endless(100 * kib, 'x');
  const std::string hidden = "GET /health HTTP/1.1\r\n\r\n";
  for (const std::string& request :
       {"GET /" + endless, "GET / HTTP/1.1\r\nA: " + endless,
        "PRI / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffffff\r\n" + endless,
        fmt::format("POST /api/ping HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", hidden.size(), hidden)})
    CHECK_FALSE(contains(answer_to(request), "200 OK"));
  const std::string body = R"({"after": 1000000, "wait": "10m"})";
  std::vector<blocking_socket> waiting;
  while (waiting.size() < 100)
    waiting.emplace_back(door).send(
        fmt::format("POST /api/cluster.map HTTP/1.1\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\r\n{}",
                    token_of("admin"), body.size(), body));
  CHECK(get_from(node.port, "/health").starts_with("200 "));
  CHECK(node.stop(SIGTERM) == 0);
}

TEST_CASE("a service is held to its streams") {
  web_node node{"pipelines: {p: {send: [{stream: shop.all}, {stream: bank}]}}\n" + admin_service +
                service("shop", "allow: ['stream.*'], streams: ['shop.*']") + service("any", "allow: ['stream.*']")};
  node.as("admin").ask("event.put", "{pipeline: p, events: [{user: u, action: a}]}");
  const std::string receipt = node.get("stream.read", "{stream: bank, group: g}", "receipt");
  node.as("shop");
  CHECK(node.get("stream.read", "{stream: shop.all, group: g}", "items.0.user") == "u");
  for (const char* method : {"stream.read", "stream.subscribe"})
    CHECK(node.ask(method, "{stream: bank, group: g}") == "denied");
  CHECK(node.ask("stream.seek", "{stream: bank, group: g, from: end}") == "denied");
  CHECK(node.ask("stream.ack", fmt::format("{{receipt: '{}'}}", receipt)) == "denied");
  CHECK_FALSE(contains(node.ask("stream.list"), "bank"));
  CHECK(node.as("any").ask("stream.tail", "{stream: 'troupe:audit'}") == "denied");
  CHECK_CONTAINS(refusal_from([] { definitions_of("pipelines: {p: {send: {stream: 'troupe:audit'}}}"); }),
                 "troupe's own");
}

TEST_CASE("a token is rotated with no refused call, and the old one then stops at once") {
  const auto with_tokens = [](std::string_view tokens) {
    return fmt::format("{}  - {{name: app, token: {}, allow: ['*']}}", admin_service, tokens);
  };
  web_node node{with_tokens(token_of("old"))};
  node.as("old");
  CHECK(node.apply(with_tokens(fmt::format("[{}, {}]", token_of("new"), token_of("old")))).status == 0);
  CHECK(node.get("profile.get", "{user: u}", "known") == "false");
  rpc_client fresh = node.connect();
  CHECK(shown(fresh.ask("auth", pack_map("token", token_of("new")))) == R"({"service":"app"})");
  CHECK(node.apply(with_tokens(token_of("new"))).status == 0);
  CHECK(node.ask("profile.get", "{user: u}") == "denied");
  CHECK(fresh.ask("profile.get", pack_map("user", "u")));
}

TEST_CASE("a user's token reports that user's events, for a while, and does nothing else") {
  const std::string base =
      with_count + "pipelines: {p: {}}\n" + admin_service + service("reader", "allow: [token.issue]");
  web_node node{base + service("app", "allow: ['*'], actions: [view, like]")};
  CHECK(node.as("reader").ask("token.issue", "{user: u}") == "denied");
  CHECK(node.as("app").ask("token.issue", "{user: u, actions: [pay]}") == "denied");
  const std::string token = node.get("token.issue", "{user: u, actions: [view]}", "token");
  rpc_client app = node.connect();
  CHECK(shown(app.ask("auth", pack_map("token", token))) == R"({"service":"app","user":"u"})");
  CHECK_CONTAINS(put_as(app, "{events: [{user: u, action: view}]}"), R"("accepted":1)");
  CHECK_CONTAINS(
      post_to(node.port, "/events", R"({"user": "u", "action": "view"})", {{"Authorization", "Bearer " + token}}),
      R"("accepted":1)");
  for (const char* fields :
       {"{events: [{user: v, action: view}]}", "{events: [{user: u, action: like}]}",
        "{events: [{user: u, action: view}], pipeline: p}", "{events: [{user: u, action: view}], history: true}"})
    CHECK(put_as(app, fields) == "denied");
  for (const char* method : {"profile.get", "token.issue"})
    CHECK(shown(app.ask(method, pack_map("user", "u"))) == "denied");
  CHECK(node.as("admin").get("profile.get", "{user: u}", "features.n") == "2");

  for (std::size_t index = 0; index < token.size(); index += 3) {
    std::string forged = token;
    forged[index] = forged[index] == 'a' ? 'b' : 'a';
    CHECK(shown(node.connect().ask("auth", pack_map("token", forged))) == "denied");
  }
  rpc_client brief = node.connect();
  brief.ask("auth", pack_map("token", node.get("token.issue", "{user: u, ttl: 300ms}", "token")));
  wait_until("it to expire", [&] { return put_as(brief, "{events: []}") == "denied"; });
  CHECK(node.apply(base).status == 0);
  CHECK(put_as(app, "{events: []}") == "denied");
}

TEST_CASE("a stranger gets a small buffer and a short time, and a service does not") {
  web_node node{admin_service};
  node.as("admin");
  rpc_client silent = node.connect();
  const std::string large = pack_map("events", std::vector<std::string>(5000, "x"));
  rpc_client greedy = node.connect();
  CHECK_CONTAINS(greedy.ask("event.put", large).error().message, "before so large a request");
  CHECK_THROWS(greedy.call("ping"));
  rpc_client hasty = node.connect();
  hasty.queue("auth", pack_map("token", token_of("admin")));
  hasty.queue("event.put", large);
  CHECK(hasty.receive().outcome);
  CHECK(hasty.receive().outcome);
  CHECK(shown(silent.ask("auth", pack_map("token", "wrong"))) == "denied");
  CHECK_CONTAINS(refusal_from([&] { silent.receive(); }), "closed the connection");
  CHECK(node.get("profile.get", "{user: u}", "known") == "false");
}

TEST_CASE("off loopback a node needs a secret, TLS and services, unless told so by name") {
  const auto check = [](std::string_view cluster, std::string_view door, const std::string& rest) {
    const scratch_folder folder;
    write_file(folder.path() / "c.yaml",
               fmt::format("cluster: {{{}}}\nnodes: [{{name: a, {}: '192.0.2.1:7400'}}]\n{}", cluster, door, rest));
    const outcome checked = run_troupe({"check", folder.path() / "c.yaml"});
    return checked.output + checked.errors;
  };
  for (const char* door : {"client", "http", "peer"}) {
    CHECK_CONTAINS(check("tls: certs", door, admin_service), "cluster.secret is required");
    CHECK_CONTAINS(check("secret: s", door, admin_service), "cluster.tls is required");
    CHECK_CONTAINS(check("secret: s, insecure: [unauthenticated]", door, admin_service), "cluster.tls is required");
    CHECK_CONTAINS(check("secret: s, tls: certs", door, admin_service), "is valid");
    CHECK_CONTAINS(check("secret: s, insecure: [unencrypted, unauthenticated]", door, ""), "is valid");
  }
  CHECK_CONTAINS(check("secret: s, insecure: unencrypted", "http", ""), "`services` are required");
  CHECK_CONTAINS(check("secret: s, insecure: true", "client", ""), "unencrypted");
}

TEST_CASE("a page from another site cannot send commands, by its own name or by one pointed at loopback") {
  web_node node{with_count};
  const std::string own = fmt::format("127.0.0.1:{}", node.port);
  CHECK(post_to(node.port, "/api/ping", "", {{"Origin", "http://" + own}}) == "200 \"pong\"\n");
  for (const http_headers& headers :
       {http_headers{{"Origin", "http://127.0.0.1:1"}},
        {{"Origin", "null"}},
        {{"Origin", "http://pointed.example"}, {"Host", "pointed.example"}},
        {{"Origin", "http://pointed.example"}, {"Host", "pointed.example"}, {"Authorization", "any"}}})
    CHECK(post_to(node.port, "/api/event.put", R"({"events": [{"user": "u", "action": "a"}]})", headers)
              .starts_with("403 "));
  CHECK(get_from(node.port, "/metrics", {{"Host", "pointed.example"}}).starts_with("403 "));
  CHECK(node.get("profile.get", "{user: u}", "known") == "false");
}

TEST_CASE("a rate lets a second's worth through, and then a steady flow") {
  rate_gate gate;
  const instant start{1000h};
  int passed = 0;
  for (instant now = start; now < start + 10s; now += 1ms)
    passed += gate.pass(1, 100, now) == 0ms ? 1 : 0;
  CHECK(passed == 1100);
  CHECK(gate.pass(1000, 100, start + 1min) == 0ms);
  CHECK(gate.pass(1, 100, start + 1min) == 9001ms);
}

TEST_CASE("a notification past its rate is dropped, and each is counted by its outcome") {
  web_node node{with_count + admin_service + service("slow", "allow: ['*'], rate: {events: 1}")};
  rpc_client client = node.connect();
  client.call("auth", pack_map("token", token_of("slow")));
  const std::string many = from_yaml(
      fmt::format("[{{events: [{}]}}]", fmt::join(std::vector<std::string>(600, "{user: u, action: a}"), ", ")));
  client.socket().send(pack_list(2, "event.put", raw{many}) + pack_list(2, "event.put", raw{many}));
  node.as("admin");
  for (const auto* outcome : {"ok", "busy"})
    wait_until(outcome, [&] {
      return contains(node.get("cluster.metrics", "{}", ""),
                      fmt::format(R"({{command="event.put",outcome="{}"}} 1)", outcome));
    });
  CHECK_CONTAINS(node.get("cluster.status", "{}", "warnings"), "were dropped");
  CHECK(node.get("profile.get", "{user: u}", "features.n") == "600");
  CHECK(node.get("stream.tail", "{stream: dead}", "items") == "[]");
}

TEST_CASE("a service past its rate is told busy, and others are not") {
  web_node node{with_count + admin_service + service("slow", "allow: ['*'], rate: {events: 1}") +
                service("chatty", "allow: ['*'], rate: {requests: 1}")};
  const std::string many =
      fmt::format("{{events: [{}]}}", fmt::join(std::vector<std::string>(600, "{user: u, action: a}"), ", "));
  CHECK(node.as("slow").get("event.put", many, "accepted") == "600");
  CHECK(node.ask("event.put", many) == "busy");
  CHECK_CONTAINS(post_to(node.port, "/events", R"({"user": "u", "action": "a"})", bearer("slow")), "retry_after");
  CHECK(node.get("profile.get", "{user: u}", "features.n") == "600");
  node.as("chatty");
  wait_until("a refusal", [&] { return node.ask("profile.get", "{user: u}") == "busy"; });
  CHECK(node.ask("terminal.release", "{lease: x}") == "lease_lost");
  CHECK(node.as("admin").get("event.put", many, "accepted") == "600");
}

} // namespace
} // namespace troupe::testing
