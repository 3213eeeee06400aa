#include "tests/check.hpp"
#include "tests/support/fake_host.hpp"
#include "tests/support/stream_reading.hpp"
#include "tests/support/test_cluster.hpp"

namespace troupe::testing {
namespace {

std::string at_minute(int minute, std::string_view id, std::string_view action, std::string_view more = "user: u") {
  static const moment start = read_clocks().wall - 50min;
  return fmt::format("{{events: [{{id: {}, action: {}, time: {}, {}}}]}}", id, action,
                     (start + minute * 1min).time_since_epoch().count(), more);
}

TEST_CASE("a rule pays as often as its once allows, and editing it forgets nobody") {
  const auto with_threshold = [](int least) {
    return fmt::format(R"(features: {{reviews: {{fn: count, action: review}}}}
rules:
  third: {{action: review, when: {{reviews: {{gte: {}}}}}, once: ever, emit: once}}
  paced: {{action: review, once: 10m, emit: paced}}
  each: {{action: review, where: {{stars: 5}}, once: always, emit: each}})",
                       least);
  };
  test_node node{with_threshold(3)};
  for (const int minute : {0, 5, 9, 10, 10, 25})
    node.ask("event.put", at_minute(minute, fmt::format("m{}", minute), "review",
                                    minute < 9 ? "user: u, attrs: {stars: 5}" : "user: u"));
  CHECK(joined(drain(node.address(), "once", 1, "event.id")) == "m9");
  CHECK(joined(drain(node.address(), "paced", 3, "event.id")) == "m0 m10 m25");
  CHECK(joined(drain(node.address(), "each", 2, "event.id")) == "m0 m5");
  node.write_config(with_threshold(2));
  node.restart(SIGKILL);
  node.ask("event.put", at_minute(40, "again", "review"));
  node.ask("event.put", at_minute(40, "v1", "review", "user: v"));
  node.ask("event.put", at_minute(41, "v2", "review", "user: v"));
  CHECK(joined(drain(node.address(), "once", 1, "event.id")) == "v2");
  CHECK_CONTAINS(node.refusal_of("stream.read", "{stream: once, group: second}"), "from");
}

TEST_CASE("old events and imported history earn nothing unless rewards are asked for") {
  test_node node{R"(rules: {each: {action: view, once: always, emit: out}}
pipelines: {p: {parse: {format: csv, id: id, user: user, action: {value: view}, time: now}}})"};
  node.ask("event.put", at_minute(-20, "old", "view"));
  node.run({"import", "--pipeline", "p", "-"}, "id,user\nhistory,u\n");
  node.run({"import", "--pipeline", "p", "--rewards", "-"}, "id,user\nasked,u\n");
  CHECK(joined(drain(node.address(), "out", 1, "event.id")) == "asked");
}

TEST_CASE("a sequence needs each step in time, on the same target") {
  test_node node{"rules: {shared: {action: share, after: [{action: search, within: 5m}, {action: view, within: 10m, "
                 "same: target}], once: always, emit: out}}"};
  const auto walk = [&](std::string_view user, int search, int view, std::string_view viewed) {
    node.ask("event.put", at_minute(search, "a", "search", fmt::format("user: {}", user)));
    node.ask("event.put", at_minute(view, "b", "view", fmt::format("user: {}, target: {}", user, viewed)));
    node.ask("event.put", at_minute(30, "c", "share", fmt::format("user: {}, target: s1", user)));
  };
  walk("slow", 18, 19, "s1");
  walk("other", 24, 25, "s2");
  walk("backward", 26, 25, "s1");
  walk("early", 19, 25, "s1");
  walk("just", 15, 20, "s1");
  CHECK(joined(drain(node.address(), "out", 1, "user")) == "just");
}

constexpr std::string_view abandoned_carts =
    "rules: {left: {action: cart, unless: {action: buy, within: 3s, same: target}, once: always, emit: out}}";

std::string cart_events(std::string_view user, std::string_view bought) {
  return fmt::format("{{events: [{{user: {0}, action: cart, target: s1}}, {{user: {0}, action: buy, target: {1}}}]}}",
                     user, bought);
}

TEST_CASE("an absence is noticed by a profile that sleeps, and after a restart") {
  test_node node{fmt::format("cluster: {{sleep_after: 100ms}}\n{}", abandoned_carts)};
  node.ask("event.put", "{events: [{user: untargeted, action: cart}, {user: untargeted, action: buy}]}");
  node.ask("event.put", cart_events("bought", "s1"));
  node.ask("event.put", cart_events("killed", "s2"));
  node.restart(SIGKILL);
  node.ask("event.put", cart_events("stopped", "s2"));
  node.restart(SIGTERM);
  node.ask("event.put", cart_events("asleep", "s2"));
  std::vector<std::string> users = drain(node.address(), "out", 3, "user");
  std::sort(users.begin(), users.end());
  CHECK(joined(users) == "asleep killed stopped");
}

TEST_CASE("through a failover each reward is in its stream once, timers included") {
  test_cluster cluster{3, R"(rules:
  left: {action: cart, unless: {action: buy, within: 1s}, once: always, emit: out}
  first: {action: cart, once: ever, emit: out})"};
  const std::string victim = cluster.get("a", "cluster.locate", "{key: out}", "owner");
  const std::string witness = victim == "a" ? "b" : "a";
  constexpr std::size_t users = 300;
  rpc_client client = cluster.connect(witness);
  for (std::size_t user = 0; user < users; ++user) {
    const std::string request = from_yaml(fmt::format("{{events: [{{id: e, user: u{}, action: cart}}]}}", user));
    if (user == users / 2)
      cluster.stop(victim, SIGKILL);
    wait_until("the event to be taken", [&] { return static_cast<bool>(client.ask("event.put", request)); });
  }
  const std::vector<std::string> ids = drain(cluster.client(witness), "out", 2 * users, "id");
  CHECK(std::set<std::string>(ids.begin(), ids.end()).size() == 2 * users);
  cluster.start(victim);
  cluster.wait_ready();
  CHECK(cluster.get(victim, "stream.list", "{stream: out}", "streams.0.items") == std::to_string(2 * users));
}

TEST_CASE("a rule that cannot work is refused with its cause") {
  for (const auto& [rule, cause] : std::map<std::string, std::string>{
           {"{action: a, emit: s}", "once"},
           {"{action: a, once: ever, emit: s, unless: {action: b, within: 7d}}", "events.keep"},
           {"{action: a, once: ever, emit: s, when: {nn: 1}}", "nn"},
           {"{action: a, once: ever, emit: s, unless: {action: b}}", "within"}})
    CHECK_CONTAINS(refusal_from([text = rule] {
                     definitions_of(
                         fmt::format("events: {{keep: 7d}}\nfeatures: {{n: {{fn: count}}}}\nrules: {{r: {}}}", text));
                   }),
                   cause);
}

} // namespace
} // namespace troupe::testing
