#pragma once

#include "runtime/cluster/running_member.hpp"

namespace troupe {

/// What `cluster.status` asks of each node.
constexpr std::string_view figures_question = "figures";

/// The `cluster.*` commands. The arguments must outlive them.
command_handlers cluster_commands(running_member& member, const cluster_file& settings, const node_settings& self,
                                  const warnings& problems);

/// Why this node cannot serve, if it cannot.
std::optional<std::string> trouble_of(running_member& member);

/// Answers with what `outcome` gives once the change is made, or else nil.
void change_and_answer(running_member& member, running_member::planner plan, reply done,
                       std::function<std::string()> outcome = {});

/// Asks each node that is up, and then passes on the answers that have come, by the node's name.
void ask_every_node(running_member& member, const std::string& question,
                    absl::AnyInvocable<void(const std::map<std::string, std::string>&)> then);

} // namespace troupe
