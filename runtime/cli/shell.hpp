#pragma once

#include "runtime/cli/subcommands.hpp"
#include "runtime/client/cluster_client.hpp"
#include "schemas/calendar.hpp"

#include <functional>
#include <span>

namespace troupe {

/// The debug shell's commands. It prints results to standard output, and errors to standard error.
class shell {
public:
  /// Throws a refusal if the node cannot be reached.
  explicit shell(const connection_options& connection);
  shell(const shell&) = delete;
  shell& operator=(const shell&) = delete;
  ~shell() { detach(); }

  /// A command of the program that runs the shell. It takes one word, and may throw a refusal.
  struct extra {
    std::string_view name;
    std::string_view usage;
    std::string_view help;
    std::function<void(const std::string&)> run;
  };
  void add(extra command) { extras_.push_back(std::move(command)); }

  /// Returns whether the line succeeded.
  bool execute(std::string_view line);
  std::string prompt() const;
  /// While it is, lines go to a host.
  bool is_attached() const { return attached_.has_value(); }
  /// Gives the terminal back, if it has one.
  void detach() noexcept;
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

  std::string call(std::string_view method, std::string_view fields = {}) { return client_.call(method, fields); }
  void print(value result) const;
  void dispatch(const std::vector<std::string>& line);
  void help(words arguments);
  void status(words arguments);
  void nodes(words arguments);
  void ring(words arguments);
  void locate(words arguments);
  void moves(words arguments);
  void actors(words arguments);
  void top(words arguments);
  void inspect(words arguments);
  void watch(words arguments);
  /// Calls `look` a few times a second, for the seconds given or else until Ctrl-C.
  static void repeat(words seconds, const std::function<void()>& look);
  void attach(words arguments);
  void send_to_host(std::string_view line);
  void follow(words arguments);
  void streams(words arguments);
  void tail(words arguments);
  void kill(words arguments);
  void quit(words /*arguments*/) { has_quit_ = true; }
  std::vector<std::string> keys_of(std::string_view kind, std::string_view start);

  cluster_client client_;
  std::vector<extra> extras_;
  calendar zone_;
  std::string lease_;
  std::optional<std::pair<std::string, std::string>> attached_; ///< The terminal, and its lease.
  bool has_quit_ = false;
};

/// Reads lines from the keyboard, with history and completion, until the user quits.
void converse(shell& commands);

} // namespace troupe
