// The ways in that have no counterpart in Redis.

#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "runtime/cli/line_server.hpp"
#include "tests/support/test_node.hpp"

#include <thread>

namespace troupe::bench {
namespace {

constexpr std::string_view click_definitions = R"(features: {views: {fn: count, days: 7}}
pipelines: {clicks: {parse: {format: csv, user: user, action: {value: view}, target: shop, time: time}}})";

void write_clicks(const std::filesystem::path& file, std::uint64_t rows) {
  std::string text = "user,shop,time,amount\n";
  const moment now = read_clocks().wall;
  for (std::uint64_t row = 0; row < rows; ++row)
    text += fmt::format("u{},s{},{},{}.5\n", row * 7919 % 200'003, row % 5000,
                        calendar{}.format(now - 1s * (rows - row)), row % 300);
  write_file(file, text);
}

std::string simulated_terminals(const line_server& host, int count) {
  std::string yaml = fmt::format("hosts: {{h: {{driver: line, address: '{}', login: {{send: 'SI {{terminal_no}} x'}}, "
                                 "reset: {{send: IG}}}}}}\nterminals:\n",
                                 host.address().text());
  for (int index = 0; index < count; ++index)
    yaml +=
        fmt::format("  - {{terminal_no: T{}, agent_id: A, host: h, limits: {{commands: 1000000, per: 1h}}}}\n", index);
  return yaml;
}

std::vector<double> times_of(int count, const std::function<void()>& work) {
  std::vector<double> times(static_cast<std::size_t>(count));
  std::generate(times.begin(), times.end(), [&] { return seconds_of(work); });
  return times;
}

} // namespace

void time_import() {
  for (const std::uint64_t rows : {1000UL, 2'000'000UL}) {
    const testing::test_node node{click_definitions};
    write_clicks(node.path("clicks.csv"), rows);
    const double seconds = seconds_of([&] {
      if (node.run({"import", "--pipeline", "clicks", node.path("clicks.csv")}).status != 0)
        throw std::runtime_error{"the import failed"};
    });
    fmt::print("import: {} CSV rows in {:.3f} s, {:.0f}/s\n", rows, seconds, static_cast<double>(rows) / seconds);
  }
}

void time_reads_under_load() {
  const testing::test_node node{click_definitions};
  write_clicks(node.path("clicks.csv"), 2'000'000);
  process import{
      {TROUPE_BINARY, "import", "--connect", node.address().text(), "--pipeline", "clicks", node.path("clicks.csv")}};
  rpc_client client = node.connect();
  std::vector<double> times;
  for (; import.is_running(); std::this_thread::sleep_for(1ms))
    times.push_back(
        seconds_of([&] { client.call("profile.get", pack_map("user", fmt::format("u{}", times.size()))); }));
  fmt::print("profile.get during that import: {}\n", spread_of(times));
}

void time_terminals() {
  const line_server host{{"127.0.0.1", 0}, simulate_host("x", 0)};
  const testing::test_node node{simulated_terminals(host, 100)};
  rpc_client client = node.connect();
  const std::string granted = client.call("terminal.acquire", pack_map("agent_id", "A", "wait", "1m"));
  const std::string command = pack_map("lease", value{granted}["lease"], "command", "DA");
  fmt::print("terminal.send: {}\n", spread_of(times_of(20'000, [&] { client.call("terminal.send", command); })));

  blocking_socket direct{host.address()};
  fmt::print("  straight to the host: {}\n", spread_of(times_of(20'000, [&] {
               direct.send("DA\r\n");
               for (std::string reply; !reply.ends_with('\n');)
                 direct.receive(reply, 1min);
             })));

  constexpr int runs = 50'000;
  constexpr int callers = 200;
  const std::string run = pack_map("agent_id", "A", "commands", std::vector{"DA", "DA", "DA"}, "wait", "1m");
  const double seconds = seconds_of([&] {
    for (int index = 0; index < runs + callers; ++index) {
      if (index < runs)
        client.send("terminal.run", run);
      if (index >= callers && !client.receive().outcome)
        throw std::runtime_error{"a run failed"};
    }
  });
  fmt::print("terminal.run: {:.0f}/s of three commands and a reset, {} callers on 100 terminals\n", runs / seconds,
             callers);
}

} // namespace troupe::bench
