#include "actors/editor/preview.hpp"

#include "actors/editor/editor.hpp"
#include "actors/gateway/letter_intake.hpp"
#include "actors/inert_context.hpp"
#include "actors/profile/profile.hpp"
#include "actors/profile/reads.hpp"

#include <deque>

namespace troupe {
namespace {

/// One user's profile, from nothing. Each event arrives at its own time, so that rules see an old sample as live.
class rehearsal final : public inert_context {
public:
  rehearsal(std::string user, const definitions& defs, clocks now, collector& rewards)
      : user_{std::move(user)}, defs_{defs}, now_{now}, rewards_{rewards} {}

  /// Takes a journal item as intake made it.
  void add(std::string_view item, bool has_rules) {
    sequence in{item};
    // Its type, its arrival and its rules.
    for (int skipped = 0; skipped < 3; ++skipped)
      in.take();
    const std::string_view whole = in.rest();
    const stored_event added{moment_of(in.take()), in.take().text(), in.rest()};
    now_.wall = latest_ = std::max(latest_, added.time());
    logic_.attend(*this);
    storing_.push_back(pack(profile_item::arrival, latest_,
                            raw{has_rules ? rules_for(defs_, added, latest_) : pack_list()}, raw{whole}));
    for (; !storing_.empty(); storing_.pop_front()) {
      place_.at = place_.at + 1;
      logic_.apply(*this, storing_.front());
      logic_.on_stored(*this, std::nullopt);
    }
  }

  /// The features as of its last event.
  std::string features() {
    return get_features(*this, logic_.past(), field{value{}}, *service_definition::anonymous());
  }

  const std::string& key() const override { return user_; }
  stamp place() const override { return place_; }
  clocks now() const override { return now_; }
  const definitions& defs() const override { return defs_; }
  std::string load(std::string_view /*part*/) override { return {}; }
  void store(std::string_view item) override { storing_.emplace_back(item); }
  void deliver(address /*to*/, std::string_view piece, std::string_view receipt) override {
    if (delivered_.emplace(receipt).second)
      rewards_.add().put(value{piece}.item(4));
  }

private:
  std::string user_;
  const definitions& defs_;
  clocks now_;
  collector& rewards_;
  moment latest_ = dawn;
  stamp place_;
  std::deque<std::string> storing_;
  std::set<std::string> delivered_;
  profile logic_;
};

std::string pack_preview(const intake_report& report, const intake_options& options, clocks now) {
  collector rewards;
  std::map<std::string, rehearsal> users;
  for (const auto& [user, item] : report.items)
    users.try_emplace(user, user, *options.draft, now, rewards)
        .first->second.add(item, pipeline_named(*options.draft, options.pipeline).has_rules);
  collector profiles;
  for (auto& [user, played] : users)
    profiles.add().put_map("user", user, "features", value{played.features().c_str()}["features"]);
  return pack_map("events", raw{report.packed_trial()}, "profiles", raw{profiles.as_list()}, "rewards",
                  raw{rewards.as_list()}, "warnings", raw{report.packed_warnings()});
}

std::set<std::string> urls_called(const definitions& defs) {
  std::set<std::string> urls;
  for (const auto& [name, pipeline] : defs.pipelines)
    for (const transform_step& step : pipeline->transform)
      if (const auto* call = std::get_if<call_step>(&step))
        urls.insert(call->target.url);
  return urls;
}

} // namespace

void preview_definition(front& node, gateway_state& shared, const command_request& request, reply& done) {
  const entry_name name = edited_name(request);
  intake_options options{name.part == section::pipelines ? name.name
                         : request["pipeline"]           ? request["pipeline"].id()
                                                         : "",
                         true, intake_options::task::trial};
  options.draft = node.draft(name, edited_content(*node.entries(), request));
  if (!request.from.may_call(command_named("definition.put")) &&
      !std::ranges::includes(urls_called(*node.defs()), urls_called(*options.draft)))
    request.from.deny("needs definition.put to have a node call a new URL");
  const letter sample{
      .data = request["sample"].text(), .source = "a sample", .is_history = true, .arrived = node.now().wall};
  if (sample.data.size() > mib)
    request["sample"].fail("is larger than 1 MiB");
  take_letters(node, shared, options, {sample},
               [&node, options, done = std::make_shared<reply>(std::move(done))](result<intake_report> outcome) {
                 node.run_aside([&node, options, done, outcome = std::move(outcome)] {
                   (*done)(outcome ? answer{pack_preview(*outcome, options, node.now())} : answer{outcome.error()});
                 });
               });
}

} // namespace troupe
