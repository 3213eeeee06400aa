#include "actors/survey/surveys.hpp"

#include "actors/profile/reads.hpp"
#include "actors/survey/event_walk.hpp"
#include "actors/survey/masked_conflicts.hpp"
#include "actors/survey/user_survey.hpp"

#include <deque>

namespace troupe {
namespace {

std::unique_ptr<user_survey> make_user_survey(value question, const definitions& defs) {
  constexpr std::array makers{make_values_survey, make_segment_survey, make_search_survey, make_funnel_survey,
                              make_paths_survey};
  return makers.at(question.item(0).natural())({question, defs});
}

/// Takes a survey through its rounds.
class survey_run : public std::enable_shared_from_this<survey_run> {
public:
  survey_run(front& node, profile_survey type, const command_request& request,
             std::optional<std::vector<std::string>> users)
      : node_{node}, defs_{node.defs()}, users_{std::move(users)} {
    question_ = pack_list(type, raw{fields_but(request, {"users"}).as_map()}, request.from.name, node.now().wall);
    ends_ = node.now().steady + survey_terms{value{question_}, *defs_}.timeout();
    whole_ = make_user_survey(value{question_}, *defs_);
  }

  void go_on(reply done) {
    survey_plan next{profile_kind_id, question_, std::chrono::ceil<duration>(ends_ - node_.now().steady)};
    next.caller = done.caller();
    // The survey may need all that this holds until it has answered.
    if (!whole_->plan(next))
      return whole_->conclude(node_, users_ ? std::span{*users_} : std::span<std::string>{},
                              reply{[self = shared_from_this(), done = std::move(done)](answer outcome) mutable {
                                      done(std::move(outcome));
                                    },
                                    next.caller});
    next.keys = users_;
    node_.survey(std::move(next),
                 [self = shared_from_this(), done = std::move(done)](result<std::vector<std::string>> parts) mutable {
                   if (!parts)
                     return done(parts.error());
                   self->parts_ = std::move(*parts);
                   self->done_ = std::move(done);
                   self->node_.run_aside([self] { self->merge(); });
                 });
  }

private:
  void merge() {
    try {
      for (std::string& part : parts_)
        whole_->take_part(value{merged_.emplace_back(std::move(part))});
    } catch (const refusal& problem) {
      return done_(problem.reason());
    }
    go_on(std::move(done_));
  }

  front& node_;
  std::shared_ptr<const definitions> defs_;
  std::optional<std::vector<std::string>> users_;
  instant ends_;
  std::string question_;
  std::deque<std::string> merged_; ///< The survey points into these.
  std::unique_ptr<user_survey> whole_;
  std::vector<std::string> parts_;
  reply done_;
};

} // namespace

collector fields_but(const field& request, std::initializer_list<std::string_view> left_out) {
  collector fields;
  for (const auto [key, content] : request.content().members())
    if (std::ranges::find(left_out, key.text()) == left_out.end())
      fields.add().put_all(key, content);
  return fields;
}

void run_user_survey(front& node, profile_survey type, const command_request& request, reply& done,
                     std::optional<std::vector<std::string>> users) {
  check_query_size(request);
  const auto run = std::make_shared<survey_run>(node, type, request, std::move(users));
  run->go_on(std::move(done));
}

kind with_surveys(kind profiles) {
  const auto asking = [](profile_survey type) {
    return [type](front& node, const command_request& request, reply& done) {
      run_user_survey(node, type, request, done);
    };
  };
  profiles.commands.insert({{"profile.query", query_profiles},
                            {"profile.segment", asking(profile_survey::segment)},
                            {"event.search", asking(profile_survey::search)},
                            {"event.funnel", asking(profile_survey::funnel)},
                            {"event.paths", asking(profile_survey::paths)}});
  profiles.survey = [](value question, const definitions& defs) -> std::unique_ptr<surveyor> {
    if (auto comparing = masked_conflicts::make_surveyor(question))
      return comparing;
    if (enum_of<profile_survey>(question.item(0)) == profile_survey::events)
      return make_walk_surveyor(question, defs);
    return make_user_survey(question, defs);
  };
  return profiles;
}

} // namespace troupe
