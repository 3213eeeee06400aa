#include "bench/doors/trial.hpp"
#include "bench/measure.hpp"
#include "runtime/observe/console_files.hpp"
#include "schemas/json.hpp"

#include <future>

namespace troupe::bench {
namespace {

constexpr std::string_view browsers_accept = "gzip, deflate, br";

double median_ms(const std::function<void()>& work) {
  std::vector<double> times(5);
  std::ranges::generate(times, [&] { return seconds_of(work) * 1e3; });
  return median_of(times);
}

/// Each on a connection of its own, and all at once, as from a few browsers.
void fetch_console_files(std::uint16_t port) {
  std::vector<std::future<void>> fetches;
  for (const auto& file : console_files())
    fetches.push_back(std::async(std::launch::async, [&] {
      const std::string got = testing::get_from(port, fmt::format("/console/{}", file.first),
                                                {{"Accept-Encoding", std::string{browsers_accept}}});
      if (got != fmt::format("200 {}", file.second))
        throw std::runtime_error{fmt::format("{} came as {:.100}", file.first, got)};
    }));
  for (std::future<void>& each : fetches)
    each.get();
}

} // namespace

void time_console(std::span<const door_event> events) {
  const std::size_t terminals = events.size() / 100 + 1;
  const std::size_t streams = events.size() / 1000 + 1;
  const endpoint address{"127.0.0.1", free_port()};
  const process host{{TROUPE_BINARY, "host", "--listen", address.text(), "--driver", "line"}};
  wait_until("the host", [&] { return testing::contains(host.errors(), "listens"); });
  std::string definitions = fmt::format("hosts: {{h: {{address: '{}', driver: line, reset: none}}}}\n", address.text());
  for (std::size_t index = 0; index < terminals; ++index)
    definitions +=
        fmt::format("{}  - {{terminal_no: T{}, agent_id: A{}, host: h, limits: [{{commands: 9, per: 1s}}]}}\n",
                    index == 0 ? "terminals:\n" : "", index, index / 20);
  for (std::size_t index = 0; index < streams; ++index)
    definitions += fmt::format("{}  s{}: {{keep: 1d}}\n", index == 0 ? "streams:\n" : "", index);
  door_trial trial{events};
  trial.start(definitions);
  trial.put();
  trial.check_counts();

  fmt::print("The console, with {} users, {} terminals and {} streams. Medians, in ms:\n  {:18}{:>9}{:>9}{:>9}\n",
             trial.counts.size(), terminals, streams, "", "RPC", "HTTP", "bytes");
  for (const auto& call : std::initializer_list<std::pair<std::string, std::string>>{
           {"cluster.status", pack_map()},
           {"cluster.map", pack_map()},
           {"alert.list", pack_map()},
           {"terminal.list", pack_map()},
           {"stream.list", pack_map()},
           {"definition.list", pack_map()},
           {"event.volume", pack_map()},
           {"actor.list", pack_map("kind", "profile", "busiest", true, "limit", 24)},
           {"profile.events", pack_map("user", "u1", "limit", 50)}}) {
    std::size_t bytes = 0;
    const double by_rpc = median_ms([&] { trial.client->call(call.first, call.second); });
    const double by_http = median_ms([&] {
      bytes = post_to_door(trial.node, "/api/" + call.first, to_json(value{call.second}),
                           {fmt::format("Accept-Encoding: {}", browsers_accept)})
                  .size();
    });
    fmt::print("  {:18}{:9.2f}{:9.2f}{:9}\n", call.first, by_rpc, by_http, bytes);
    std::fflush(stdout);
  }
  std::size_t bytes = 0;
  for (const auto& file : console_files())
    bytes += file.second.size();
  fmt::print("  {:27}{:9.2f}{:9} before compression\n", "all its files",
             median_ms([&] { fetch_console_files(trial.node.port); }), bytes);
  for (const auto& line : std::initializer_list<std::vector<std::string>>{
           {"call", "ping"}, {"shell", "-c", "ping"}, {"shell", "-c", "terminal.list"}})
    fmt::print("  {:9.2f} for troupe {}\n", median_ms([&] { trial.run(line); }), fmt::join(line, " "));
}

} // namespace troupe::bench
