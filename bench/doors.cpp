// The ways in that have no counterpart in Redis.

#include "bench/measure.hpp"
#include "bench/suites.hpp"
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

} // namespace troupe::bench
