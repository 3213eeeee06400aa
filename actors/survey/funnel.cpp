#include "actors/survey/user_survey.hpp"

namespace troupe {
namespace {

/// How many users take each of some steps in order, all within a time of the first.
class funnel_survey final : public user_survey {
public:
  explicit funnel_survey(const survey_terms& asked)
      : user_survey{asked}, period_{read_period(asked.request, asked.defs.zone)} {
    const field& request = asked.request;
    request["steps"].list(limits::steps);
    for (const field& step : request["steps"].items()) {
      if (step.content().is_map())
        step.allow({"action", "where"});
      steps_.push_back(step.content().is_map() ? asked.filter_in(step) : filter{step.ids(), {}});
      if (!step.content().is_map() && steps_.back().actions.empty())
        step.fail("expected an action, a list of them, or {action, where}");
      asked.reader.check_may_see(steps_.back());
    }
    if (steps_.empty())
      request["steps"].fail("is empty");
    if (request["within"])
      within_ = request["within"].length(0ms);
    for (const std::string& name : request["same"].ids())
      asked.reader.check_may_see(same_.emplace_back(event_field::named(name)));
    if (std::ranges::none_of(steps_, [](const filter& each) { return each.actions.empty(); }))
      for (const filter& each : steps_)
        actions_.insert(actions_.end(), each.actions.begin(), each.actions.end());
    reached_.resize(steps_.size());
  }

  std::string own_part() override { return pack(reached_); }

  void merge(value part) override {
    auto step = reached_.begin();
    for (const value users : part.items())
      *step++ += users.natural();
  }

  void conclude(front& /*node*/, std::span<const std::string> /*users*/, reply done) override {
    const auto share = [](std::uint64_t part, std::uint64_t whole) {
      return whole == 0 ? std::nullopt
                        : std::optional{std::round(1e4 * static_cast<double>(part) / static_cast<double>(whole)) / 1e4};
    };
    collector rows;
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      rows.add().put_map("step", step + 1, "action", fmt::format("{}", fmt::join(steps_[step].actions, ", ")), "users",
                         reached_[step], "of_first", share(reached_[step], reached_.front()), "of_previous",
                         share(reached_[step], reached_[step == 0 ? 0 : step - 1]));
    }
    collector members;
    members.add().put_all("steps", raw{rows.as_list()});
    add_caveats(members, period_);
    done(members.as_map());
  }

private:
  /// For each step, the latest start of a chain that has got that far. It leaves the most time for the rest.
  using chains = absl::InlinedVector<moment, 4>;

  /// Nothing if the event lacks one of the fields.
  std::optional<std::string> key_of(const stored_event& held) const {
    std::string key;
    for (const event_field& part : same_) {
      if (held.get(part).is_nil())
        return std::nullopt;
      for (const value item : held.get(part).each())
        key += canonical(item);
      key += pack(std::nullopt);
    }
    return key;
  }

  void advance(const stored_event& held, std::size_t& furthest) {
    chains* starts = same_.empty() ? &plain_ : nullptr;
    // From the last, so that one event takes only one step.
    for (std::size_t step = std::min(furthest + 1, steps_.size()); step-- > 0;) {
      if (!steps_[step].matches(held))
        continue;
      const auto key = starts == nullptr ? key_of(held) : std::nullopt;
      starts = key ? &by_key_[*key] : starts;
      if (starts == nullptr)
        return;
      if (step > starts->size() || (step > 0 && held.time() - (*starts)[step - 1] > within_))
        continue;
      starts->resize(std::max(starts->size(), step + 1));
      (*starts)[step] = step == 0 ? held.time() : (*starts)[step - 1];
      furthest = std::max(furthest, step + 1);
    }
  }

  bool take(context& host, profile& user) override {
    std::size_t furthest = 0;
    plain_.clear();
    by_key_.clear();
    user.past().scan(host, period_, event_log::order::rising, asked_.now, [&](const stored_event& held) {
      advance(held, furthest);
      return furthest < steps_.size();
    });
    for (std::size_t step = 0; step < furthest; ++step)
      ++reached_[step];
    return true;
  }

  interval period_;
  std::vector<filter> steps_;
  duration within_ = duration::max();
  std::vector<event_field> same_;
  std::vector<std::uint64_t> reached_;
  chains plain_;
  absl::flat_hash_map<std::string, chains> by_key_;
};

} // namespace

std::unique_ptr<user_survey> make_funnel_survey(const survey_terms& asked) {
  return std::make_unique<funnel_survey>(asked);
}

} // namespace troupe
