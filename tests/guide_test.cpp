#include "tests/check.hpp"

#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include <sstream>

namespace troupe::testing {
namespace {

struct example {
  std::string command;
  std::string output;
};

/// In a console block, a command starts with a dollar and goes on over indented lines. The rest is its output.
std::vector<example> examples_in(const std::string& page) {
  std::vector<example> found;
  bool is_console = false;
  std::istringstream lines{page};
  for (std::string line; std::getline(lines, line);)
    if (line.starts_with("```"))
      is_console = line == "```console";
    else if (is_console && line.starts_with("$ "))
      found.push_back({line.substr(2), {}});
    else if (is_console && line.starts_with(' '))
      found.back().command += '\n' + line;
    else if (is_console)
      found.back().output += line + '\n';
  return found;
}

TEST_CASE("the commands of the growth guide give what it says" * doctest::test_suite("duckdb")) {
  const std::string settings = read_file(TROUPE_SOURCE "/conf/growth.yaml");
  test_node node{settings.substr(settings.find("events:")), false};
  std::filesystem::copy(TROUPE_SOURCE "/conf/shops.csv", node.path("shops.csv"));
  node.start();
  const std::vector<example> examples = examples_in(read_file(TROUPE_SOURCE "/docs/growth.md"));
  REQUIRE(examples.size() > 20);
  for (const example& each : examples) {
    if (const auto now = read_clocks().wall.time_since_epoch().count(); contains(each.command, "lake/"))
      wait_until("the export", [&] {
        return std::strtoll(node.get("cluster.status", "{}", "exports.0.complete_at").c_str(), nullptr, 10) > now;
      });
    process shell{{"bash", "-eo", "pipefail", "-c",
                   R"(cd "$1"; PATH=${2%/*}:$PATH; export TROUPE_CONNECT=$3; )" + each.command, "guide", node.path(""),
                   TROUPE_BINARY, node.address().text()}};
    REQUIRE_MESSAGE(shell.wait() == 0, each.command, "\n", shell.errors());
    const std::string pattern = absl::StrReplaceAll(RE2::QuoteMeta(each.output), {{"…", ".*"}});
    CHECK_MESSAGE(RE2::FullMatch(shell.output(), pattern), each.command, "\ngave ", shell.output());
  }
}

} // namespace
} // namespace troupe::testing
