#include "actors/profile/batch.hpp"

#include "actors/profile/freshness.hpp"
#include "actors/profile/items.hpp"

#include <re2/re2.h>

namespace troupe {
namespace {

const std::shared_ptr<const feature>& batch_feature(const definitions& defs, const field& name) {
  const auto* found = defs.features.named(name.id()).aggregate();
  if (found == nullptr || !(*found)->takes_batch())
    name.fail("takes no batch rows: it must be a count, sum, distinct or approx_distinct with `days`, and no `by` or "
              "`half_life`");
  return *found;
}

day read_day(const field& given, const calendar& zone, moment now) {
  // A warehouse may write a date as its midnight, in whatever zone.
  static const RE2 form{R"((\d{4}[-/.]\d\d?[-/.]\d\d?)(?:[T ]00:00(?::00(?:\.0+)?)? ?(?:Z|UTC|[-+][\d:]+)?)?)"};
  static const RE2 compact{R"((\d{4})(\d\d)(\d\d))"};
  std::string text{trim(given.text())};
  if (RE2::FullMatch(text, compact))
    RE2::Replace(&text, compact, R"(\1-\2-\3)");
  std::string date;
  static const RE2 worded{R"((\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}))"};
  if (!RE2::FullMatch(text, worded, &date) && !RE2::FullMatch(text, form, &date))
    given.fail(fmt::format("expected a day with its year first, such as 2026-12-30, not {}", in_quotes(text)));
  day found{};
  try {
    found = calendar{}.day_of(calendar{}.parse(date + " 00:00:00"));
  } catch (const refusal&) {
    given.fail(fmt::format("there is no day {}", in_quotes(text)));
  }
  if (found > zone.day_of(now) + most_ahead.count() || calendar{}.start_of(found) < year_1900)
    given.fail(fmt::format("{} is more than a day ahead, or before 1900", in_quotes(text)));
  return found;
}

std::string read_set(const field& given, const feature& subject) {
  if (!given.content().is_list())
    given.fail("expected the list of the day's different values, since counts of them cannot be added up over days");
  if (given.content().packed().size() > limits::batch_row_bytes)
    given.fail(fmt::format("is larger than {}", format_bytes(limits::batch_row_bytes)));
  const bool is_text =
      subject.of && subject.of->which != event_field::part::attr && subject.of->which != event_field::part::time;
  std::set<std::string> values;
  for (const field& each : given.items())
    if (each)
      values.insert(is_text ? pack(each.text()) : each.scalar());
  packer out;
  out.list(values.size());
  for (const std::string& each : values)
    out.put(raw{each});
  return out.take();
}

std::string read_figure(const field& row, const feature& subject) {
  const field given = row["value"];
  if (row["remove"].is_set() && given)
    given.fail("cannot go with `remove`");
  if (row["remove"].is_set())
    return pack(std::nullopt);
  if (subject.gives_set_size())
    return read_set(given, subject);
  if (subject.fn == function::count)
    return pack(given.whole(0, std::int64_t{1} << 47));
  return pack(given.real(-1e300L, 1e300L));
}

/// A request's rows, by user and day.
class batch_rows {
public:
  batch_rows(const definitions& defs, const field& request, moment now)
      : subject{batch_feature(defs, request["feature"])}, name_{request["feature"].id()}, now_{now} {
    request["rows"].list(limits::rows_per_batch);
    const bool skips = request["skip_bad"].is_set();
    std::size_t index = 0;
    for (const field& row : request["rows"].items()) {
      try {
        // On its own, a row's message need not say which it is, which takes long to find.
        add(skips ? field{row.content()} : row);
      } catch (const refusal& problem) {
        if (!skips)
          throw;
        rejected.add().put_map("index", index, "message", problem.what());
      }
      ++index;
    }
    collector rules;
    for (const auto& [rule_name, rule] : defs.rules)
      if (rule->on_batch && rule->features.all().contains(name_) && !request["history"].is_set())
        rules.add().put(blob{rule->packed});
    rules_ = rules.as_list();
  }

  /// An item for each user. `sizes` receives how many rows each has.
  write_batch items(std::vector<std::size_t>& sizes) const {
    write_batch batch;
    packer item;
    for (const auto& [user, rows] : users_) {
      item.clear();
      item.put_all(profile_item::batch, now_, raw{rules_}, name_, subject->view).list(rows.size());
      for (const auto& [date, figure] : rows)
        item.put_list(date, subject->zone.start_of(date), raw{figure});
      batch.add(profile_kind_id, user, item.bytes());
      sizes.push_back(rows.size());
    }
    return batch;
  }

  std::shared_ptr<const feature> subject;
  std::optional<day> latest;
  collector rejected;

private:
  void add(const field& row) {
    row.allow({"user", "day", "value", "remove"});
    const std::string user = row["user"].id();
    if (user.starts_with(reserved_prefix))
      row["user"].fail(reserved_problem);
    const std::string written = row["day"].text();
    if (!days_.contains(written))
      days_.emplace(written, read_day(row["day"], subject->zone, now_));
    const day date = days_.at(written);
    std::string figure = read_figure(row, *subject);
    if (!row["remove"].is_set())
      latest = std::max(latest.value_or(date), date);
    if (const auto [held, is_new] = users_[user].try_emplace(date, figure); !is_new && held->second != figure)
      row.fail("is the second for its user and day, and has another value");
  }

  std::string name_;
  moment now_;
  std::string rules_;
  absl::flat_hash_map<std::string, day> days_;
  absl::flat_hash_map<std::string, std::map<day, std::string>> users_;
};

} // namespace

void put_batch(front& node, const command_request& request, reply& done) {
  const batch_rows rows{*node.defs(), request, node.now().wall};
  if (request.from.hides(filter{rows.subject->events.actions, {}}))
    request.from.deny("may not set a feature that counts other actions than its own");
  std::vector<std::size_t> sizes;
  write_batch batch = rows.items(sizes);
  if (batch.size() > limits::expanded_bytes)
    refuse("with their rules, the rows grow past {}; send fewer at once", format_bytes(limits::expanded_bytes));
  const bool is_empty = sizes.empty();
  done.mark_doubtful();
  front::written then = [&node, subject = rows.subject, latest = rows.latest, sizes = std::move(sizes),
                         accepted = request["rows"].content().size() - rows.rejected.count(),
                         rejected = rows.rejected.as_list(),
                         done = std::move(done)](const result<std::vector<verdict>>& verdicts) mutable {
    if (!verdicts)
      return done(verdicts.error());
    std::size_t erased = 0;
    for (std::size_t item = 0; item < sizes.size(); ++item)
      erased += (*verdicts)[item] == verdict::erased ? sizes[item] : 0;
    std::string report = pack_map("accepted", accepted - erased, "erased", erased, "rejected", raw{rejected});
    if (!latest)
      return done(std::move(report));
    note_batch_loaded(
        node, *subject, *latest,
        reply{[report = std::move(report), done = std::move(done)](const answer& noted) mutable {
          done(noted ? answer{std::move(report)} : answer{error{error_code::outcome_unknown, noted.error().message}});
        }});
  };
  is_empty ? then(std::vector<verdict>{}) : node.write(std::move(batch), std::move(then));
}

} // namespace troupe
