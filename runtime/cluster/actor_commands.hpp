#pragma once

#include "runtime/cluster/running_member.hpp"

namespace troupe {

/// `actor.list`, `actor.inspect` and `actor.kill`, which work for every kind.
command_handlers actor_commands(running_member& member);
/// What those ask of the nodes that have the actors.
command_handlers local_actor_commands(shard_host& shards);

struct actor_totals {
  std::size_t awake = 0;
  std::size_t memory = 0;
};

/// `then` is dropped if the node stops first.
void count_actors(shard_host& shards, absl::AnyInvocable<void(const actor_totals&)> then);

} // namespace troupe
