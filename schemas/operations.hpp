#pragma once

#include "schemas/cluster_state.hpp"

/// The entries of the cluster's log. Each names the version of the state that it was made for, so
/// one that is late or repeated does nothing.
namespace troupe::operations {

/// Records a start of a node, and makes it a member if it is not one. It takes the place of a
/// member of the same name that is down.
std::string boot(node_id id, boot_mark mark, const node_description& description, std::size_t copies);
/// Starts a new tenure, and brings back a member that was evicted.
std::string renew(const cluster_member& subject);
/// Only for a member whose lease has surely ended.
std::string evict(const cluster_member& subject);
std::string flag(const cluster_state& state, node_id id, member_flag which, bool on);
std::string forgive(const cluster_member& subject);
std::string remove(const cluster_state& state, node_id id);

/// Packs one change for `assign`. Only a shard's owner may ask for it.
void put_assignment(packer& out, const cluster_state& state, shard_id shard, const node_list& holders);
std::string assign(const cluster_state& state, const collector& assignments);

/// An entry of nothing removes it.
std::string define(const cluster_state& state, const std::map<entry_name, std::optional<catalog_entry>>& changes);

/// Returns false, and changes nothing, if the operation was made for another state.
bool apply(cluster_state& state, value operation);

} // namespace troupe::operations
