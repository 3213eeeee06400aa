// How a router takes a survey to the owners of its shards.

#include "runtime/cluster/router.hpp"

#include <absl/container/flat_hash_map.h>

namespace troupe {

/// One survey. It answers once nothing more is to come.
struct router::inquiry {
  inquiry(survey_plan asked, instant now, front::surveyed answer_to)
      : plan{std::move(asked)}, ends{now + plan.timeout}, then{std::move(answer_to)} {
    if (plan.keys)
      for (const std::string& key : *plan.keys)
        keys[shard_of(key)].emplace_back(key);
    for (const auto& each : keys)
      plan.shards.push_back(each.first);
    for (std::size_t index = plan.shards.empty() && !plan.keys ? 0 : shard_count; index < shard_count; ++index)
      plan.shards.push_back(shard_at(index));
    std::ranges::sort(plan.shards);
    unanswered = plan.shards.size();
  }
  inquiry(const inquiry&) = delete;
  inquiry& operator=(const inquiry&) = delete;
  ~inquiry() {
    if (unanswered > 0)
      then(failure);
    else
      then(std::move(parts));
  }

  std::string question_about(const std::vector<shard_id>& shards, instant now) const {
    packer out;
    out.list(2).put(survey_question).list(5);
    out.put_all(plan.kind, blob{plan.question}, std::chrono::ceil<duration>(ends - now), plan.terms)
        .list(shards.size());
    for (const shard_id shard : shards)
      plan.keys ? out.put_list(shard, keys.at(shard)) : out.put_list(shard);
    return out.take();
  }

  survey_plan plan;
  instant ends;
  front::surveyed then;
  absl::flat_hash_map<shard_id, std::vector<std::string_view>> keys;
  std::mutex mutex;           ///< Guards what follows.
  std::size_t unanswered = 0; ///< Shards.
  std::vector<std::string> parts;
  error failure{error_code::unavailable, "the node is stopping"};
};

void router::survey(survey_plan plan, front::surveyed then) {
  const auto whole = std::make_shared<inquiry>(std::move(plan), world_.now(), std::move(then));
  attempt(whole, whole->plan.shards, never);
}

void router::attempt(const std::shared_ptr<inquiry>& whole, const std::vector<shard_id>& shards, instant deadline) {
  const auto known = state();
  std::map<node_id, std::vector<shard_id>> shares;
  for (const shard_id shard : shards)
    shares[known ? (*known)[shard].owner() : node_id{}].push_back(shard);
  for (const auto& [owner, share] : shares) {
    auto take_answer = [this, whole, asked = share, deadline](const answer& outcome) mutable {
      // A deadline that passed while the owner worked says nothing of this failover.
      deadline = world_.now() > deadline && world_.now() - deadline > timing::resend ? never : deadline;
      if (!outcome && is_not_now(outcome.error()) && world_.now() < whole->ends) {
        deadline = std::min(deadline, world_.now() + timing::hold);
        if (hold(deadline, [this, whole, asked, deadline] { attempt(whole, asked, deadline); }))
          return;
      }
      const std::lock_guard lock{whole->mutex};
      if (!outcome) {
        whole->failure = final_form(outcome.error());
        whole->failure.code = std::min(whole->failure.code, error_code::unavailable);
        return;
      }
      whole->unanswered -= asked.size();
      for (const value part : value{*outcome}.items())
        whole->parts.emplace_back(part.text());
    };
    if (owner == node_id{})
      take_answer(no_owner(share.front()));
    else if (owner == self_)
      world_.call_here(whole->question_about(share, world_.now()), reply{std::move(take_answer), whole->plan.caller});
    else
      send_request(owner, verb::call, pack(blob{whole->question_about(share, world_.now())}), std::move(take_answer));
  }
}

} // namespace troupe
