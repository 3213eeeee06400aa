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

/// A value as the numbers in it. A group gives its key and then its value, and nil gives none.
using figures = std::vector<double>;

figures figures_in(value given) {
  figures all;
  for (const auto [key, content] : given.members()) {
    all.push_back(std::stod(std::string{key.text()}));
    std::ranges::copy(figures_in(content), std::back_inserter(all));
  }
  for (const value item : given.each())
    if (item.is_number() || item.is_string())
      all.push_back(item.is_number() ? static_cast<double>(item.number()) : std::stod(std::string{item.text()}));
  return all;
}

struct model_feature {
  struct occurrence {
    const model_event* event;
    double item;
    double weight;
  };

  std::string yaml() const {
    std::string keys = "fn: " + fn;
    const auto add = [&](bool is_given, std::string_view key, const auto& content) {
      keys += is_given ? fmt::format(", {}: {}", key, content) : "";
    };
    add(!of.empty(), "of", of);
    add(only_buys, "action", "buy");
    add(least_amount.has_value(), "where", fmt::format("{{amount: {{gte: {}}}}}", least_amount.value_or(0)));
    add(days > 0, "days", days);
    add(window > 0ms, "window", window.count());
    add(days_ago > 0, "ago", fmt::format("{}d", days_ago));
    add(is_grouped, "by", "tags");
    add(fades, "half_life", "7h");
    add(fn == "top" || fn == "recent", "limit", 3);
    add(fn == "quantile", "q", 0.25);
    return '{' + keys + '}';
  }

  absl::CivilDay day_of(moment time) const { return absl::ToCivilDay(absl::FromChrono(time), zone); }
  bool takes_batch() const {
    return days > 0 && !is_grouped && !fades && (fn == "count" || fn == "sum" || fn.ends_with("distinct"));
  }
  moment end_at(moment at) const {
    return days > 0 && days_ago > 0
               ? moment{duration{absl::ToUnixMillis(absl::FromCivil(day_of(at) - days_ago + 1, zone)) - 1}}
               : at - 24h * days_ago;
  }

  bool takes(const model_event& event, moment end) const {
    return event.time <= end && (window == 0ms || event.time > end - window) &&
           (days == 0 || day_of(event.time) > day_of(end) - days) && (!only_buys || event.action == "buy") &&
           (!least_amount || (event.amount && *event.amount >= *least_amount)) && !rows.contains(day_of(event.time));
  }

  figures values_in(const model_event& event) const {
    if (of == "tags")
      return {event.tags.begin(), event.tags.end()};
    if (of == "amount")
      return event.amount ? figures{*event.amount} : figures{};
    return {of == "target" ? std::stod(event.target) : static_cast<double>(event.time.time_since_epoch().count())};
  }

  figures ranked(const std::vector<occurrence>& found) const {
    std::map<double, double> scores;
    std::size_t first_of_event = 0;
    for (const occurrence& each : found) {
      first_of_event =
          each.event == found[first_of_event].event ? first_of_event : static_cast<std::size_t>(&each - found.data());
      scores[each.item] = fn == "top" ? scores[each.item] + each.weight : static_cast<double>(first_of_event);
    }
    figures items;
    for (const auto& each : scores)
      items.push_back(each.first);
    std::ranges::stable_sort(items,
                             [&](double left, double right) { return scores[left] > scores[right] * (1 + 1e-12); });
    items.resize(std::min<std::size_t>(items.size(), 3));
    return items;
  }

  figures over_days(const std::vector<occurrence>& found, moment end) const {
    std::set<absl::CivilDay> active;
    for (const occurrence& each : found)
      active.insert(day_of(each.event->time));
    const auto run_to = [&](absl::CivilDay last) {
      double length = 0;
      for (; active.contains(last); --last)
        ++length;
      return length;
    };
    double longest = 0;
    for (const absl::CivilDay each : active)
      longest = std::max(longest, run_to(each));
    if (fn.starts_with("days_since"))
      return active.empty() ? figures{}
                            : figures{static_cast<double>(
                                  day_of(end) - (fn.ends_with("first") ? *active.begin() : *active.rbegin()))};
    return {fn == "active_days" ? static_cast<double>(active.size())
            : fn == "streak"    ? std::max(run_to(day_of(end)), run_to(day_of(end) - 1))
                                : longest};
  }

