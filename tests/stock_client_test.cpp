#include "tests/check.hpp"
#include "tests/support/test_cluster.hpp"

#include <absl/strings/str_replace.h>

namespace troupe::testing {
namespace {

/// All the guide's blocks in that language, aimed at that node.
std::string program_in(const std::string& language, const endpoint& node) {
  const std::string page = read_file(TROUPE_SOURCE "/docs/protocol.md");
  const std::string fence = "```" + language + '\n';
  std::string program;
  for (std::size_t at = page.find(fence); at != std::string::npos; at = page.find(fence, at)) {
    at += fence.size();
    program += page.substr(at, page.find("```", at) - at);
  }
  return absl::StrReplaceAll(program, {{"7400", std::to_string(node.port)}});
}

TEST_CASE("the guide's Python client writes, reads, and sees the shard map change") {
  test_cluster nodes{3};
  process python{{"/usr/bin/python3", "-"}, program_in("python", nodes.client("a"))};
  const auto has_printed = [&](std::string_view line) {
    wait_until(line, [&] { return contains(python.output(), line) || !python.is_running(); });
    return contains(python.output(), line);
  };
  REQUIRE_MESSAGE(has_printed("{'n': 1}\n3 nodes own shards\n"), python.output(), python.errors());
  nodes.stop("c", SIGKILL);
  CHECK_MESSAGE(has_printed("2 nodes own shards\n"), python.errors());
}

TEST_CASE("the guide's Node client writes and reads") {
  const test_node node{"features: {n: {fn: count}}"};
  std::filesystem::create_directory_symlink(TROUPE_SOURCE "/build/node/node_modules", node.path("node_modules"));
  write_file(node.path("client.mjs"), program_in("js", node.address()));
  process script{{"node", node.path("client.mjs")}};
  CHECK_MESSAGE(script.wait() == 0, script.errors());
  CHECK(script.output() == "{ n: 1 }\n");
}

} // namespace
} // namespace troupe::testing
