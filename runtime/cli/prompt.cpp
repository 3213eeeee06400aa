// Where the shell's lines come from: the keyboard, the command line or a pipe.

#include "runtime/cli/shell.hpp"
#include "runtime/cli/signals.hpp"

#include <editline/readline.h>
#include <sys/stat.h>

#include <algorithm>
#include <clocale>
#include <iostream>
#include <memory>

namespace troupe {
namespace {

/// libedit's callbacks take no context.
shell* completing = nullptr;
std::vector<std::string> completions;

char* next_completion(const char* /*start*/, int index) {
  return static_cast<std::size_t>(index) < completions.size()
             ? strdup(completions[static_cast<std::size_t>(index)].c_str())
             : nullptr;
}

char** complete(const char* start, int from, int /*to*/) {
  completions = completing->complete({rl_line_buffer, static_cast<std::size_t>(from)}, start);
  rl_attempted_completion_over = 1;
  rl_completion_append_character = completions.size() == 1 && completions[0].ends_with('=') ? 0 : int{' '};
  return rl_completion_matches(start, next_completion);
}

bool may_hold_secret(std::string_view line) {
  return std::ranges::any_of(std::array{"password", "token", "auth ", "terminal.add", "terminal.update", "SI:", "AN:"},
                             [&](const char* word) { return line.find(word) != std::string_view::npos; });
}

} // namespace

void converse(shell& commands) {
  std::setlocale(LC_CTYPE, "");
  let_signals_interrupt();
  umask(S_IRWXG | S_IRWXO);
  const char* home = std::getenv("HOME");
  const std::string history = home == nullptr ? "/dev/null" : std::string{home} + "/.troupe_history";
  completing = &commands;
  rl_attempted_completion_function = complete;
  rl_basic_word_break_characters = " ";
  using_history();
  stifle_history(1000);
  read_history(history.c_str());
  while (!commands.has_quit() && !told_to_quit()) {
    take_interrupt();
    const std::unique_ptr<char, void (*)(void*)> line{readline(commands.prompt().c_str()), std::free};
    if (!line) {
      fmt::print("\n");
      if (take_interrupt())
        continue;
      if (!commands.is_attached())
        break;
      commands.detach();
      continue;
    }
    if (*line != '\0' && !commands.is_attached() && !may_hold_secret(line.get())) {
      add_history(line.get());
      write_history(history.c_str());
    }
    commands.execute(line.get());
  }
}

exit_status run_shell(const connection_options& connection, const std::vector<std::string>& lines) {
  shell commands{connection};
  if (lines.empty() && isatty(STDIN_FILENO) != 0) {
    fmt::print("Connected to {}. Type help for the commands.\n", connection.address);
    converse(commands);
    return exit_status::done;
  }
  // A script stops at its first error, since later lines may depend on it.
  for (const std::string& line : lines)
    if (!commands.has_quit() && !commands.execute(line))
      return exit_status::failed;
  for (std::string line; lines.empty() && !commands.has_quit() && std::getline(std::cin, line);)
    if (!commands.execute(line))
      return exit_status::failed;
  return exit_status::done;
}

} // namespace troupe
