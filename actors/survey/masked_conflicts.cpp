#include "actors/survey/masked_conflicts.hpp"

#include "actors/profile/profile.hpp"

namespace troupe {
namespace {

/// Then the mask, and a list of items, each as its place in the write and what was kept of it.
constexpr std::string_view comparison = "compare";

std::string body_without(const stored_event& held, const std::vector<std::string>& mask) {
  event rest;
  rest.action = held.action();
  rest.target = held.target();
  rest.time = held.has_own_time() ? std::optional{held.time()} : std::nullopt;
  for (const bool looked_up : {false, true})
    for (const auto [name, content] : (looked_up ? held.looked_up_attrs() : held.own_attrs()).members())
      if (std::ranges::find(mask, name.text()) == mask.end())
        rest.add({name.text(), content, looked_up});
  packer out;
  rest.pack_body(out);
  return out.take();
}

/// Lists the places of the items that are the same as a stored event, once that is masked.
class comparer final : public surveyor {
public:
  explicit comparer(value question) : mask_{field{question.item(1)}.ids()} {
    for (const value each : question.item(2).items())
      sent_[std::string{each.item(1).item(0).text()}][each.item(1).item(2).text()].push_back(each);
  }

  bool look(shard_view& entities) override {
    entities.each(
        {}, [](std::string_view, stamp) { return true; },
        [&](entity& logic, context& host) {
          compare_events(host, static_cast<profile&>(logic).past().events());
          return true;
        });
    return true;
  }

  std::string finish() override { return alike_.as_list(); }

private:
  void compare_events(context& host, event_log& events) {
    auto& by_id = sent_[host.key()];
    // What is sent again is most often recent.
    events.scan(host, {dawn, doomsday}, event_log::order::falling, [&](const stored_event& held) {
      if (const auto found = by_id.extract(held.id())) {
        const std::string body = body_without(held, mask_);
        const stored_event seen{held.time(), held.id(), body};
        for (const value each : found.mapped())
          if (seen.same_content({moment_of(each.item(1).item(1)), held.id(), each.item(1).item(3).text()}))
            alike_.add().put(each.item(0));
      }
      return !by_id.empty();
    });
  }

  std::vector<std::string> mask_;
  std::map<std::string, std::map<std::string_view, std::vector<value>>, std::less<>> sent_; ///< By user, then id.
  collector alike_;
};

} // namespace

void masked_conflicts::keep(std::string_view user, const stored_event& sent) {
  if (std::ranges::all_of(mask_, [&](const std::string& name) { return sent.own_attrs()[name].is_nil(); }))
    sent_.put_list(user, sent.time(), sent.id(), blob{sent.body()});
  else
    sent_.put(std::nullopt);
}

front::written masked_conflicts::before(front& node, front::written then) const {
  if (mask_.empty())
    return then;
  return [this, &node, then = std::move(then)](result<std::vector<verdict>> outcome) mutable {
    outcome ? review(node, std::move(*outcome), std::move(then)) : then(std::move(outcome));
  };
}

void masked_conflicts::review(front& node, std::vector<verdict> verdicts, front::written then) const {
  collector doubtful;
  std::set<std::string> users;
  sequence in{sent_.bytes()};
  for (std::size_t item = 0; item < verdicts.size(); ++item) {
    const value sent = in.take();
    if (verdicts[item] != verdict::conflict)
      continue;
    // To look at the stored event would take longer for a wrong guess than for a right one.
    if (sent.is_nil()) {
      verdicts[item] = verdict::repeated;
      continue;
    }
    doubtful.add().put_list(item, sent);
    users.emplace(sent.item(0).text());
  }
  if (users.empty())
    return then(std::move(verdicts));
  // The batches after this one wait for it before they reach their streams.
  survey_plan plan{profile_kind_id, pack_list(comparison, mask_, raw{doubtful.as_list()}), 5s};
  plan.keys.emplace(users.begin(), users.end());
  node.survey(std::move(plan), [verdicts = std::move(verdicts),
                                then = std::move(then)](const result<std::vector<std::string>>& parts) mutable {
    if (!parts)
      return then(error{error_code::outcome_unknown, parts.error().message});
    for (const std::string& part : *parts)
      for (const value item : value{part}.items())
        verdicts.at(item.natural()) = verdict::repeated;
    then(std::move(verdicts));
  });
}

std::unique_ptr<surveyor> masked_conflicts::make_surveyor(value question) {
  return question.item(0).text() == comparison ? std::make_unique<comparer>(question) : nullptr;
}

} // namespace troupe
