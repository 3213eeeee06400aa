// Random features over random events, against a model that keeps everything and is plainly right.

#include "tests/profile_fixture.hpp"

#include <numeric>

namespace troupe::testing {
namespace {

struct model_event {
  auto operator<=>(const model_event&) const = default;

  std::string packed() const {
    return pack_map("id", id, "user", "u", "action", action, "target", target, "time", time, "attrs",
                    raw{pack_map("amount", amount, "tags", tags)});
  }

  moment time;
  std::string id;
  std::string action;
  std::string target;
  std::optional<double> amount;
  std::vector<int> tags;
};

struct model_feature {
  std::string yaml() const {
    return fmt::format("{{fn: {}{}{}{}{}}}", fn, of.empty() ? "" : ", of: " + of, only_buys ? ", action: buy" : "",
                       least_amount ? fmt::format(", where: {{amount: {{gte: {}}}}}", *least_amount) : "",
                       days > 0       ? fmt::format(", days: {}", days)
                       : window > 0ms ? fmt::format(", window: {}", window.count())
                                      : "");
  }

  bool takes(const model_event& event, moment at, const absl::TimeZone& zone) const {
    const auto day_of = [&](moment time) { return absl::ToCivilDay(absl::FromChrono(time), zone); };
    return event.time <= at && (window == 0ms || event.time > at - window) &&
           (days == 0 || day_of(event.time) > day_of(at) - days) && (!only_buys || event.action == "buy") &&
           (!least_amount || (event.amount && *event.amount >= *least_amount));
  }

  std::vector<double> values_in(const model_event& event) const {
    if (of == "tags")
      return {event.tags.begin(), event.tags.end()};
    if (of == "amount")
      return event.amount ? std::vector{*event.amount} : std::vector<double>{};
    return {of == "target" ? std::stod(event.target) : static_cast<double>(event.time.time_since_epoch().count())};
  }

  std::optional<double> over(const std::set<model_event>& events, moment at, const absl::TimeZone& zone) const {
    std::vector<double> values;
    for (const model_event& event : events)
      if (takes(event, at, zone))
        for (const double each : values_in(event))
          values.push_back(each);
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    if (fn == "count" || fn == "sum")
      return fn == "sum" ? sum : static_cast<double>(values.size());
    if (fn == "distinct")
      return std::set<double>{values.begin(), values.end()}.size();
    if (values.empty())
      return std::nullopt;
    if (fn == "first" || fn == "last")
      return fn == "first" ? values.front() : values.back();
    std::sort(values.begin(), values.end());
    return fn == "min" ? values.front() : fn == "max" ? values.back() : sum / static_cast<double>(values.size());
  }

  std::string fn;
  std::string of;
  bool only_buys = false;
  std::optional<int> least_amount = {};
  int days = 0;
  duration window = 0ms;
};

model_feature random_feature(dice& random) {
  const auto [fn, fields] =
      random.pick<std::pair<std::string, std::vector<std::string>>>({{"count", {"", "tags", "amount"}},
                                                                     {"sum", {"amount", "tags"}},
                                                                     {"avg", {"amount", "tags"}},
                                                                     {"min", {"amount", "time"}},
                                                                     {"max", {"amount", "tags"}},
                                                                     {"distinct", {"target", "tags", "amount"}},
                                                                     {"first", {"time", "amount"}},
                                                                     {"last", {"time", "amount"}}});
  model_feature made{fn, random.pick(fields), random.one_in(3)};
  if (random.one_in(3))
    made.least_amount = random.between(-20, 20);
  if (random.one_in(3))
    made.days = static_cast<int>(random.between(1, 6));
  else if (random.one_in(2))
    made.window = 1h * random.between(1, 60);
  return made;
}

class trial {
public:
  trial(std::uint64_t seed, bool expires) : random_{seed}, expires_{expires}, subject_{define()} {
    // Both zones with summer time leave it during the trial.
    subject_.host.time.wall = std::chrono::sys_days{std::chrono::year{2026} / 10 / 23};
  }

