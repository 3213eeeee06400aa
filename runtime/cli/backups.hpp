#pragma once

#include "runtime/cli/subcommands.hpp"

namespace troupe {

struct cluster_file;
struct node_settings;

/// Each may throw a refusal, `damage` or `bad_usage`.
exit_status run_backup(const connection_options& connection, const std::string& file);
exit_status run_restore(const std::string& backup, const node_options& options);
exit_status run_verify(const std::string& path, const std::optional<std::string>& config);

/// Fills the node's empty data folder, as that of a new cluster of one, which is paused.
void restore_node(const std::string& backup, const cluster_file& settings, const node_settings& self);

} // namespace troupe
