#include "tests/check.hpp"
#include "tests/support/stream_reading.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/support/web_node.hpp"

#include <fstream>
#include <list>
#include <sstream>

namespace troupe::testing {
namespace {

constexpr std::string_view counted = "features: {n: {fn: count}}\n";

void wait_for_count(test_node& node, int count) {
  wait_until(fmt::format("{} events", count),
             [&] { return node.get("profile.get", "{user: u}", "features.n") == std::to_string(count); });
}

TEST_CASE("a followed file survives half lines, rotation, truncation and a crash") {
  test_node node{fmt::format("{}pipelines: {{p: {{read: {{file: app.log}}, send: [profiles, {{stream: s}}], parse: "
                             "{{format: csv, user: u, action: a, time: t}}}}}}",
                             counted)};
  const auto append = [&](std::string_view name, std::string_view text) {
    std::ofstream{node.path(name), std::ios::app} << text;
  };
  append("app.log", "u,a,t\nu,view,2026-01-01\nu,vi");
  wait_for_count(node, 1);
  append("app.log", "ew,2026-01-02\n");
  wait_for_count(node, 2);
  append("app.log", "u,view,2026-01-03\n");
  std::filesystem::rename(node.path("app.log"), node.path("app.log.1"));
  append("app.log", "u,a,t\nu,view,2026-01-04\n");
  wait_for_count(node, 4);
  std::filesystem::resize_file(node.path("app.log"), 0);
  append("app.log", "u,a,t\nu,see,2026-01-05\nu,view,2026-01-06\n");
  wait_for_count(node, 6);
  wait_until("its place to be kept", [&] {
    return std::ranges::any_of(std::filesystem::directory_iterator{node.path("data")}, [](const auto& file) {
      return file.path().filename().string().starts_with("followed") && read_file(file.path()).starts_with("41 ");
    });
  });
  node.restart(SIGTERM);
  append("app.log", "u,view,2026-01-06\n");
  wait_for_count(node, 7);
  CHECK(drain(node.address(), "s", 7, "id").size() == 7);
  node.restart(SIGKILL);
  append("app.log", "u,view,2026-01-07\n");
  wait_for_count(node, 8);
  CHECK(node.get("stream.list", "{stream: p.dead}", "streams.0.items") == "0");
}

TEST_CASE("events come by HTTP, with the permissions of any client") {
  test_node node{"", false};
  const std::uint16_t port = free_port();
  write_file(node.path("cluster.yaml"),
             fmt::format(R"(nodes: [{{name: a, client: "{}", http: "127.0.0.1:{}", data: data}}]
services: [{{name: app, token: app-token-0123456789, allow: [pipeline.put]}}, {{name: reader, token: reader-token-0123456789, allow: [profile.get]}}]
pipelines: {{p: {{parse: {{format: json, user: who.id, action: what, time: now}}}}}})",
                         node.address().text(), port));
  node.start();
  const std::pair<std::string, std::string> token{"Authorization", "Bearer app-token-0123456789"};
  constexpr const char* body = R"([{"who": {"id": 7}, "what": "view"}, {"what": "view"}])";
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body, {token, {"Idempotency-Key", "k"}}),
                 R"(200 {"accepted":1,"duplicates":0)");
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body, {token, {"Idempotency-Key", "k"}}),
                 R"(200 {"accepted":0,"duplicates":1)");
  CHECK_CONTAINS(post_to(port, "/events", R"({"user": "u", "action": "a", "attrs": {"n": 1}})", {token}),
                 R"(200 {"accepted":1)");
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body, {token}), "record 2: the user is blank");
  CHECK_CONTAINS(post_to(port, "/events", "{oops", {token}), "422 ");
  CHECK_CONTAINS(post_to(port, "/pipelines/q", body, {token}), "404 ");
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body), "403 ");
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body, {{"Authorization", "Bearer reader-token-0123456789"}}), "403 ");
  CHECK_CONTAINS(post_to(port, "/pipelines/p", body, {token, {"Origin", "http://127.0.0.1"}}), "403 ");
}

TEST_CASE("an HTTP answer is compressed only if it is large, and only with gzip") {
  const web_node node{""};
  const auto encoding_of = [&](std::string_view path, std::string_view accepted) {
    blocking_socket link{{"127.0.0.1", node.port}};
    link.send(fmt::format("GET {} HTTP/1.1\r\nAccept-Encoding: {}\r\nConnection: close\r\n\r\n", path, accepted));
    std::string got;
    while (link.receive(got, 1min)) {
    }
    REQUIRE(got.starts_with("HTTP/1.1 200"));
    constexpr std::string_view header = "Content-Encoding: ";
    return contains(got, header) ? got.substr(got.find(header) + header.size(), 4) : "none";
  };
  CHECK(encoding_of("/console/main.js", "gzip, deflate, br") == "gzip");
  CHECK(encoding_of("/console/main.js", "br") == "none");
  CHECK(encoding_of("/health", "gzip, deflate, br") == "none");
}

TEST_CASE("a burst of HTTP connections waits for a node that is slow to take them") {
  web_node node{""};
  node.running().signal(SIGSTOP);
  std::list<blocking_socket> links;
  while (links.size() < 50)
    links.emplace_back(endpoint{"127.0.0.1", node.port}, 5s).send("GET /health HTTP/1.1\r\n\r\n");
  node.running().signal(SIGCONT);
  for (blocking_socket& each : links) {
    std::string got;
    each.receive(got, 1min);
    CHECK_CONTAINS(got, "HTTP/1.1 200");
  }
}

TEST_CASE("a dead webhook holds up neither ingest nor another, and catches up") {
  web_sink dead;
  web_sink alive;
  dead.answer_with(503);
  test_node node{
      fmt::format(R"(pipelines: {{p: {{send: [profiles, {{webhook: '{}', name: down, format: jsonl, fields: [id]}},
    {{webhook: '{}', name: up, format: csv, fields: {{who: user, note: note}}}}]}}}})",
                  dead.url(), alive.url())};
  CHECK(node.get(
            "event.put",
            "{pipeline: p, events: [{id: a, user: u, action: x, attrs: {note: '=1+1'}}, {id: b, user: u, action: x}]}",
            "accepted") == "2");
  wait_until("both to be tried", [&] { return dead.requests() > 0 && !alive.bodies().empty(); });
  CHECK(alive.bodies().front() == R"("who","note")"
                                  "\r\n"
                                  R"("u","'=1+1")"
                                  "\r\n\"u\",\r\n");
  CHECK(node.get("stream.list", "{stream: p.down}", "streams.0.groups.0.lag") == "2");
  write_file(node.path("bare.yaml"), fmt::format("nodes: [{{name: a, client: '{}'}}]", node.address().text()));
  CHECK_CONTAINS(node.run({"apply", "--dry-run", node.path("bare.yaml")}).errors,
                 "\"p.down\", so its unread items (2)");
  node.restart(SIGKILL);
  dead.answer_with(200);
  wait_until("it to catch up", [&] { return !dead.bodies().empty(); });
  CHECK(dead.bodies().front() == "{\"id\":\"a\"}\n{\"id\":\"b\"}\n");
}

} // namespace
} // namespace troupe::testing
