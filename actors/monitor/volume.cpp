#include "actors/monitor/volume.hpp"

#include "actors/gather.hpp"
#include "actors/monitor/alert_book.hpp"

namespace troupe {
namespace {

constexpr kind_id volume_kind_id{9};
/// So many entities take turns, and each forgets its day when a later one comes.
constexpr std::int64_t volume_entities = 16;
constexpr std::int64_t baseline_days = 7;

using series = std::vector<std::uint64_t>;

class day_volume final : public entity {
public:
  void restore(std::string_view state) override {
    date_ = value{state}.item(0).integer();
    for (const auto [action, counts] : value{state}.item(1).members())
      for (const value count : counts.items())
        actions_[std::string{action.text()}].push_back(count.natural());
  }

  verdict apply(context& /*host*/, std::string_view item) override {
    for (sequence in{item}; !in.done();) {
      const value piece = in.take();
      const std::int64_t step = piece.item(1).integer();
      if (step / volume_steps_a_day < date_)
        continue;
      if (std::exchange(date_, step / volume_steps_a_day) != step / volume_steps_a_day)
        actions_.clear();
      series& counts = counts_of(actions_, piece.item(0).text());
      counts.resize(volume_steps_a_day);
      counts[static_cast<std::size_t>(step % volume_steps_a_day)] += piece.item(2).natural();
    }
    return verdict::applied;
  }

  void save(context& /*host*/, snapshot& out) override { out.state.put(raw{packed()}); }
  void attend(context& /*host*/) override {}
  void handle(context& /*host*/, value /*message*/, reply& done) override { done(packed()); }
  std::size_t memory() const override { return sizeof *this + actions_.size() * (volume_steps_a_day * 8 + 100); }
  std::string inspect(context& /*host*/) override { return pack_map("day", date_, "actions", actions_.size()); }

private:
  std::string packed() const {
    packer out;
    out.list(2).put(date_).map(actions_.size());
    for (const auto& [action, counts] : actions_)
      out.put_all(action, counts);
    return out.take();
  }

  std::int64_t date_ = 0;
  std::map<std::string, series, std::less<>> actions_;
};

/// The steps that are asked about, counted from the start of `first_date`.
struct volume_question {
  std::int64_t first_date;
  std::int64_t dates;
  std::int64_t from;
  std::int64_t end;
  /// How many steps back the same time of day is, on each earlier day.
  std::vector<std::int64_t> shifts;
  filter wanted;
  std::shared_ptr<const service_definition> reader;
};

/// Days before the action's first event say nothing of it.
std::optional<double> baseline_at(const series& counts, std::int64_t step, std::int64_t first_seen,
                                  const volume_question& asked) {
  series earlier;
  for (const std::int64_t shift : asked.shifts)
    if (step - shift >= first_seen)
      earlier.push_back(counts[static_cast<std::size_t>(step - shift)]);
  if (earlier.empty())
    return std::nullopt;
  std::ranges::sort(earlier);
  return static_cast<double>(earlier[earlier.size() / 2] + earlier[(earlier.size() - 1) / 2]) / 2;
}

std::string pack_volumes(const volume_question& asked, const std::vector<std::string>& days) {
  std::map<std::string_view, series> actions;
  for (const std::string& each : days) {
    const std::int64_t index = value{each}.item(0).integer() - asked.first_date;
    for (const auto [action, counts] : (index >= 0 && index < asked.dates ? value{each}.item(1) : value{}).members()) {
      if (!asked.wanted.takes_action(action.text()) || !asked.reader->may_use_action(action.text()))
        continue;
      series& whole = actions[action.text()];
      whole.resize(static_cast<std::size_t>(asked.dates * volume_steps_a_day));
      auto next = whole.begin() + index * volume_steps_a_day;
      for (const value count : counts.items())
        *next++ = count.natural();
    }
  }
  collector rows;
  for (const auto& [action, counts] : actions) {
    const std::int64_t first_seen =
        std::ranges::find_if(counts, [](std::uint64_t count) { return count > 0; }) - counts.begin();
    std::vector<std::optional<double>> baseline;
    for (std::int64_t step = asked.from; step < asked.end; ++step)
      baseline.push_back(baseline_at(counts, step, first_seen, asked));
    rows.add().put_map("action", action, "counts", series{counts.begin() + asked.from, counts.begin() + asked.end},
                       "baseline", baseline);
  }
  return pack_map("from", (asked.first_date * volume_steps_a_day + asked.from) * volume_step, "step", volume_step,
                  "actions", raw{rows.as_list()});
}

void report_volumes(front& node, const command_request& request, reply& done) {
  const auto defs = node.defs();
  const moment now = node.now().wall;
  const std::int64_t steps = (request["hours"] ? request["hours"].whole(1, 48) : 24) * (1h / volume_step);
  const std::int64_t first_date = volume_step_of(now - volume_kept) / volume_steps_a_day;
  const std::int64_t end = volume_step_of(now) + 1 - first_date * volume_steps_a_day;
  volume_question asked{first_date,
                        volume_kept / 24h + 1,
                        end - steps,
                        end,
                        {},
                        filter::read(request, defs->zone),
                        request.from.shared_from_this()};
  const day today = defs->zone.day_of(now);
  for (std::int64_t back = 1; back <= baseline_days; ++back)
    asked.shifts.push_back((defs->zone.start_of(today + 1) - defs->zone.start_of(today + (1 - back))) / volume_step);
  std::vector<std::string> keys;
  for (std::int64_t index = 0; index < asked.dates; ++index)
    keys.push_back(volume_address(first_date + index).key);
  const auto then = [&node, asked](const auto& /*keys*/, const std::vector<std::string>& days, reply whole) {
    node.run_aside(
        [asked, days, whole = std::make_shared<reply>(std::move(whole))] { (*whole)(pack_volumes(asked, days)); });
  };
  gather_then(node, volume_kind_id, std::move(keys), pack_list(), then, std::move(done));
}

} // namespace

address volume_address(std::int64_t date) {
  return {volume_kind_id, fmt::format("troupe:volume:{}", date % volume_entities)};
}

kind volume_kind() {
  return {.id = volume_kind_id,
          .name = "volume",
          .make = [] { return std::unique_ptr<entity>{std::make_unique<day_volume>()}; },
          .commands = {{"event.volume", report_volumes}, {"alert.list", list_alerts}}};
}

} // namespace troupe
