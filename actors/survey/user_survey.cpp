#include "actors/survey/user_survey.hpp"

namespace troupe {

filter survey_terms::filter_in(const field& given) const {
  filter made = filter::read(given, defs.zone);
  reader.check_may_see(made);
  return made;
}

user_survey::user_survey(const survey_terms& asked)
    : asked_{asked}, sample_{asked.request["sample"] ? asked.request["sample"].real(1e-9L, 1) : 1} {}

bool user_survey::look(shard_view& entities) {
  // The same users are in every sample of a size, and in all larger ones.
  const auto is_wanted = [&](std::string_view user, stamp /*place*/) {
    return (takes_reserved_ || !user.starts_with(reserved_prefix)) &&
           (sample_ == 1 || static_cast<number>(hash_of(user, 1)) < sample_ * 0x1p64L);
  };
  bool goes_on = true;
  entities.each(first_key_in(entities.shard()), is_wanted, [&](entity& logic, context& host) {
    auto& user = static_cast<profile&>(logic);
    expired_through_ = std::max(expired_through_, user.past().expired_through(actions_));
    return goes_on = take(host, user);
  });
  return goes_on;
}

void user_survey::take_part(value part) {
  expired_through_ = std::max(expired_through_, moment_of(part.item(0)));
  merge(part.item(1));
}

void user_survey::add_caveats(collector& members, interval period) const {
  if (sample_ < 1)
    members.add().put_all("sample", static_cast<double>(sample_));
  if (const moment limit =
          std::max(retention::limit(asked_.defs.keep.shortest(actions_), asked_.now), expired_through_);
      period.after < limit) {
    members.add().put_all("partial", true);
    members.add().put_all("kept_from", limit + 1ms);
  }
}

} // namespace troupe
