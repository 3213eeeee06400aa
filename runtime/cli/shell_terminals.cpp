// The shell's ways of using and watching a terminal.
#include "runtime/cli/shell.hpp"
#include "runtime/cli/shell_syntax.hpp"
#include "runtime/cli/table.hpp"
#include "schemas/definitions.hpp"

namespace troupe {

void shell::attach(words arguments) {
  const std::string name = unquote(arguments[0]);
  const std::string listed = call("terminal.list");
  std::map<std::string, std::string, std::less<>> agents;
  for (const value each : value{listed}["terminals"].items())
    agents.emplace(each["terminal_no"].text(), each["agent_id"].text());
  // A person may think for as long as the pool lets anyone hold a terminal.
  const std::string granted = call(
      "terminal.acquire", pack_map("agent_id", named_in(agents, "terminal", name), "terminal_no", name, "hold", "24h"));
  attached_.emplace(name, value{granted}["lease"].text());
  fmt::print("Attached to {} until {}. Type detach to give it back; what is not committed is then ignored.\n",
             printable(name),
             zone_.format(std::chrono::floor<std::chrono::seconds>(moment_of(value{granted}["ends_at"]))));
}

std::string shell::prompt() const { return attached_ ? fmt::format("{}> ", printable(attached_->first)) : "troupe> "; }

void shell::detach() noexcept {
  try {
    if (const auto held = std::exchange(attached_, std::nullopt))
      call("terminal.release", pack_map("lease", held->second));
  } catch (const std::exception&) {
    // The lease has ended already, or will by itself.
  }
}

void shell::send_to_host(std::string_view line) {
  if (line == "detach")
    return detach();
  try {
    const std::string result = call("terminal.send", pack_map("lease", attached_->second, "command", line));
    for (const std::string& each : printable_lines(value{result}["reply"].text()))
      fmt::print("{}\n", each);
    std::fflush(stdout);
  } catch (const refusal& problem) {
    const error_code code = problem.reason().code;
    if (code == error_code::lease_lost || code == error_code::outcome_unknown || code == error_code::incomplete)
      detach();
    throw;
  }
}

void shell::follow(words arguments) {
  std::optional<std::uint64_t> after;
  repeat(arguments.subspan(1), [&] {
    const std::string result = call("terminal.follow", pack_map("terminal_no", unquote(arguments[0]), "after", after));
    const value news{result};
    after = news["next"].natural();
    if (news["missed"].natural() > 0)
      fmt::print("({} commands were too quick to follow)\n", news["missed"].natural());
    for (const value each : news["traffic"].items()) {
      fmt::print("{} {} > {}\n", zone_.format(moment_of(each["time"])), printable(each["service"].text()),
                 printable(each["command"].text()));
      for (const std::string& line : printable_lines(each["reply"].text()))
        fmt::print("  {}\n", line);
    }
  });
}

} // namespace troupe
