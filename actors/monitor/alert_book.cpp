#include "actors/monitor/alert_book.hpp"

#include "actors/note/note.hpp"
#include "actors/stream/stream_search.hpp"
#include "schemas/digest.hpp"

namespace troupe {
namespace {

std::string_view name_of(alert which) { return alert_names.at(static_cast<std::size_t>(which)); }

} // namespace

alert_book::alert_book(std::string_view stored) {
  if (stored.empty())
    return;
  sequence in{stored};
  changes_ = in.take().natural();
  moves_ = in.take().natural();
  moved_at_ = moment_of(in.take());
  for (const value each : in.take().items()) {
    const auto which = static_cast<alert>(std::ranges::find(alert_names, each["alert"].text()) - alert_names.begin());
    firing_[{which, std::string{each["subject"].text()}}] = {std::string{each["message"].text()},
                                                             moment_of(each["since"])};
  }
}

std::string alert_book::stored() const { return pack(changes_, moves_, moved_at_, raw{firing()}); }

std::string alert_book::firing() const {
  collector rows;
  for (const auto& [key, each] : firing_)
    rows.add().put_map("alert", name_of(key.first), "subject", key.second, "message", each.message, "since",
                       each.since);
  return rows.as_list();
}

void alert_book::measure(measurements& out) const {
  for (const std::string_view name : alert_names) {
    const auto count =
        std::ranges::count_if(firing_, [&](const auto& each) { return name_of(each.first.first) == name; });
    out.push_back({"troupe_alerts_firing",
                   "Alerts that are firing in the cluster.",
                   static_cast<double>(count),
                   {{"alert", std::string{name}}}});
  }
}

std::optional<symptom> alert_book::follow_moves(value status, const alert_settings& settings, moment now) {
  if (const std::uint64_t moves = status["moves"].natural(); status.is_map() && std::exchange(moves_, moves) < moves)
    moved_at_ = now;
  if (now - moved_at_ > 6 * settings.every)
    return std::nullopt;
  return symptom{alert::moves, "shards",
                 fmt::format("actors have changed owner; shards have moved {} times in all", moves_)};
}

std::string alert_book::tell(const alert_key& key, std::string_view state, std::string_view message, moment now) const {
  return pack_map("id", id_from(pack(changes_, key.first, key.second, state)), "alert", name_of(key.first), "subject",
                  key.second, "state", state, "message", message, "time", now);
}

std::vector<std::string> alert_book::review(const checkup& seen, const definitions& defs, moment now) {
  std::vector<symptom> symptoms = find_symptoms(seen, defs, now);
  if (auto moved = follow_moves(seen.status, defs.alerts, now))
    symptoms.push_back(std::move(*moved));
  std::vector<std::string> news;
  std::set<alert_key> present;
  for (const symptom& each : symptoms) {
    if (defs.alerts.off.test(static_cast<std::size_t>(each.which)))
      continue;
    const alert_key& key = *present.emplace(each.which, each.subject).first;
    const moment since = pending_.try_emplace(key, now).first->second;
    if (const auto known = firing_.find(key); known != firing_.end()) {
      known->second.message = each.message;
    } else if (now - since >= each.patience) {
      firing_[key] = {each.message, since};
      news.push_back(tell(key, "firing", each.message, now));
    }
  }
  const auto is_over = [&](const auto& each) { return seen.covers(each.first.first) && !present.contains(each.first); };
  for (const auto& each : firing_)
    if (is_over(each))
      news.push_back(tell(each.first, "resolved", each.second.message, now));
  std::erase_if(firing_, is_over);
  std::erase_if(pending_, is_over);
  changes_ += news.empty() ? 0U : 1U;
  return news;
}

void list_alerts(front& node, const command_request& request, reply& done) {
  request.from.check_has_no_scope("alert.list");
  read_note(node, std::string{alert_stream}, [&node, done = std::move(done)](const result<note>& kept) mutable {
    if (!kept)
      return done(kept.error());
    search_stream(
        node, {std::string{alert_stream}, 100, [](value item) { return std::optional{std::string{item.packed()}}; }},
        reply{[firing = alert_book{kept->content}.firing(), done = std::move(done)](const answer& recent) mutable {
          done(recent ? answer{pack_map("firing", raw{firing}, "recent", value{*recent}.item(0))} : recent);
        }});
  });
}

} // namespace troupe
