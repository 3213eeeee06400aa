#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "tests/support/test_node.hpp"

#include <thread>

namespace troupe::bench {
namespace {

constexpr std::string_view reward_definitions =
    R"(features: {views: {fn: count, action: view, days: 7}, reviews: {fn: count, action: review, days: 7}}
rules: {reviewed: {action: review, when: {reviews: {gte: 1}}, once: always, emit: rewards}})";

constexpr std::uint64_t events_a_request = 50;
constexpr std::uint64_t batches = 30'000;
constexpr duration batch_gap = 1ms;

/// One of its events earns a reward, and has the batch's number as its id.
std::string reward_batch(std::uint64_t number) {
  collector events;
  for (std::uint64_t index = 0; index < events_a_request; ++index) {
    const std::uint64_t row = number * events_a_request + index;
    events.add().put_map("id", index == 0 ? std::to_string(number) : fmt::format("e{}", row), "user",
                         fmt::format("u{}", row * 7919 % 100'003), "action", index == 0 ? "review" : "view", "target",
                         fmt::format("s{}", row % 5000));
  }
  return pack_map("events", raw{events.as_list()});
}

} // namespace

bool time_rewards() {
  const testing::test_node node{reward_definitions};
  std::vector<std::string> requests;
  for (std::uint64_t number = 0; number < batches; ++number)
    requests.push_back(pack_list(2, "event.put", raw{pack_list(raw{reward_batch(number)})}));
  rpc_client subscriber = node.connect();
  subscriber.call("stream.subscribe", pack_map("stream", "rewards", "group", "bench", "ahead", 32));
  const instant start = read_steady_clock() + 100ms;
  const std::jthread load{[&, client = node.connect()]() mutable {
    for (std::uint64_t number = 0; number < batches; ++number) {
      std::this_thread::sleep_for(start + batch_gap * static_cast<std::int64_t>(number) - read_steady_clock());
      client.socket().send(requests[number]);
    }
  }};
  std::vector<double> times;
  while (times.size() < batches) {
    const rpc_client::response push = subscriber.receive();
    if (push.method != "stream.items")
      continue;
    for (const value item : value{*push.outcome}["items"].items())
      times.push_back(std::chrono::duration<double>{read_steady_clock() - start -
                                                    batch_gap * std::stol(std::string{item["event"]["id"].text()})}
                          .count());
    subscriber.send("stream.ack", pack_map("receipt", value{*push.outcome}["receipt"]));
  }
  fmt::print("from when an event was due until its reward came, at 50,000 events/s: {}\n", spread_of(times));
  const auto quick = std::count_if(times.begin(), times.end(), [](double seconds) { return seconds < 0.005; });
  return meets("percent within 5 ms", 100.0 * static_cast<double>(quick) / static_cast<double>(times.size()), 99);
}

} // namespace troupe::bench
