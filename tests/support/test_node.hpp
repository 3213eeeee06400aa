#pragma once

#include "runtime/cli/child_process.hpp"
#include "runtime/rpc/client.hpp"

namespace troupe::testing {

struct outcome {
  int status;
  std::string output;
  std::string errors;
};

/// Runs the troupe binary to its end.
outcome run_troupe(std::vector<std::string> arguments, std::string_view input = {});

/// The result as JSON, or else the error's code.
std::string shown(const answer& outcome);

/// The part of a result at a dotted path: text as it is, and anything else as JSON.
std::string part_of(value part, std::string_view path);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// A real node process, with its files in a temporary folder.
class test_node {
public:
  /// `definitions` is a cluster file without its `nodes`.
  explicit test_node(std::string_view definitions = {}, bool starts = true);

  void write_config(std::string_view definitions) const;
  void start();
  /// Returns the exit status.
  int stop(int signal);
  void restart(int signal) {
    stop(signal);
    start();
  }

  std::filesystem::path path(std::string_view name) const { return folder_.path() / name; }
  const endpoint& address() const { return address_; }
  process& running() { return *process_; }
  rpc_client connect() const { return rpc_client{address_, 60s}; }

  /// `fields` is YAML. Gives what `shown` gives.
  std::string ask(std::string_view method, std::string_view fields = "{}");
  /// Gives what `part_of` gives, or else the error.
  std::string get(std::string_view method, std::string_view fields, std::string_view path);
  /// The error's message.
  std::string refusal_of(std::string_view method, std::string_view fields);
  /// Runs a client subcommand against it.
  outcome run(std::vector<std::string> arguments, std::string_view input = {}) const;

private:
  answer call(std::string_view method, std::string_view fields);

  scratch_folder folder_;
  endpoint address_{"127.0.0.1", free_port()};
  std::unique_ptr<process> process_;
  std::optional<rpc_client> client_;
};

} // namespace troupe::testing
