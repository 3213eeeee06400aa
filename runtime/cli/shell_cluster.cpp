// The shell's views of the cluster.

#include "runtime/cli/shell.hpp"
#include "runtime/cli/shell_syntax.hpp"
#include "runtime/cli/table.hpp"
#include "schemas/text.hpp"

#include <fmt/format.h>

namespace troupe {
namespace {

void print_headline(value report) {
  fmt::print("cluster {}: {}", printable(report["name"].text()), report["ready"].boolean() ? "ready" : "not ready");
  if (const std::uint64_t moving = report["moving"].natural(); moving > 0)
    fmt::print(", {} shards to move or to copy", moving);
  if (const std::string_view trouble = report["trouble"].text(); !trouble.empty())
    fmt::print(": {}", printable(trouble));
  fmt::print("\n");
}

std::string names_in(value list) {
  std::vector<std::string> names;
  for (const value name : list.items())
    names.push_back(printable(name.text()));
  return fmt::format("{}", fmt::join(names, " "));
}

/// How many shards have each list of copies, and each list that the ring wants.
std::string group_shards(value shards) {
  std::map<std::pair<std::string, std::string>, int> counts;
  for (const value each : shards.items())
    ++counts[{names_in(each["copies"]), names_in(each["due"])}];
  std::vector<std::vector<std::string>> rows{{"shards", "owner, then copies", "due on"}};
  for (const auto& [places, count] : counts)
    rows.push_back({std::to_string(count), places.first, places.first == places.second ? "-" : places.second});
  return align(rows);
}

} // namespace

void shell::status(words /*arguments*/) {
  const std::string result = call("cluster.status");
  const value report{result};
  print_headline(report);
  for (const value each : report["nodes"].items()) {
    fmt::print("\n");
    print(each);
  }
  for (const std::string_view list : {"views", "exports", "warnings"})
    if (report[list].size() > 0) {
      fmt::print("\n");
      print(report[list]);
    }
}

void shell::nodes(words /*arguments*/) {
  const std::string result = call("cluster.status");
  const value report{result};
  print_headline(report);
  collector rows;
  for (const value each : report["nodes"].items())
    rows.add().put_map("name", each["name"], "state", each["state"], "role",
                       same(each["name"], report["leader"]) ? "leader"
                       : each["votes"].boolean()            ? "voter"
                                                            : "",
                       "zone", each["zone"], "shards", each["shards"], "copies", each["copies"], "actors",
                       each["actors"], "lag", each["lag"], "copying", each["copying"], "client", each["client"]);
  print(value{rows.as_list().c_str()});
}

void shell::ring(words /*arguments*/) {
  const std::string result = call("cluster.shards");
  fmt::print("{}", group_shards(value{result}["shards"]));
}

void shell::moves(words /*arguments*/) {
  const std::string result = call("cluster.shards", pack_map("moving", true));
  const value shards = value{result}["shards"];
  fmt::print("{}", shards.size() == 0 ? "every shard is where it should be\n" : group_shards(shards));
}

void shell::locate(words arguments) {
  // A key alone decides where an actor lives, whatever its kind.
  const std::string result = call("cluster.locate", pack_map("key", unquote(arguments[1])));
  print(value{result});
}

} // namespace troupe