  figures reduce(const std::vector<occurrence>& found, moment end) const {
    if (fn == "top" || fn == "recent")
      return ranked(found);
    if (contains(fn, "day") || contains(fn, "streak"))
      return over_days(found, end);
    figures values;
    double weight = 0;
    double sum = 0;
    for (const occurrence& each : found) {
      values.push_back(each.item);
      weight += each.weight;
      sum += each.weight * each.item;
    }
    if (fn == "count" || fn == "sum")
      return {fn == "sum" ? sum : weight};
    if (fn.ends_with("distinct"))
      return {static_cast<double>(std::set<double>{values.begin(), values.end()}.size())};
    if (values.empty())
      return {};
    if (fn == "first" || fn == "last" || fn == "avg")
      return {fn == "first" ? values.front() : fn == "last" ? values.back() : sum / weight};
    std::sort(values.begin(), values.end());
    const double place = (fn == "min" ? 0 : fn == "max" ? 1 : 0.25) * static_cast<double>(values.size() - 1);
    return {std::lerp(values[static_cast<std::size_t>(place)], values[static_cast<std::size_t>(std::ceil(place))],
                      place - std::floor(place))};
  }

  figures over(const std::set<model_event>& events, moment at) const {
    const moment end = end_at(at);
    std::map<int, std::vector<occurrence>> groups;
    for (const model_event& event : events)
      for (const int group : is_grouped ? event.tags : std::vector{0})
        for (const double each : takes(event, end) ? values_in(event) : figures{})
          groups[group].push_back(
              {&event, each, fades ? std::exp2(std::chrono::duration<double>{event.time - end} / 7h) : 1});
    for (const auto& [date, figure] : rows)
      if (date <= day_of(end) && date > day_of(end) - days)
        groups[0].push_back({nullptr, static_cast<double>(figure), fn == "count" ? figure : 1.0});
    if (!is_grouped)
      return reduce(groups[0], end);
    figures all;
    for (const auto& [group, found] : groups) {
      all.push_back(group);
      std::ranges::copy(reduce(found, end), std::back_inserter(all));
    }
    return all;
  }

  std::string fn;
  std::string of;
  absl::TimeZone zone;
  bool only_buys = false;
  std::optional<int> least_amount = {};
  int days = 0;
  duration window = 0ms;
  int days_ago = 0;
  bool is_grouped = false;
  bool fades = false;
  std::map<absl::CivilDay, int> rows = {}; ///< For a distinct count, the day's one value.
};

