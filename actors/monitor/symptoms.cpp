#include "actors/monitor/symptoms.hpp"

namespace troupe {
namespace {

class examiner {
public:
  examiner(const definitions& defs, moment now) : limits_{defs.alerts}, zone_{defs.zone}, now_{now} {}

  void look_at_nodes(value status) {
    for (const value node : status["nodes"].items()) {
      const std::string name{node["name"].text()};
      if (node["state"].text() == "down")
        found.push_back({alert::node_lost, name, "the node is down"});
      if (!node["trouble"].is_nil())
        found.push_back({alert::slow, name, std::string{node["trouble"].text()}});
      else if (const duration slowest = duration_of(node["p99"]); !node["p99"].is_nil() && slowest >= limits_.slow)
        found.push_back({alert::slow, name,
                         fmt::format("one write or read in a hundred takes {} or more", format_duration(slowest)),
                         3 * limits_.every});
      if (constexpr std::uint64_t usual_lag = 50'000; node["lag"].natural() > usual_lag)
        found.push_back({alert::copy_lag, name,
                         fmt::format("its copies have yet to confirm {} items", node["lag"].natural()),
                         limits_.copy_lag});
    }
    if (const std::uint64_t moving = status["moving"].natural(); moving > 0)
      found.push_back({alert::copy_lag, "shards",
                       fmt::format("{} shards lack a copy, or are not where they belong", moving), limits_.copy_lag});
  }

  void look_at_views(value status) {
    const day due = zone_.day_of(now_ - limits_.batch_late) + -1;
    for (const value view : status["views"].items())
      if (zone_.day_of(zone_.parse(view["latest_day"].text())) < due)
        found.push_back({alert::batch_late, std::string{view["feature"].text()},
                         fmt::format("its last batch rows are for {}, and those for {} are due",
                                     view["latest_day"].text(), zone_.format(due))});
  }

  /// An outage makes one alert for each agent, not for each terminal.
  void look_at_terminals(value listed) {
    std::map<std::pair<alert, std::string>, std::pair<std::size_t, std::string>> groups;
    const auto add = [&](alert which, value terminal, const std::string& problem) {
      auto& [count, first] = groups[{which, std::string{terminal["agent_id"].text()}}];
      if (count++ == 0 || (which == alert::login && terminal["state"].text() == "login_failed"))
        first = fmt::format("terminal {} {}", in_quotes(terminal["terminal_no"].text()), problem);
    };
    for (const value terminal : listed["terminals"].items()) {
      if (const std::string_view state = terminal["state"].text(); state != "logged_in" && state != "logged_out")
        add(alert::login, terminal, fmt::format("is {}: {}", state, terminal["reason"].text()));
      if (const auto low = low_quota(terminal["limits"]))
        add(alert::quota, terminal, *low);
    }
    for (const auto& [key, group] : groups)
      found.push_back({key.first, key.second,
                       group.second + (group.first > 1 ? fmt::format(", and {} more", group.first - 1) : ""),
                       key.first == alert::login ? limits_.login : 0ms});
  }

  void look_at_streams(value listed) {
    for (const value stream : listed["streams"].items())
      for (const value group : stream["groups"].items())
        if (const auto oldest = optional_moment_of(group["oldest"]); group["lag"].integer() > 0 && oldest &&
                                                                     now_ - *oldest >= limits_.sink_lag &&
                                                                     group["group"].text() != "replay")
          found.push_back(
              {alert::sink_lag, fmt::format("{} {}", stream["stream"].text(), group["group"].text()),
               fmt::format("{} items wait, the oldest since {}", group["lag"].integer(), zone_.format(*oldest))});
  }

  void look_at_volumes(value volumes) {
    // A step is judged a minute after its end, so that its events have arrived.
    const duration step = duration_of(volumes["step"]);
    for (const value row : volumes["actions"].items())
      look_at_volume(row, static_cast<std::size_t>((now_ - 1min - moment_of(volumes["from"])) / step), step);
  }

  std::vector<symptom> found;

private:
  std::optional<std::string> low_quota(value limits) const {
    for (const value limit : limits.items())
      if (const std::string_view per = limit["per"].text();
          (per == "day" || per == "month") &&
          limit["left"].integer() * 100 <= limit["commands"].integer() * limits_.quota)
        return fmt::format("has {} of {} commands left for the {}", limit["left"].integer(),
                           limit["commands"].integer(), per);
    return std::nullopt;
  }

  /// Takes the shortest span, up to an hour, that has too many events for chance to explain a departure.
  void look_at_volume(value row, std::size_t end, duration step) {
    constexpr double enough = 50;
    number count = 0;
    number usual = 0;
    for (std::size_t steps = 1; steps <= end && step * steps <= 1h && !row["baseline"].item(end - steps).is_nil();
         ++steps) {
      count += row["counts"].item(end - steps).number();
      usual += row["baseline"].item(end - steps).number();
      if (std::max(count, usual) < enough)
        continue;
      if (count > usual * limits_.volume || count < usual / limits_.volume)
        found.push_back({alert::volume, std::string{row["action"].text()},
                         fmt::format("{:.0f} events in {}, against {:.0f} at this time on earlier days", count,
                                     format_duration(step * static_cast<int>(steps)), usual)});
      return;
    }
  }

  const alert_settings& limits_;
  const calendar& zone_;
  moment now_;
};

void measure_terminals(value listed, measurements& out) {
  std::map<std::pair<std::string, std::string>, double> states;
  std::map<std::pair<std::string, std::string>, double> quotas;
  for (const value terminal : listed["terminals"].items()) {
    const std::string agent{terminal["agent_id"].text()};
    ++states[{agent, std::string{terminal["held"].boolean() ? "held" : terminal["state"].text()}}];
    for (const value limit : terminal["limits"].items())
      if (const std::string per{limit["per"].text()}; per == "day" || per == "month")
        quotas[{agent, per}] += static_cast<double>(limit["left"].number());
  }
  for (const auto& [key, count] : states)
    out.push_back(
        {"troupe_terminals", "Terminals in the cluster.", count, {{"agent", key.first}, {"state", key.second}}});
  for (const auto& [key, left] : quotas)
    out.push_back({"troupe_quota_left",
                   "Commands left in the quotas of an agent's terminals.",
                   left,
                   {{"agent", key.first}, {"per", key.second}}});
}

} // namespace

bool checkup::covers(alert which) const {
  switch (which) {
  case alert::volume: return volumes.is_map();
  case alert::sink_lag: return streams.is_map();
  case alert::quota:
  case alert::login: return terminals.is_map();
  case alert::batch_late: return status["views"].is_list();
  default: return status.is_map();
  }
}

std::vector<symptom> find_symptoms(const checkup& seen, const definitions& defs, moment now) {
  examiner doctor{defs, now};
  doctor.look_at_nodes(seen.status);
  doctor.look_at_views(seen.status);
  doctor.look_at_terminals(seen.terminals);
  doctor.look_at_streams(seen.streams);
  doctor.look_at_volumes(seen.volumes);
  return std::move(doctor.found);
}

measurements measure_checkup(const checkup& seen, moment now) {
  measurements out;
  measure_terminals(seen.terminals, out);
  for (const value stream : seen.streams["streams"].items())
    for (const value group : stream["groups"].items()) {
      const decltype(measurement::labels) labels{{"stream", std::string{stream["stream"].text()}},
                                                 {"group", std::string{group["group"].text()}}};
      const std::chrono::duration<double> age = now - optional_moment_of(group["oldest"]).value_or(now);
      out.push_back({"troupe_stream_lag_items", "Items that a group has not acknowledged.",
                     static_cast<double>(group["lag"].number()), labels});
      out.push_back({"troupe_stream_lag_seconds", "The age of the oldest of them.", age.count(), labels});
    }
  return out;
}

} // namespace troupe
