#include "bench/client_of.hpp"
#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "schemas/hash.hpp"
#include "tests/support/test_node.hpp"

#include <fstream>
#include <thread>

namespace troupe::bench {
namespace {

constexpr std::string_view click_definitions = R"(features: {views: {fn: count, days: 7}}
pipelines: {clicks: {parse: {format: csv, user: user, action: {value: view}, target: shop, time: time}}})";

struct click {
  click(std::uint64_t row, moment first)
      : user{fmt::format("u{}", row * 7919 % 200'003)}, shop{fmt::format("s{}", row % 5000)}, time{first + 1s * row},
        amount{static_cast<double>(row % 300) + 0.5} {}

  std::string user;
  std::string shop;
  moment time;
  double amount;
};

moment first_time(std::uint64_t rows) { return read_clocks().wall - 1s * rows; }

void write_clicks(const std::filesystem::path& file, std::uint64_t rows) {
  std::ofstream out{file};
  out << "user,shop,time,amount\n";
  const moment first = first_time(rows);
  for (std::uint64_t row = 0; row < rows; ++row) {
    const click each{row, first};
    out << fmt::format("{},{},{},{}\n", each.user, each.shop, calendar{}.format(each.time), each.amount);
  }
}

std::vector<std::string> import_command(const testing::test_node& node) {
  return {TROUPE_BINARY, "import", "--connect", node.address().text(), "--pipeline", "clicks", node.path("clicks.csv")};
}

/// The same events from a client that has packed them beforehand.
double put_rate(std::uint64_t rows) {
  const testing::test_node node{click_definitions};
  std::vector<std::string> batches;
  const moment first = first_time(rows);
  collector events;
  for (std::uint64_t row = 0; row < rows; ++row) {
    const click each{row, first};
    events.add().put_map("id", fmt::format("{:016x}", hash_of(pack(row))), "user", each.user, "action", "view",
                         "target", each.shop, "time", each.time, "attrs", raw{pack_map("amount", each.amount)});
    if (events.count() == 500 || row + 1 == rows)
      batches.push_back(pack_map("events", raw{std::exchange(events, {}).as_list()}));
  }
  cluster_client client = client_of(node.address());
  constexpr std::size_t most_open = 8;
  return static_cast<double>(rows) / seconds_of([&] {
           for (std::size_t sent = 0, answered = 0; answered < batches.size(); ++answered) {
             for (; sent < std::min(batches.size(), answered + most_open); ++sent)
               client.send("event.put", batches[sent]);
             if (const answer outcome = client.receive().outcome; !outcome)
               throw refusal{outcome.error()};
           }
         });
}

} // namespace

bool time_import(std::uint64_t rows) {
  double seconds = 0;
  double peak_mib = 0;
  {
    const testing::test_node node{click_definitions};
    write_clicks(node.path("clicks.csv"), rows);
    seconds = seconds_of([&] {
      process import{import_command(node)};
      while (import.is_running()) {
        std::this_thread::sleep_for(5ms);
        peak_mib = std::max(peak_mib, memory_mib(import.id()));
      }
      if (import.wait() != 0)
        throw std::runtime_error{"the import failed"};
    });
  }
  const double rate = static_cast<double>(rows) / seconds;
  const double peer = put_rate(rows);
  fmt::print("import: {} CSV rows in {:.3f} s, {:.0f}/s, in {:.0f} MiB; event.put: {:.0f}/s\n", rows, seconds, rate,
             peak_mib, peer);
  return rows < 10'000'000 || meets("import over event.put", rate / peer, 0.8);
}

void time_reads_under_load() {
  const testing::test_node node{click_definitions};
  write_clicks(node.path("clicks.csv"), 2'000'000);
  process import{import_command(node)};
  cluster_client client = client_of(node.address());
  std::vector<double> times;
  for (; import.is_running(); std::this_thread::sleep_for(1ms))
    times.push_back(
        seconds_of([&] { client.call("profile.get", pack_map("user", fmt::format("u{}", times.size()))); }));
  fmt::print("profile.get during an import: {}\n", spread_of(times));
}

} // namespace troupe::bench