model_feature random_feature(dice& random, const absl::TimeZone& zone) {
  const auto [fn, fields] =
      random.pick<std::pair<std::string, std::vector<std::string>>>({{"count", {"", "tags", "amount"}},
                                                                     {"count", {""}},
                                                                     {"sum", {"amount", "tags"}},
                                                                     {"avg", {"amount", "tags"}},
                                                                     {"min", {"amount", "time"}},
                                                                     {"max", {"amount", "tags"}},
                                                                     {"distinct", {"target", "tags", "amount"}},
                                                                     {"first", {"time", "amount"}},
                                                                     {"last", {"time", "amount"}},
                                                                     {"approx_distinct", {"target", "tags"}},
                                                                     {"top", {"tags", "amount"}},
                                                                     {"recent", {"tags", "amount"}},
                                                                     {"quantile", {"amount", "tags"}},
                                                                     {"active_days", {""}},
                                                                     {"streak", {""}},
                                                                     {"longest_streak", {""}},
                                                                     {"days_since_first", {""}},
                                                                     {"days_since_last", {""}}});
  model_feature made{fn, random.pick(fields), zone, random.one_in(3)};
  if (random.one_in(3))
    made.least_amount = random.between(-20, 48);
  if (random.one_in(2))
    made.days = static_cast<int>(random.between(1, 6));
  else if (random.one_in(2))
    made.window = 1h * random.between(1, 48);
  made.days_ago = random.one_in(4) && (made.days > 0 || made.window > 0ms) ? 1 : 0;
  made.is_grouped = random.one_in(5);
  made.fades = (fn == "count" || fn == "sum" || fn == "avg" || fn == "top") && random.one_in(3);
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
    const auto keep = random_.pick<std::string>({"3d", "{view: 3d}", "{'*': 3d, buy: 5d}", "{'*': 3d, view: forever}"});
    std::string yaml =
        fmt::format("cluster: {{timezone: {}}}\nevents: {{keep: {}}}\nfeatures:\n", zone, expires_ ? keep : "forever");
    for (std::size_t index = 0; index < 8; ++index)
      yaml += fmt::format("  f{}: {}\n", index, features_.emplace_back(random_feature(random_, zone_)).yaml());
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

  void put_batch_row() {
    const auto index = static_cast<std::size_t>(random_.between(0, 7));
    model_feature& model = features_[index];
    const std::string name = fmt::format("f{}", index);
    const feature& declared = **subject_.host.defs().features.named(name).aggregate();
    REQUIRE(declared.takes_batch() == model.takes_batch());
    if (!model.takes_batch())
      return;
    const moment noon = subject_.host.time.wall - 24h * random_.between(0, 4);
    const auto figure = static_cast<int>(random_.between(1, 12));
    std::string packed = !declared.gives_set_size() ? pack(figure)
                         : model.of == "target"     ? pack_list(std::to_string(figure))
                                                    : pack_list(figure);
    model.rows[model.day_of(noon)] = figure;
    if (random_.one_in(4)) {
      model.rows.erase(model.day_of(noon));
      packed = pack(std::nullopt);
    }
    const day date = declared.zone.day_of(noon);
    subject_.host.commit(pack(profile_item::batch, noon, raw{pack_list()}, name, declared.view,
                              raw{pack_list(raw{pack_list(date, declared.zone.start_of(date), raw{packed})})}));
  }

  void disturb() {
    put_batch_row();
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
      const figures got = figures_in(value{*outcome}["features"][fmt::format("f{}", index)]);
      const figures want = features_[index].over(events_, at.value_or(subject_.host.time.wall));
      // Two values may share a register.
      const double slack = features_[index].fn == "approx_distinct" ? 1.5 : 1e-7;
      if (!std::ranges::equal(got, want, [&](double left, double right) { return std::abs(left - right) < slack; }))
        FAIL(fmt::format("{} is {}, not {}", features_[index].yaml(), fmt::join(got, " "), fmt::join(want, " ")));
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

TEST_CASE("features equal brute force, through duplicates, conflicts, batch rows, snapshots and restarts") {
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

TEST_CASE("an approximate count is within about 1% at every size, and the same when days are merged") {
  double squares = 0;
  int trials = 0;
  for (std::uint64_t size = 3000; size < 1'000'000; size = size * 3 / 2, ++trials) {
    std::array days{sketch{false}, sketch{false}};
    sketch whole{false};
    for (std::uint64_t item = 0; item < size; ++item) {
      const std::uint64_t hash = hash_of(std::to_string(item), size);
      whole.add(hash, 1);
      days.at(item % 2).add(hash, 1);
    }
    days[0].merge(days[1].bytes());
    CHECK(days[0].estimate() == whole.estimate());
    const double miss = static_cast<double>(whole.estimate()) / static_cast<double>(size) - 1;
    CHECK(std::abs(miss) < 0.025);
    squares += miss * miss;
  }
  CHECK(std::sqrt(squares / trials) < 0.01);
}

} // namespace
} // namespace troupe::testing
