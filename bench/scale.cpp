// One node with a steady load, many users, one large user, or many features.

#include "bench/load.hpp"
#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "bench/troupe_contender.hpp"

#include <csignal>
#include <thread>

namespace troupe::bench {
namespace {

/// Prints the waits, and returns whether 99 in 100 are under the bound.
bool is_prompt(std::string_view what, const traffic& flow, double most_ms) {
  fmt::print("  {}: {}\n", what, spread_of(flow.waits));
  return stays_under("  p99 in ms", quantile_of(flow.waits, 0.99) * 1e3, most_ms);
}

/// Writes one event for each number from 0, in batches.
double write_each(contender& server, std::uint32_t count, const std::function<shop_event(std::uint32_t)>& make) {
  std::vector<shop_event> batch(events_a_batch);
  const auto send = [&](line& to, std::uint64_t number, double) {
    for (std::size_t index = 0; index < events_a_batch; ++index)
      batch[index] = make(static_cast<std::uint32_t>(number * events_a_batch + index));
    to.write(number, batch);
  };
  return drive(server, {.send = send, .open = 8, .most = count / events_a_batch}) * events_a_batch;
}

enum class arrival : std::uint8_t { in_order, backwards, shuffled };

/// Returns events a second.
double fill_one_user(contender& server, shoppers& source, std::uint32_t events, arrival how) {
  std::vector<shop_event> all(events);
  for (shop_event& each : all)
    each = source.next_of(0, static_cast<double>(source.events()) / events);
  if (how == arrival::backwards)
    std::ranges::reverse(all);
  if (how == arrival::shuffled)
    testing::dice{std::random_device{}()}.shuffle(all);
  return write_each(server, events, [&](std::uint32_t index) { return all[index]; });
}

double first_read_ms(contender& server, shoppers& source) {
  traffic one = reads_of(source);
  one.most = 1;
  return 1e3 / drive(server, one);
}

} // namespace

bool time_steady_load() {
  const duration length = trial_of(5min);
  fmt::print("52,000 events/s in batches of 52 and 17,000 single reads/s, a million users, {} s\n", length / 1s);
  troupe_contender server{1};
  shoppers source{std::random_device{}(), 1'000'000};
  std::array flows{writes_of(source, 52), reads_of(source)};
  auto& [writes, reads] = flows;
  writes.rate = 1000;
  reads.rate = 17'000;
  writes.connections = reads.connections = 4;
  traffic alone = reads;
  drive(server, {&alone, 1}, trial_of(12s));
  fmt::print("  the reads alone, of an empty node: {}\n", spread_of(alone.waits));
  drive(server, flows, length);
  check_answers(server, source);
  const std::array met{
      is_prompt("reads", reads, 2), is_prompt("writes", writes, 5),
      stays_under("longest wait in ms", std::max(quantile_of(reads.waits, 1), quantile_of(writes.waits, 1)) * 1e3, 50)};
  return std::ranges::all_of(met, std::identity{});
}

bool time_many_users() {
  constexpr std::uint32_t users = 10'000'000;
  fmt::print("{} users with two events each, and a budget of 1 GiB\n", users);
  troupe_contender server{1, "cluster: {memory: 1GiB}"};
  shoppers source{std::random_device{}(), users};
  std::atomic<double> most_mib = 0;
  std::optional<std::jthread> gauge{[&, id = server.process_id()](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(50ms))
      most_mib = std::max(most_mib.load(), memory_mib(id));
  }};
  // A prime stride visits every user, in no useful order.
  const double rate = write_each(server, 2 * users, [&](std::uint32_t index) {
    return source.next_of(static_cast<std::uint32_t>(std::uint64_t{index} * 7'368'787 % users), index / (2.0 * users));
  });
  fmt::print("  {:.0f} events/s\n", rate);
  gauge.reset();
  const bool is_within = stays_under("most MiB of memory", most_mib, 1024);

  server.cluster.stop("a", SIGKILL);
  const double restart = seconds_of([&] {
    server.cluster.start("a");
    drive(server, {.send = reads_of(source).send, .open = 64, .most = 64});
    write_each(server, events_a_batch, [&](std::uint32_t) { return source.next(1, 1).front(); });
  });
  const bool is_back = stays_under("seconds from a kill until it reads and writes", restart, 3);

  // Since the restart nearly all are asleep, and the node is saving what it found in the journal.
  wait_until("the checkpoint",
             [&] { return server.cluster.get("a", "cluster.status", "{}", "nodes.0.journal_tail") == "0"; });
  testing::dice random{std::random_device{}()};
  traffic reads{[&](line& to, std::uint64_t number, double) {
    to.read(number, static_cast<std::uint32_t>(random.between(0, users - 1)));
  }};
  reads.rate = 2000;
  drive(server, {&reads, 1}, trial_of(30s));
  check_answers(server, source);
  return is_prompt("reads of sleeping users", reads, 1) && is_within && is_back;
}

bool time_one_large_user() {
  bool met = true;
  for (const auto& [how, name] :
       {std::pair{arrival::in_order, "in order"}, {arrival::backwards, "backwards"}, {arrival::shuffled, "shuffled"}}) {
    shoppers few{std::random_device{}(), 1};
    const double small_rate = fill_one_user(*std::make_unique<troupe_contender>(1), few, 100'000, how);
    troupe_contender server{1};
    shoppers source{std::random_device{}(), 1};
    const double rate = fill_one_user(server, source, 1'000'000, how);
    fmt::print("one user, {}: {:.0f} events/s for 100,000, and {:.0f} for a million\n", name, small_rate, rate);
    met = stays_under("cost of an event, times that at a tenth of the size", small_rate / rate, 2) && met;
    const double first = first_read_ms(server, source);
    traffic reads = reads_of(source);
    fmt::print("  one read after another: {:.3f} ms each\n", 1e3 / drive(server, reads, 1s));
    reads.rate = 1000;
    drive(server, {&reads, 1}, 2s);
    met = is_prompt("reads", reads, 1) && met;
    check_answers(server, source);
    server.cluster.stop("a", SIGTERM);
    server.cluster.start("a");
    fmt::print("  the first read took {:.1f} ms, and the first after a restart {:.1f} ms\n", first,
               first_read_ms(server, source));
    check_answers(server, source);
  }
  return met;
}

bool time_many_features() {
  const std::array<std::string_view, 8> forms{"fn: count",
                                              "fn: sum, of: amount, action: buy",
                                              "fn: distinct, of: target",
                                              "fn: avg, of: amount, where: {amount: {gt: 100}}",
                                              "fn: top, of: target, action: view",
                                              "fn: max, of: amount",
                                              "fn: last, of: target",
                                              "fn: approx_distinct, of: target"};
  std::string more;
  for (std::size_t index = 0; index < 97; ++index)
    more += fmt::format("  f{}: {{{}, days: {}}}\n", index, forms[index % forms.size()], 1 + index / 3);
  std::vector<double> rates;
  for (const std::string& added : {std::string{}, more}) {
    troupe_contender server{1, added};
    shoppers source{std::random_device{}(), 100'000};
    rates.push_back(ingest(server, source, 3'000'000));
    const double reads = drive(server, {.send = reads_of(source).send, .open = 400}, 3s);
    fmt::print("{} features: {:.0f} events/s, and {:.0f} reads/s of all\n", added.empty() ? 3 : 100, rates.back(),
               reads);
    check_answers(server, source);
  }
  return meets("ingest with 100, over that with 3", rates[1] / rates[0], 1.0 / 3);
}

} // namespace troupe::bench
