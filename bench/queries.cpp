#include "bench/client_of.hpp"
#include "bench/measure.hpp"
#include "bench/suites.hpp"
#include "schemas/calendar.hpp"
#include "schemas/yaml.hpp"
#include "tests/support/test_node.hpp"

#include <fmt/format.h>

#include <random>
#include <thread>

namespace troupe::bench {
namespace {

constexpr std::string_view query_definitions = R"(features:
  views: {fn: count, action: view, days: 7}
  three_star_shops: {fn: distinct, of: target, action: view, where: {stars: 3}, days: 7}
  idle: {fn: days_since_last}
  stage: {stages: {dormant: {idle: {gte: 2}}, keen: {views: {gte: 10}}, other: {}}}
queries: {score: {events: {limit: 10}, features: views, lua: 'return user.features.views + #user.events'}}
pipelines: {extra: {transform: [{compute: 2 * stars, into: double}]}}
)";

void load_events(const testing::test_node& node, std::uint64_t events, std::uint64_t users) {
  cluster_client client = client_of(node.address());
  const moment now = read_clocks().wall;
  std::mt19937_64 random{events};
  constexpr std::uint64_t batch = 1000;
  constexpr std::uint64_t ahead = 8;
  for (std::uint64_t first = 0; first < events + ahead * batch; first += batch) {
    if (first >= ahead * batch && !client.receive().outcome)
      throw std::runtime_error{"a write failed"};
    collector packed;
    for (std::uint64_t row = first; row < std::min(first + batch, events); ++row) {
      const std::uint64_t shop = random() % (events / 100);
      packed.add().put_map(
          "id", row, "user", fmt::format("u{}", row < users ? row : random() % std::max<std::uint64_t>(users, 1)),
          "action", random() % 10 == 0 ? "buy" : "view", "target", fmt::format("s{}", shop), "time",
          now - 1s * static_cast<std::int64_t>(random() % 864'000), "attrs", raw{pack_map("stars", 1 + shop % 5)});
    }
    if (packed.count() > 0)
      client.send("event.put", pack_map("events", raw{packed.as_list()}));
  }
}

class query_timer {
public:
  query_timer(const testing::test_node& node, std::uint64_t events, std::uint64_t users)
      : node_{node}, events_{events}, users_{users} {}

  bool time_targets() {
    const double question = time("10,000 users' three-star shops", 30, "profile.query", [&] {
      return from_yaml(fmt::format(
          "{{fn: distinct, of: target, action: view, where: {{stars: 3}}, days: 7, users: {}}}", some_users()));
    });
    const double search = time("search by target", 200, "event.search", [&] {
      return pack_map("action", "view", "target", fmt::format("s{}", random_() % (events_ / 100)));
    });
    const double segment =
        time("segment", 5, "profile.segment", "{when: {three_star_shops: {gte: 2}, views: {gte: 5}}}");
    const bool is_met = question < 0.05 && search < 0.005 && segment < 2;
    fmt::print("    targets of 50 ms, 5 ms and 2 s for the medians: {}\n", is_met ? "met" : "MISSED");
    return is_met;
  }

  void time_the_rest() {
    time("segment by stage", 3, "profile.segment", "{when: {stage: keen}}");
    time("search of everything, grouped", 3, "event.search", "{by: [day, stars]}");
    time("funnel", 3, "event.funnel", "{steps: [view, view, buy], within: 1d}");
    time("paths", 3, "event.paths", "{action: buy, gap: 1d}");
    time("10,000 users through Lua", 5, "profile.query",
         [&] { return from_yaml(fmt::format("{{query: score, users: {}}}", some_users())); });
    time("intent", 2000, "profile.intent", [&] { return pack_map("user", any_user(), "of", "stars"); });
    const std::string yesterday = calendar{}.format(calendar{}.day_of(read_clocks().wall) + -1);
    time("10,000 batch rows", 10, "batch.put", [&] {
      collector rows;
      while (rows.count() < 10'000)
        rows.add().put_map("user", any_user(), "day", yesterday, "value", 3);
      return pack_map("feature", "views", "rows", raw{rows.as_list()});
    });
    time("delete", 20, "profile.delete", [&] { return pack_map("user", any_user()); });
  }

  void time_live_reads() {
    const auto read = [&] { return pack_map("user", fmt::format("u{}", random_() % 1000)); };
    time("profile.get", 20'000, "profile.get", read);
    const std::jthread scans{[client = client_of(node_.address())](const std::stop_token& stop) mutable {
      while (!stop.stop_requested())
        client.call("profile.segment", from_yaml("{when: {stage: keen}}"));
    }};
    time("  while segments run", 20'000, "profile.get", read);
  }

private:
  std::string any_user() { return fmt::format("u{}", random_() % users_); }

  std::string some_users() {
    std::vector<std::string> names(10'000);
    std::ranges::generate(names, [&] { return any_user(); });
    return fmt::format("[{}]", fmt::join(names, ","));
  }

  double time(std::string_view what, std::size_t times, std::string_view method,
              const std::function<std::string()>& make) {
    std::vector<double> seconds(times);
    std::ranges::generate(seconds,
                          [&] { return seconds_of([&, request = make()] { client_.call(method, request); }); });
    fmt::print("  {}: {}\n", what, spread_of(seconds));
    std::fflush(stdout);
    return median_of(seconds);
  }

  double time(std::string_view what, std::size_t times, std::string_view method, std::string_view fields) {
    return time(what, times, method, [&] { return from_yaml(fields); });
  }

  const testing::test_node& node_;
  cluster_client client_ = client_of(node_.address());
  std::uint64_t events_;
  std::uint64_t users_;
  std::mt19937_64 random_{users_};
};

void time_bulk_jobs(testing::test_node& node, std::uint64_t events, std::uint64_t users) {
  const auto report = [](std::string_view what, std::uint64_t count, const std::function<void()>& work) {
    fmt::print("  {}: {:.0f} a second\n", what, static_cast<double>(count) / seconds_of(work));
    std::fflush(stdout);
  };
  const auto run = [&](const std::vector<std::string>& arguments) {
    if (const testing::outcome ended = node.run(arguments); ended.status != 0)
      throw std::runtime_error{ended.errors};
  };
  report("troupe export, profiles", users, [&] { run({"export"}); });
  node.write_config(fmt::format("{}exports: {{lake: {{folder: lake, every: 1h}}}}", query_definitions));
  report("first export, events", events, [&] {
    run({"apply", node.path("cluster.yaml")});
    while (node.get("cluster.status", "{}", "exports.0.complete_at") == "null")
      std::this_thread::sleep_for(50ms);
  });
  report("troupe backfill, events", events, [&] { run({"backfill", "--pipeline", "extra", "--attrs", "double"}); });
}

} // namespace

bool time_queries(std::uint64_t events, std::uint64_t users, bool with_bulk_jobs) {
  testing::test_node node{query_definitions};
  const double loading = seconds_of([&] { load_events(node, events, users); });
  fmt::print("{} events of {} users, loaded in {:.1f} s. At once:\n", events, users, loading);
  query_timer{node, events, users}.time_targets();
  for (const instant end = read_steady_clock() + 2min;
       node.get("cluster.status", "{}", "nodes.0.journal_tail") != "0" && read_steady_clock() < end;)
    std::this_thread::sleep_for(200ms);
  fmt::print("Once all are in snapshots:\n");
  query_timer timer{node, events, users};
  const bool is_met = timer.time_targets();
  timer.time_live_reads();
  timer.time_the_rest();
  if (with_bulk_jobs)
    time_bulk_jobs(node, events, users);
  return is_met;
}

} // namespace troupe::bench
