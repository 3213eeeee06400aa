#pragma once

#include "actors/profile/profile.hpp"

namespace troupe {

/// A question as `profile_survey` describes it.
struct survey_terms {
  survey_terms(value question, const definitions& all)
      : request{question.item(1)}, defs{all}, reader{all.service(question.item(2).text())},
        now{moment_of(question.item(3))} {}

  moment at() const { return request["at"] ? request["at"].time(defs.zone) : now; }
  duration timeout() const { return request["timeout"] ? request["timeout"].length(1ms, 1h) : 30s; }
  /// The `action` and `where` of a map. Throws `denied` if the reader may not see them.
  filter filter_in(const field& given) const;
  std::size_t limit(std::size_t usual, std::size_t most) const {
    return request["limit"] ? static_cast<std::size_t>(request["limit"].whole(0, static_cast<std::int64_t>(most)))
                            : usual;
  }

  field request;
  const definitions& defs;
  const service_definition& reader;
  moment now;
};

/// One question about many users. The node that takes the request makes one too, which checks the request, and
/// merges what the others finish with.
class user_survey : public surveyor {
public:
  /// All of these may throw a refusal.
  explicit user_survey(const survey_terms& asked);

  bool look(shard_view& entities) final;
  std::string finish() final { return pack_list(expired_through_, raw{own_part()}); }
  /// Takes what `finish` gave, which must last as long as the survey.
  void take_part(value part);

  /// Fills in the next round of the survey. Returns false if none is needed.
  virtual bool plan(survey_plan& /*next*/) { return !std::exchange(is_planned_, true); }
  /// `users` are those that it was about, if they were named.
  virtual void conclude(front& node, std::span<const std::string> users, reply done) = 0;

protected:
  virtual std::string own_part() = 0;
  virtual void merge(value part) = 0;
  /// Returns whether to go on.
  virtual bool take(context& host, profile& user) = 0;
  virtual std::string_view first_key_in(shard_id /*shard*/) const { return {}; }
  /// Adds to an answer that it is of a sample, or that events of the period may have expired.
  void add_caveats(collector& members, interval period = {doomsday, doomsday}) const;

  survey_terms asked_;
  bool takes_reserved_ = false;
  std::vector<std::string> actions_; ///< Those that it is about. None means all.

private:
  number sample_;
  moment expired_through_ = dawn; ///< Among the users that it has seen, whatever `keep` is now.
  bool is_planned_ = false;
};

/// With `users`, it is about those alone.
void run_user_survey(front& node, profile_survey type, const command_request& request, reply& done,
                     std::optional<std::vector<std::string>> users = {});

std::unique_ptr<user_survey> make_values_survey(const survey_terms& asked);
std::unique_ptr<user_survey> make_segment_survey(const survey_terms& asked);
std::unique_ptr<user_survey> make_search_survey(const survey_terms& asked);
std::unique_ptr<user_survey> make_funnel_survey(const survey_terms& asked);
std::unique_ptr<user_survey> make_paths_survey(const survey_terms& asked);

} // namespace troupe
