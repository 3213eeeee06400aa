// How a node's control gets an operation into the log.

#include "runtime/cluster/control.hpp"

namespace troupe {

void control::forward(std::uint64_t request_id, const std::string& operation) {
  std::string entry = pack_list(identity_.id, request_id, raw{operation});
  if (raft_->leader() == identity_.id)
    return raft_->submit(entry);
  if (raft_->leader() != node_id{} && identity_.is_recorded)
    return post_or_relay(raft_->leader(), verb::propose, entry);
  if (!identity_.is_recorded)
    for (const auto& known : greetings_)
      post(known.first, verb::propose, entry);
}

void control::propose(const std::string& operation) {
  if (raft_ && proposed_.try_emplace(hash_of(operation), world_.now()).second)
    forward(0, operation);
}

void control::request(planner plan, completion done) {
  requests_.emplace(++last_request_, pending{std::move(plan), std::move(done), world_.now() + 2 * timing::hold});
  drive_requests();
}

bool control::advance(std::uint64_t request_id, pending& asked) {
  const instant now = world_.now();
  if (asked.applied_at) {
    const bool is_everywhere =
        std::all_of(state_->members.begin(), state_->members.end(), [&](const cluster_member& each) {
          const heartbeat* last = watch_.last_beat(each.id, now);
          return last == nullptr || last->applied >= *asked.applied_at;
        });
    return published_ && published_->index >= *asked.applied_at && (is_everywhere || now >= asked.deadline);
  }
  const bool can_try = published_ && now < watch_.lease_end() && raft_->leader() != node_id{};
  if (now >= asked.deadline && asked.may_commit)
    refuse(error_code::outcome_unknown, "the cluster did not confirm the change in time");
  if (now >= asked.deadline - timing::hold && !asked.may_commit && !can_try)
    refuse(error_code::unavailable, "this node cannot reach a majority of the cluster");
  if (now >= asked.deadline)
    refuse(error_code::busy, "the cluster is changing too fast");
  if (!can_try || now < asked.sent + timing::resend + 1ms * (std::ssize(asked.operation) / 2048))
    return false;
  if (asked.operation.empty())
    asked.operation = asked.plan(*published_);
  if (asked.operation.empty())
    return true;
  asked.sent = now;
  asked.may_commit = true;
  forward(request_id, asked.operation);
  return false;
}

void control::drive_requests() {
  // One at a time, since each would make the next one's plan stale.
  bool is_first = true;
  for (auto at = requests_.begin(); at != requests_.end();) {
    pending& asked = at->second;
    std::optional<error> failure;
    try {
      const bool has_turn = asked.applied_at || std::exchange(is_first, false) || world_.now() >= asked.deadline;
      if (!has_turn || !advance(at->first, asked)) {
        ++at;
        continue;
      }
    } catch (const refusal& problem) {
      failure = problem.reason();
    }
    is_first = is_first || !asked.applied_at;
    asked.done(failure);
    at = requests_.erase(at);
  }
}

} // namespace troupe
