#include "runtime/cli/shell.hpp"

#include "runtime/cli/shell_syntax.hpp"
#include "runtime/cli/signals.hpp"
#include "runtime/cli/table.hpp"
#include "runtime/cli/wiring.hpp"

#include <absl/strings/str_replace.h>
#include <poll.h>

#include <algorithm>

namespace troupe {
namespace {

std::string name_actor(std::span<const std::string> arguments) {
  return pack_map("kind", arguments[0], "key", unquote(arguments[1]));
}

std::int64_t read_count(const std::string& word) {
  const std::string packed = pack(word);
  return field{value{packed}}.whole(1, 10'000);
}

bool is_kind(std::string_view word) {
  const std::vector<kind> kinds = all_kinds();
  return std::any_of(kinds.begin(), kinds.end(), [&](const kind& each) { return each.name == word; });
}

std::string explain(const command_spec& command) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(command.fields.size());
  for (const field_spec& spec : command.fields)
    rows.push_back({fmt::format("  {}", spec.name),
                    fmt::format("{}{}", name_of(spec.type), spec.required ? ", required" : ""),
                    std::string{spec.help}});
  return fmt::format("{}: {}\n{}Gives {}\n", command.name, command.help, align(rows), command.result);
}

} // namespace

const std::vector<shell::builtin>& shell::builtins() {
  static const std::vector<builtin> table{
      {"status", "", "Shows the cluster, each node in full, and any warnings.", 0, 0, &shell::status},
      {"nodes", "", "Lists the nodes, with their shards and their lag.", 0, 0, &shell::nodes},
      {"ring", "", "Shows how the shards are spread over owners and copies.", 0, 0, &shell::ring},
      {"locate", "KIND KEY", "Says where an actor lives.", 2, 2, &shell::locate},
      {"moves", "", "Lists the shards that are on the move, or lack copies.", 0, 0, &shell::moves},
      {"actors", "[KIND] [PATTERN] [--all]", "Lists actors that are awake, or all of them.", 0, 3, &shell::actors},
      {"top", "[COUNT]", "Lists the busiest actors.", 0, 1, &shell::top},
      {"inspect", "KIND KEY", "Shows one actor: a profile, a terminal or a pool.", 2, 2, &shell::inspect},
      {"watch", "KIND KEY [SECONDS]", "Shows each change of an actor, until Ctrl-C.", 2, 3, &shell::watch},
      {"kill", "KIND KEY", "Ends an actor as a fault would, and shows it restarted.", 2, 2, &shell::kill},
      {"attach", "TERMINAL", "Borrows a terminal. Each line then goes to its host, until `detach`.", 1, 1,
       &shell::attach},
      {"follow", "TERMINAL [SECONDS]", "Shows a terminal's traffic, until Ctrl-C.", 1, 2, &shell::follow},
      {"streams", "", "Lists the streams, and how far each group lags.", 0, 0, &shell::streams},
      {"tail", "STREAM [SECONDS]", "Shows a stream's last items and then each new one, until Ctrl-C.", 1, 2,
       &shell::tail},
      {"help", "[COMMAND]", "Lists the commands, or explains one.", 0, 1, &shell::help},
      {"quit", "", "Leaves, as do `exit` and Ctrl-D.", 0, 0, &shell::quit}};
  return table;
}

shell::shell(const connection_options& connection) : client_{connect_to(connection)} {
  try {
    const std::string status = call("cluster.status");
    zone_ = calendar::named(value{status}["timezone"].text()).value_or(calendar{});
  } catch (const refusal& problem) {
    // A service that may not see the cluster's time zone is shown UTC.
    if (problem.reason().code != error_code::denied || connection.token.empty())
      throw;
  }
}

void shell::print(value result) const {
  fmt::print("{}", result["csv"].is_string() ? std::string{result["csv"].text()} : render(result, zone_));
  std::fflush(stdout);
}

bool shell::execute(std::string_view line) {
  line = trim(line);
  if (line.empty() || (line.starts_with('#') && !attached_))
    return true;
  try {
    attached_ ? send_to_host(line) : dispatch(split_words(line));
    return true;
  } catch (const refusal& problem) {
    const error& reason = problem.reason();
    fmt::print(stderr, "{}: {}\n{}", name_of(reason.code), printable(reason.message),
               reason.details.empty() ? "" : render(value{reason.details}, zone_));
    return false;
  }
}

void shell::dispatch(const std::vector<std::string>& line) {
  const std::string_view name = line[0] == "exit" ? std::string_view{"quit"} : line[0];
  const words arguments = words{line}.subspan(1);
  std::vector<std::string_view> names;
  for (const builtin& each : builtins()) {
    if (each.name == name && (arguments.size() < each.least || arguments.size() > each.most))
      refuse("usage: {} {}", each.name, each.usage);
    if (each.name == name)
      return (this->*each.run)(arguments);
    names.push_back(each.name);
  }
  for (const extra& each : extras_) {
    if (each.name == name && arguments.size() != 1)
      refuse("usage: {} {}", each.name, each.usage);
    if (each.name == name)
      return each.run(arguments[0]);
    names.push_back(each.name);
  }
  for (const command_spec& command : all_commands())
    names.push_back(command.name);
  if (std::find(names.begin(), names.end(), name) == names.end())
    refuse("{}", unknown("command", name, names));
  const std::string result = call(name, read_fields(command_named(name), arguments, lease_));
  if (const value lease = value{result}["lease"]; lease.is_string())
    lease_ = lease.text();
  print(value{result});
}

void shell::help(words arguments) {
  std::vector<std::vector<std::string>> own;
  for (const builtin& each : builtins())
    if (arguments.empty() || arguments[0] == each.name)
      own.push_back({fmt::format("{} {}", each.name, each.usage), std::string{each.help}});
  for (const extra& each : extras_)
    if (arguments.empty() || arguments[0] == each.name)
      own.push_back({fmt::format("{} {}", each.name, each.usage), std::string{each.help}});
  fmt::print("{}", own.empty() ? explain(command_named(arguments[0])) : align(own));
  if (!arguments.empty())
    return;
  std::vector<std::vector<std::string>> commands;
  for (const command_spec& command : all_commands()) {
    std::string fields;
    for (const field_spec& spec : command.fields)
      fields += spec.required ? fmt::format("{} ", spec.name) : fmt::format("[{}] ", spec.name);
    commands.push_back({fmt::format("  {}", command.name), std::string{trim(fields)}});
  }
  fmt::print("\nAny command runs as COMMAND name=value..., where required fields may go without their names:\n{}",
             align(commands));
}

void shell::actors(words arguments) {
  std::optional<std::string> kind;
  std::optional<std::string> match;
  bool all = false;
  for (const std::string& word : arguments)
    if (word == "--all")
      all = true;
    else if (!kind && !match && is_kind(word))
      kind = word;
    else if (std::exchange(match, unquote(word)))
      refuse("usage: actors [KIND] [PATTERN] [--all], where KIND is profile, terminal or pool");
  const std::string result = call("actor.list", pack_map("kind", kind, "match", match, "asleep", all));
  const value listed = value{result}["actors"];
  if (listed.size() > 0)
    print(listed);
  fmt::print("{} of {} {}\n", listed.size(), value{result}["total"].natural(),
             all ? "actors" : "actors that are awake");
}

void shell::top(words arguments) {
  const std::string result =
      call("actor.list", pack_map("busiest", true, "limit", arguments.empty() ? 10 : read_count(arguments[0])));
  if (value{result}["actors"].size() == 0)
    fmt::print("no actor is awake\n");
  else
    print(value{result}["actors"]);
}

void shell::inspect(words arguments) {
  const std::string result = call("actor.inspect", name_actor(arguments));
  print(value{result});
}

void shell::repeat(words seconds, const std::function<void()>& look) {
  const instant end = seconds.empty() ? never : read_steady_clock() + 1s * read_count(seconds[0]);
  for (; !take_interrupt() && !told_to_quit() && read_steady_clock() < end; poll(nullptr, 0, 200)) {
    look();
    std::fflush(stdout);
  }
  fmt::print("\n");
}

void shell::watch(words arguments) {
  std::map<std::string, std::string> last;
  repeat(arguments.subspan(2), [&] {
    const std::string result = call("actor.inspect", name_actor(arguments));
    std::vector<std::vector<std::string>> changed;
    for (auto& row : flatten(value{result}, zone_))
      if (std::exchange(last[row[0]], row[1]) != row[1])
        changed.push_back({zone_.format(std::chrono::floor<std::chrono::seconds>(read_clocks().wall)), row[0], row[1]});
    fmt::print("{}", align(changed));
  });
}

void shell::kill(words arguments) {
  const std::string result = call("actor.kill", name_actor(arguments));
  fmt::print("actor {} ended, and its supervisor started actor {} from storage:\n", value{result}["killed"].natural(),
             value{result}["restarted"].natural());
  inspect(arguments);
}

std::vector<std::string> shell::keys_of(std::string_view kind, std::string_view start) {
  const std::string pattern =
      absl::StrReplaceAll({start.data(), start.size()}, {{"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}, {"\\", "\\\\"}});
  const std::string result = call("actor.list", pack_map("kind", kind, "match", pattern + '*'));
  std::vector<std::string> keys;
  for (const value each : value{result}["actors"].items())
    keys.push_back(printable(each["key"].text()));
  return keys;
}

std::vector<std::string> shell::complete(std::string_view before, std::string_view start) {
  std::vector<std::string> found;
  if (attached_)
    return found;
  try {
    const std::vector<std::string> line = split_words(before);
    const auto own = std::find_if(builtins().begin(), builtins().end(),
                                  [&](const builtin& each) { return !line.empty() && each.name == line[0]; });
    if (line.empty() || (line.size() == 1 && line[0] == "help")) {
      for (const builtin& each : builtins())
        found.emplace_back(each.name);
      for (const command_spec& command : all_commands())
        found.emplace_back(command.name);
    } else if (own == builtins().end()) {
      for (const field_spec& spec : command_named(line[0]).fields)
        found.push_back(fmt::format("{}=", spec.name));
    } else if (own->usage.find("KIND") != std::string_view::npos && line.size() == 1) {
      for (const kind& each : all_kinds())
        found.emplace_back(each.name);
    } else if (own->usage.find("KIND") != std::string_view::npos && line.size() == 2) {
      found = keys_of(line[1], start);
    } else if (own->usage.starts_with("TERMINAL") && line.size() == 1) {
      found = keys_of("terminal", start);
    } else if (own->usage.starts_with("STREAM") && line.size() == 1) {
      found = keys_of("stream", start);
    }
  } catch (const refusal&) {
    return {};
  }
  std::erase_if(found, [&](const std::string& word) { return !word.starts_with(start); });
  return found;
}

} // namespace troupe
