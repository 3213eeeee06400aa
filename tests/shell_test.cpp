#include "runtime/cli/shell.hpp"
#include "runtime/cli/table.hpp"
#include "tests/check.hpp"

namespace troupe::testing {
namespace {

TEST_CASE("the shell runs piped lines and -c, and a script stops at its first error") {
  const test_node node{"features: {n: {fn: count}, last: {fn: last, of: target}}"};
  const outcome piped =
      node.run({"shell"}, "# a comment\r\n"
                          "event.put {user: '007', action: view, target: \"a\\e[2Jb\"}\r\n"
                          "profile.get 007 features=last\n"
                          "actors profile 0*\n"
                          "kill profile 007\n"
                          "watch profile 007 1\n"
                          "nodes\nring\nmoves\nlocate profile 007\ntop\nstatus\nhelp\nhelp terminal.run\n");
  CHECK(piped.status == 0);
  for (const std::string_view part : {"features.last  a\\x1b[2Jb\n", "1 of 1 actors", "its supervisor started",
                                      "mailbox", "last_snapshot", "state.features.n", "cluster troupe: ready", "leader",
                                      "1024    a", "where it should be", "epoch", "list, required"})
    CHECK_CONTAINS(piped.output, part);

  const outcome failed = node.run({"shell", "-c", "ping", "-c", "inspct profile 007", "-c", "ping"});
  CHECK(failed.status == 1);
  CHECK(failed.output == "pong\n");
  CHECK_CONTAINS(failed.errors, R"(the nearest is "inspect")");
}

TEST_CASE("the shell completes commands, fields, kinds and keys") {
  test_node node;
  node.ask("event.put", "{events: [{user: ann, action: a}, {user: bo, action: a}]}");
  shell commands{{node.address().text(), {}}};
  using words = std::vector<std::string>;
  CHECK(commands.complete("", "profile.g") == words{"profile.get"});
  CHECK(commands.complete("profile.get ann ", "f") == words{"features="});
  CHECK(commands.complete("inspect ", "p") == words{"profile", "pool"});
  CHECK(commands.complete("watch profile ", "a") == words{"ann"});
}

TEST_CASE("columns line up round wide characters") {
  CHECK(align({{"上海", "a"}, {"x", "b"}}) == "上海  a\nx     b\n");
}

TEST_CASE("troupe call prints JSON, and its status tells failure from bad usage") {
  test_node node;
  CHECK(node.run({"call", "profile.get", R"({"user": "u"})"}).output == "{\"known\":false,\"features\":{}}\n");
  CHECK(node.run({"call", "profile.get", "-"}, R"({"user": "u"})").status == 0);
  CHECK(node.run({"call", "profile.get", "{user"}).status == 2);
  const outcome refused = node.run({"call", "profile.get"});
  CHECK(refused.status == 1);
  CHECK_CONTAINS(refused.errors, "bad_request: user: is required");
  node.stop(SIGTERM);
  CHECK_CONTAINS(node.run({"call", "ping"}).errors, "cannot connect to 127.0.0.1");
}

TEST_CASE("--connect wins over the environment, and apply refuses another cluster's file") {
  const test_node node;
  process call{
      {"env", "TROUPE_CONNECT=127.0.0.1:1", TROUPE_BINARY, "call", "ping", "--connect", node.address().text()}};
  CHECK(call.wait() == 0);
  process by_variable{{"env", "TROUPE_CONNECT=" + node.address().text(), TROUPE_BINARY, "apply",
                       std::string{TROUPE_SOURCE} + "/conf/profiles.yaml"}};
  CHECK(by_variable.wait() == 2);
  CHECK_CONTAINS(by_variable.errors(), "describes another cluster");
}

TEST_CASE("with no terminal attached, the demo runs its lines and exits with 0") {
  const outcome demo = run_troupe({"demo"});
  CHECK(demo.status == 0);
  for (const std::string_view part : {"features.views_7d", "| DEMO/TRAVELLER | ", "login_failed", "answered from node"})
    CHECK_CONTAINS(demo.output, part);
}

} // namespace
} // namespace troupe::testing
