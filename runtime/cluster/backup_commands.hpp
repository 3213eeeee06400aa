#pragma once

#include "runtime/cluster/running_member.hpp"

namespace troupe {

/// What the cluster's state is encrypted under, in a backup.
constexpr std::string_view backup_label = "backup";

/// `cluster.backup` and `cluster.resume`. The member must outlive them.
command_handlers backup_commands(running_member& member);
/// What `cluster.backup` asks of a shard's owner.
command_handlers local_backup_commands(running_member& member);

} // namespace troupe
