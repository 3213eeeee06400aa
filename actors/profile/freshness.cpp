#include "actors/profile/freshness.hpp"

#include "actors/note/note.hpp"

namespace troupe {
namespace {

constexpr std::string_view freshness_note = "freshness";

std::string mark_of(const feature& subject, std::string_view what) {
  return fmt::format("{}:{:x}", what, subject.view);
}

std::string describe_freshness(const definitions& defs, const note& known, moment now) {
  collector views;
  for (const auto& [name, subject] : defs.features.aggregates())
    if (const auto latest = known.marks.find(mark_of(*subject, "day")); latest != known.marks.end())
      views.add().put_map("feature", name, "latest_day", defs.zone.format(day{latest->second}), "days_behind",
                          std::max<std::int64_t>(defs.zone.day_of(now) - day{latest->second} - 1, 0), "loaded_at",
                          known.marks.at(mark_of(*subject, "loaded")));
  collector exports;
  for (const auto& [name, subject] : defs.exports) {
    const auto through = known.marks.find(subject->key);
    exports.add().put_map("export", name, "folder", subject->folder, "complete_at",
                          through == known.marks.end() ? std::nullopt : std::optional{through->second});
  }
  return pack_map("views", raw{views.as_list()}, "exports", raw{exports.as_list()});
}

} // namespace

void note_batch_loaded(front& node, const feature& subject, day latest, reply done) {
  raise_marks(node, freshness_note,
              pack_map(mark_of(subject, "day"), latest, mark_of(subject, "loaded"), node.now().wall), std::move(done));
}

void note_exported(front& node, const export_definition& subject, moment through, reply done) {
  raise_marks(node, freshness_note, pack_map(subject.key, through), std::move(done));
}

void report_freshness(front& node, reply done) {
  const auto defs = node.defs();
  if (defs->exports.empty() &&
      std::ranges::none_of(defs->features.aggregates(), [](const auto& each) { return each.second->takes_batch(); }))
    return done(describe_freshness(*defs, {}, node.now().wall));
  read_note(node, std::string{freshness_note},
            [&node, defs, done = std::move(done)](const result<note>& known) mutable {
              done(known ? answer{describe_freshness(*defs, *known, node.now().wall)} : answer{known.error()});
            });
}

} // namespace troupe
