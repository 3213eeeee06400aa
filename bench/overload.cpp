// What a flood of page views does to core actions and terminals.

#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "runtime/cli/simulated_host.hpp"
#include "tests/support/test_node.hpp"

#include <fmt/format.h>

#include <thread>

namespace troupe::bench {
namespace {

constexpr std::string_view overload_definitions = R"(cluster: {{memory: 512MiB}}
events: {{core: [{}]}}
features: {{views: {{fn: count, action: view, days: 7}}, shops: {{fn: distinct, of: target, days: 7}}, paid: {{fn: count, action: pay, days: 7}}}}
hosts: {{h: {{driver: line, address: '{}', login: [{{send: 'SI {{terminal_no}} {{password}}', expect: ^OK}}], reset: {{send: IG, expect: ^OK}}}}}}
terminals: [{{terminal_no: T1, agent_id: A, host: h, password: sesame}}, {{terminal_no: T2, agent_id: A, host: h, password: sesame}}])";
constexpr std::size_t views_a_batch = 500;
constexpr std::size_t flooders = 4;

/// Whole requests. Their events have no ids, so each counts however often it is sent.
std::vector<std::string> view_requests() {
  std::vector<std::string> requests;
  for (std::size_t row = 0; row < 200'000;) {
    collector events;
    for (; events.count() < views_a_batch; ++row)
      events.add().put_map("user", fmt::format("u{}", row * 7919 % 100'003), "action", "view", "target",
                           fmt::format("s{}", row % 5000));
    requests.push_back(pack_list(0, 1, "event.put", raw{pack_map("events", raw{events.as_list()})}));
  }
  return requests;
}

struct flow {
  std::atomic<std::size_t> answered = 0;
  std::atomic<std::size_t> busy = 0;
  std::atomic<std::size_t> failed = 0;
  std::vector<double> times;
};

/// Sends a request at each `gap` whatever the answers do, and times each from when it was due.
void send_steadily(const endpoint& node, instant::duration gap, duration length,
                   const std::function<std::string(std::size_t)>& request, flow& seen, bool is_timed) {
  rpc_client client{node};
  const auto count = static_cast<std::size_t>(length / gap);
  const instant start = read_steady_clock();
  const auto due = [&](std::size_t number) { return start + gap * static_cast<std::int64_t>(number); };
  std::atomic<std::size_t> sent = 0;
  const std::jthread sender{[&] {
    for (; sent < count && (is_timed || read_steady_clock() < start + length); ++sent) {
      std::this_thread::sleep_until(due(sent));
      client.socket().send(request(sent));
    }
    client.socket().send(pack_list(0, count + 2, "ping"));
  }};
  for (std::size_t received = 0, total = count + 1; received < total; ++received) {
    const rpc_client::response next = client.receive();
    if (next.id == count + 2) {
      total = sent + 1;
      continue;
    }
    ++(next.outcome ? seen.answered : next.outcome.error().code == error_code::busy ? seen.busy : seen.failed);
    if (is_timed)
      seen.times.push_back(std::chrono::duration<double>{read_steady_clock() - due(next.id)}.count());
  }
}

double capacity_of(std::string_view core_actions) {
  const host_server host{{"127.0.0.1", 0}, simulate_host("sesame", 0)};
  const testing::test_node node{fmt::format(overload_definitions, core_actions, host.address().text())};
  const std::vector<std::string> requests = view_requests();
  constexpr std::size_t batches = 4000;
  constexpr std::size_t window = 8;
  rpc_client client = node.connect();
  return batches * views_a_batch / seconds_of([&] {
           for (std::size_t number = 0; number < batches + window; ++number) {
             if (number >= window && !client.receive().outcome)
               throw std::runtime_error{"a write failed"};
             if (number < batches)
               client.socket().send(requests[number % requests.size()]);
           }
         });
}

double percent_within(const flow& seen, double seconds) {
  return 100.0 * static_cast<double>(std::ranges::count_if(seen.times, [&](double each) { return each < seconds; })) /
         static_cast<double>(seen.times.size());
}

bool flood(std::string_view core_actions, double offered, duration length) {
  const host_server host{{"127.0.0.1", 0}, simulate_host("sesame", 0)};
  testing::test_node node{fmt::format(overload_definitions, core_actions, host.address().text())};
  const std::vector<std::string> requests = view_requests();
  const auto gap = std::chrono::duration_cast<instant::duration>(1s * (flooders * views_a_batch / offered));
  flow views;
  flow payments;
  flow runs;
  std::vector<double> memory;
  const instant start = read_steady_clock();
  {
    std::vector<std::jthread> load;
    for (std::size_t index = 0; index < flooders; ++index)
      load.emplace_back([&, index] {
        send_steadily(
            node.address(), gap, length,
            [&](std::size_t number) { return requests[(number * flooders + index) % requests.size()]; }, views, false);
      });
    const auto payment = [](std::size_t number) {
      return pack_list(
          0, number, "event.put",
          raw{pack_map("events", raw{pack_list(raw{pack_map("user", fmt::format("u{}", number), "action", "pay")})})});
    };
    const auto run = [](std::size_t number) {
      return pack_list(0, number, "terminal.run",
                       raw{pack_map("agent_id", "A", "commands", std::vector<std::string>{"DA"})});
    };
    load.emplace_back([&] { send_steadily(node.address(), 2ms, length, payment, payments, true); });
    load.emplace_back([&] { send_steadily(node.address(), 10ms, length, run, runs, true); });
    for (int part = 0; part < 6; ++part) {
      std::this_thread::sleep_for(length / 6);
      memory.push_back(memory_mib(node.running().id()));
    }
  }
  const std::chrono::duration<double> taken = read_steady_clock() - start;
  const auto rate = [&](std::size_t batches) { return static_cast<double>(batches * views_a_batch) / taken.count(); };
  fmt::print("core actions [{}]: of {:.0f} views/s sent, {:.0f} were stored, {:.0f} told busy, "
             "{:.0f} failed\n",
             core_actions, rate(views.answered + views.busy + views.failed), rate(views.answered), rate(views.busy),
             rate(views.failed));
  fmt::print("  payments: {}, {} refused\n  terminal.run: {}, {} refused\n  MiB over time: {:.0f}\n",
             spread_of(payments.times), payments.busy + payments.failed, spread_of(runs.times), runs.busy + runs.failed,
             fmt::join(memory, " "));
  return core_actions.empty() || (meets("percent of payments within 10 ms", percent_within(payments, 0.01), 99) &&
                                  payments.busy + payments.failed == 0);
}

} // namespace

bool time_overload() {
  const double capacity = capacity_of("");
  fmt::print("a node takes {:.0f} views/s, or {:.0f} through the bulk lane\n", capacity, capacity_of("pay"));
  const bool is_met = flood("pay", 3 * capacity, 30s);
  flood("", 3 * capacity, 3s);
  return is_met;
}

} // namespace troupe::bench
