#include "actors/survey/event_walk.hpp"

#include "actors/profile/profile.hpp"

namespace troupe {
namespace {

class walk_surveyor final : public surveyor {
public:
  walk_surveyor(value question, const definitions& defs)
      : wanted_{filter::read(field{question.item(1)}, defs.zone)},
        period_{read_period(field{question.item(1)}, defs.zone)}, mask_{field{question.item(2)}.ids()},
        places_{question.item(3)}, page_bytes_{question.item(4).natural()} {}

  bool look(shard_view& entities) override {
    walk_place place{entities.shard()};
    for (const value each : places_.items())
      if (enum_of<shard_id>(each.item(0)) == place.shard)
        place = walk_place::read(each);
    if (!place.through) {
      place.through = place.after;
      entities.each(
          {},
          [&](std::string_view /*user*/, stamp last) {
            place.through = std::max(*place.through, last);
            return false;
          },
          [](entity&, context&) { return true; });
    }
    collector events;
    place.is_done = true;
    if (place.through > place.after)
      entities.each(
          std::string{place.user},
          [&](std::string_view user, stamp last) { return last > place.after && !user.starts_with(reserved_prefix); },
          [&](entity& logic, context& host) { return take(host, static_cast<profile&>(logic), place, events); });
    pages_.add().put_list(raw{place.packed()}, blob{events.as_list()});
    return true;
  }

  std::string finish() override { return pages_.as_list(); }

private:
  bool take(context& host, profile& user, walk_place& place, collector& events) const {
    const bool resumes = host.key() == place.user;
    const auto add = [&](const stored_event& held) {
      if (period_.holds(held.time()) && wanted_.matches(held))
        held.put(events.add(), host.key(), mask_);
      if (events.size() < page_bytes_)
        return true;
      place = {place.shard, place.after, place.through, false, host.key(), held.time(), std::string{held.id()}};
      return false;
    };
    user.past().events().scan_added(host, place.after, place.through.value_or(stamp{}), resumes ? place.time : dawn,
                                    resumes ? place.id : "", add);
    return place.is_done;
  }

  filter wanted_;
  interval period_;
  std::vector<std::string> mask_;
  value places_;
  std::size_t page_bytes_;
  collector pages_;
};

} // namespace

walk_place walk_place::read(value packed) {
  return {enum_of<shard_id>(packed.item(0)),
          stamp_in(packed.item(1)),
          packed.item(2).is_nil() ? std::nullopt : std::optional{stamp_in(packed.item(2))},
          packed.item(3).boolean(),
          std::string{packed.item(4).text()},
          moment_of(packed.item(5)),
          std::string{packed.item(6).text()}};
}

std::string walk_place::packed() const {
  return pack_list(shard, raw{pack_stamp(after)}, raw{through ? pack_stamp(*through) : pack(std::nullopt)}, is_done,
                   user, time, id);
}

void walk_events(front& node, const walk_settings& settings, const std::vector<walk_place>& places,
                 absl::AnyInvocable<void(result<std::vector<walk_page>>)> then) {
  survey_plan plan{profile_kind_id, {}, 10min};
  collector packed;
  for (const walk_place& each : places) {
    plan.shards.push_back(each.shard);
    packed.add().put(raw{each.packed()});
  }
  plan.question = pack_list(profile_survey::events, raw{settings.selection}, settings.mask, raw{packed.as_list()},
                            settings.page_bytes);
  node.survey(std::move(plan), [then = std::move(then)](const result<std::vector<std::string>>& parts) mutable {
    if (!parts)
      return then(parts.error());
    std::vector<walk_page> pages;
    for (const std::string& part : *parts)
      for (const value each : value{part}.items())
        pages.push_back({walk_place::read(each.item(0)), std::string{each.item(1).text()}});
    std::ranges::sort(pages, {}, [](const walk_page& each) { return each.next.shard; });
    then(std::move(pages));
  });
}

std::unique_ptr<surveyor> make_walk_surveyor(value question, const definitions& defs) {
  return std::make_unique<walk_surveyor>(question, defs);
}

} // namespace troupe
