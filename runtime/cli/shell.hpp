#pragma once

#include "runtime/cli/subcommands.hpp"
#include "runtime/rpc/client.hpp"
#include "schemas/calendar.hpp"

#include <span>

namespace troupe {

/// The debug shell's commands. It prints results to standard output, and errors to standard error.
class shell {
public:
  /// Throws a refusal if the node cannot be reached.
  explicit shell(connection_options connection);

  /// Returns whether the line succeeded.
  bool execute(std::string_view line);
  bool has_quit() const { return has_quit_; }
  /// What could follow `before` on a line, and starts with `start`.
  std::vector<std::string> complete(std::string_view before, std::string_view start);

private:
  using words = std::span<const std::string>;

  struct builtin {
    std::string_view name;
    std::string_view usage;
    std::string_view help;
    std::size_t least;
    std::size_t most;
    void (shell::*run)(words);
  };
  static const std::vector<builtin>& builtins();

  std::string call(std::string_view method, std::string_view fields = {});
  void print(value result) const;
  void dispatch(const std::vector<std::string>& line);
  void help(words arguments);
  void status(words arguments);
  void actors(words arguments);
  void top(words arguments);
  void inspect(words arguments);
  void watch(words arguments);
  void kill(words arguments);
  void quit(words /*arguments*/) { has_quit_ = true; }
  std::vector<std::string> keys_of(std::string_view kind, std::string_view start);

  connection_options connection_;
  std::optional<rpc_client> client_; ///< Made again after it breaks.
  calendar zone_;
  std::string lease_;
  bool has_quit_ = false;
};

/// Reads lines from the keyboard, with history and completion, until the user quits.
void converse(shell& commands);

} // namespace troupe
