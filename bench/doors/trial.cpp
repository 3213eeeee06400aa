#include "bench/doors/trial.hpp"

#include "bench/measure.hpp"
#include "runtime/net/http_client.hpp"
#include "tests/support/dice.hpp"

#include <csignal>

namespace troupe::bench {

std::string door_event::packed() const {
  return pack_map("id", id, "user", user, "action", action, "target", target, "time", time, "attrs",
                  raw{pack_map("amount", amount, "page", page)});
}

std::vector<door_event> draw_door_events(std::size_t count) {
  constexpr std::int64_t most_in_a_query = 100'000;
  const std::int64_t users = std::min(static_cast<std::int64_t>(count) / 10 + 1, most_in_a_query);
  const std::vector<std::string> actions{"view", "view", "view", "search", "buy"};
  const moment now = read_clocks().wall;
  testing::dice dice{std::random_device{}()};
  std::vector<door_event> events;
  events.reserve(count);
  while (events.size() < count)
    events.push_back({fmt::format("{:x}", dice.between(0, std::int64_t{1} << 60)),
                      fmt::format("u{}", dice.between(1, dice.one_in(10) ? users / 100 + 1 : users)),
                      dice.pick(actions), fmt::format("s{}", dice.between(1, door_trial::shops)),
                      now - 1ms * static_cast<std::int64_t>(count - events.size()),
                      static_cast<double>(dice.between(1, 50'000)) / 100,
                      fmt::format("/shops/{}/offers?page={}", dice.between(1, 99'999), dice.between(1, 9))});
  return events;
}

std::string post_to_door(const testing::web_node& node, std::string_view path, std::string_view body,
                         std::vector<std::string> headers) {
  answer outcome = http_post({fmt::format("http://127.0.0.1:{}{}", node.port, path), std::move(headers), 60s},
                             "application/json", body, {});
  if (!outcome)
    throw refusal{outcome.error()};
  return std::move(*outcome);
}

door_trial::door_trial(std::span<const door_event> given) : events{given} {
  node.stop(SIGKILL);
  std::filesystem::remove_all(node.path("data"));
  for (const door_event& each : events)
    ++counts[each.user];
}

void door_trial::start(std::string_view definitions) {
  node.write_config(fmt::format(R"(features:
  views: {{fn: count, action: view, days: 7}}
  shops: {{fn: distinct, of: target, days: 7}}
  spend: {{fn: sum, of: amount, action: buy, days: 7}}
{})",
                                definitions));
  const bool has_tls = testing::contains(definitions, "tls:");
  if (has_tls)
    testing::run_troupe({"certs", node.path("cluster.yaml")});
  node.start();
  client = node.connect();
  if (has_tls)
    client->socket().secure({node.address().host, node.path("certs/ca.pem")});
  if (testing::contains(definitions, testing::admin_service))
    client->call("auth", pack_map("token", testing::token_of("admin")));
  wait_until("the node", [&] { return value{client->call("cluster.status").c_str()}["ready"].boolean(); });
}

std::string door_trial::run(std::vector<std::string> arguments, std::string_view input) const {
  testing::outcome ended = node.run(std::move(arguments), input);
  if (ended.status != 0)
    throw std::runtime_error{ended.errors};
  return std::move(ended.output);
}

double door_trial::put(const std::optional<std::string>& pipeline) {
  std::vector<std::string> batches;
  collector filling;
  for (const door_event& each : events) {
    filling.add().put(raw{each.packed()});
    if (filling.count() == batch_events || &each == &events.back())
      batches.push_back(pack_map("pipeline", pipeline, "events", raw{std::exchange(filling, {}).as_list()}));
  }
  return seconds_of([&] {
    for (std::size_t sent = 0, answered = 0; answered < batches.size(); ++answered) {
      for (; sent < std::min(batches.size(), answered + most_open); ++sent)
        client->send("event.put", batches[sent]);
      if (const answer outcome = client->receive().outcome; !outcome)
        throw refusal{outcome.error()};
    }
  });
}

bool door_trial::have_all(const std::vector<std::string_view>& users, std::string_view attr) {
  const std::string found = client->call(
      "profile.query", pack_map("users", users, "fn", "count", "where", raw{pack_map(attr, raw{pack_map("gt", 0)})}));
  std::size_t agreeing = 0;
  for (const auto [user, count] : value{found}["values"].members())
    agreeing += counts.at(user.text()) == count.natural() ? 1U : 0U;
  return agreeing == users.size();
}

void door_trial::await_last() {
  // Enough to have one in each of a topic's partitions.
  for (const door_event& each : events.last(std::min<std::size_t>(events.size(), 100)))
    wait_until("the last events", [&] { return have_all({each.user}, "amount"); });
}

void door_trial::check_counts(std::string_view attr) {
  std::vector<std::string_view> users;
  users.reserve(counts.size());
  for (const auto& each : counts)
    users.push_back(each.first);
  wait_until("every user's count to be right", [&] { return have_all(users, attr); });
}

void door_trial::check(std::string_view what, std::size_t found, std::size_t wanted) {
  if (found != wanted)
    throw std::runtime_error{fmt::format("there are {} {}, and should be {}", found, what, wanted)};
}

} // namespace troupe::bench
