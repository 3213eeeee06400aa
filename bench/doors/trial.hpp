#pragma once

#include "tests/support/web_node.hpp"

#include <fmt/format.h>

#include <span>

namespace troupe::bench {

struct door_event {
  std::string packed() const;

  std::string id;
  std::string user;
  std::string action;
  std::string target;
  moment time;
  double amount;
  std::string page;
};

/// Other ones each time, so that nothing can be tuned to them. A few users get far more than their share.
std::vector<door_event> draw_door_events(std::size_t count);

/// Gives the body of the answer, as it crossed the network. Each thread keeps its connection.
std::string post_to_door(const testing::web_node& node, std::string_view path, std::string_view body,
                         std::vector<std::string> headers = {});

/// A fresh node, and the events that must reach it. Whatever goes wrong is thrown.
class door_trial {
public:
  explicit door_trial(std::span<const door_event> given);

  /// Starts the node, and connects to it. `cluster.tls` gets its certificates, and `admin_service` its token.
  void start(std::string_view definitions);
  /// Runs a client subcommand, and gives its output.
  std::string run(std::vector<std::string> arguments, std::string_view input = {}) const;
  /// Times `event.put`, in batches that are packed beforehand.
  double put(const std::optional<std::string>& pipeline = {});
  /// Waits for the profiles that the last events go to.
  void await_last();
  /// Checks that each user has all their events, with that attr.
  void check_counts(std::string_view attr = "amount");
  static void check(std::string_view what, std::size_t found, std::size_t wanted);

  static constexpr std::size_t batch_events = 500;
  static constexpr std::size_t most_open = 8;
  static constexpr int shops = 5000;

  std::span<const door_event> events;
  std::map<std::string_view, std::uint64_t> counts; ///< By user.
  testing::web_node node{""};
  std::optional<rpc_client> client;

private:
  bool have_all(const std::vector<std::string_view>& users, std::string_view attr);
};

/// Prints what the console's pages, and the subcommands that make one call, wait for.
void time_console(std::span<const door_event> events);

} // namespace troupe::bench
