#include "actors/profile/kind.hpp"

#include "actors/profile/batch.hpp"
#include "actors/profile/deletion.hpp"
#include "actors/profile/freshness.hpp"
#include "actors/profile/profile.hpp"
#include "actors/profile/reads.hpp"

namespace troupe {
namespace {

command_handler ask_user(profile_verb verb) {
  return [verb](front& node, const command_request& request, reply& done) {
    check_query_size(request);
    std::string user = request["user"].id();
    request.from.check_may_read(user);
    node.ask({profile_kind_id, std::move(user)}, pack_list(verb, request.content(), request.from.name),
             std::move(done));
  };
}

std::optional<duration> sweep_period(const definitions& defs) {
  const retention::length kept = defs.keep.shortest();
  std::optional<duration> period = kept ? std::optional{std::min<duration>(*kept / 2, 1h)} : std::nullopt;
  for (const std::string& name : defs.features.announced())
    period = std::min(period.value_or(duration::max()), std::get<stage_list>(defs.features.named(name).form).every);
  return period;
}

} // namespace

kind profile_kind() {
  return {.id = profile_kind_id,
          .name = "profile",
          .make = [] { return std::unique_ptr<entity>{std::make_unique<profile>()}; },
          .commands = {{"profile.get", ask_user(profile_verb::get)},
                       {"profile.events", ask_user(profile_verb::events)},
                       {"profile.intent", ask_user(profile_verb::intent)},
                       {"profile.delete", delete_profiles},
                       {"batch.put", put_batch}},
          .sweep_period = sweep_period,
          .alarm = profile::alarm,
          .may_set_alarm = profile::may_set_alarm,
          .terms_in = profile::terms_in,
          .status = report_freshness};
}

} // namespace troupe