  void run() {
    const std::int64_t most_at_once = random_.pick<int>({2, 10, 60});
    for (int step = 0; step < 60; ++step) {
      for (std::int64_t left = random_.between(0, most_at_once); left > 0; --left)
        add_event();
      subject_.host.advance(random_.pick<duration>({0ms, 1h, 1h, 3h, 17h}));
      disturb();
      compare(std::nullopt);
      if (!expires_)
        compare(subject_.host.time.wall - 1h * random_.between(-5, 100) + 1ms * random_.between(-1, 1));
    }
  }

private:
  std::string define() {
    const auto zone = random_.pick<std::string>({"UTC", "Asia/Shanghai", "America/Los_Angeles", "Europe/London"});
    REQUIRE(absl::LoadTimeZone(zone, &zone_));
    std::string yaml =
        fmt::format("cluster: {{timezone: {}}}\n{}features:\n", zone, expires_ ? "events: {keep: 3d}\n" : "");
    for (std::size_t index = 0; index < 8; ++index)
      yaml += fmt::format("  f{}: {}\n", index, features_.emplace_back(random_feature(random_)).yaml());
    return yaml;
  }

  void add_event() {
    model_event made{subject_.host.time.wall - 1h * random_.between(-20, 70) + 1ms * random_.between(-1, 1),
                     fmt::format("{}-{}", random_.between(0, 9), events_.size()),
                     random_.pick<std::string>({"view", "buy"}), std::to_string(random_.between(1, 40))};
    if (!random_.one_in(5))
      made.amount = static_cast<double>(random_.between(-200, 200)) / 4;
    for (std::int64_t left = random_.between(0, 3); left > 0; --left)
      made.tags.push_back(static_cast<int>(random_.between(1, 9)));
    REQUIRE(subject_.add_packed(made.packed()) == verdict::applied);
    events_.insert(made);
    sent_.push_back(made);
    model_event again = random_.pick(sent_);
    const bool is_changed = random_.one_in(2);
    again.time += is_changed && !expires_ ? 5h : 0h;
    again.target += is_changed ? "0" : "";
    const verdict outcome = subject_.add_packed(again.packed());
    REQUIRE(
        (outcome == (is_changed ? verdict::conflict : verdict::repeated) || (expires_ && outcome == verdict::expired)));
  }

  void disturb() {
    if (random_.one_in(2)) {
      subject_.host.guest().attend(subject_.host);
      subject_.host.commit_stores();
    }
    if (random_.one_in(4))
      subject_.host.take_snapshot();
    if (random_.one_in(8))
      subject_.host.restart();
  }

  void compare(std::optional<moment> at) {
    const answer outcome = subject_.ask(profile_verb::get, pack_map("at", at));
    REQUIRE(value{*outcome}["partial"].is_nil());
    for (std::size_t index = 0; index < features_.size(); ++index) {
      const value got = value{*outcome}["features"][fmt::format("f{}", index)];
      const std::optional<double> want = features_[index].over(events_, at.value_or(subject_.host.time.wall), zone_);
      INFO(features_[index].yaml());
      REQUIRE(got.is_nil() == !want);
      REQUIRE(std::abs(static_cast<double>(got.number()) - want.value_or(0)) < 1e-9);
    }
  }

  dice random_;
  bool expires_;
  absl::TimeZone zone_;
  std::vector<model_feature> features_;
  std::set<model_event> events_;
  std::vector<model_event> sent_;
  lone_profile subject_;
};

TEST_CASE("features equal brute force, through duplicates, conflicts, snapshots and restarts") {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    trial{seed, false}.run();
  }
}

TEST_CASE("features equal brute force while their events expire") {
  for (std::uint64_t seed = 100; seed < 140; ++seed) {
    CAPTURE(seed);
    trial{seed, true}.run();
  }
}

} // namespace
} // namespace troupe::testing
