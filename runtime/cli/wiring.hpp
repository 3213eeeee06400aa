#pragma once

#include "actors/entity.hpp"
#include "runtime/cli/subcommands.hpp"
#include "runtime/client/cluster_client.hpp"
#include "runtime/gateway/importer.hpp"
#include "schemas/cluster_file.hpp"

namespace troupe {

/// A refusal that is the fault of an argument or a file.
class bad_usage : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Runs `read`, and turns its refusal into `bad_usage` that starts with `source`.
template <class Reader>
auto read_argument(std::string_view source, Reader read) {
  try {
    return read();
  } catch (const refusal& problem) {
    throw bad_usage{fmt::format("{}: {}", printable(source), problem.what())};
  }
}

/// Every kind of entity that a node hosts.
std::vector<kind> all_kinds();

/// Adds the kinds' own commands to `all_commands`, so a program starts with it. Throws a refusal if two kinds have an
/// id, a name or a command in common.
void register_kinds(const std::vector<kind>& kinds);

/// Both throw `bad_usage`.
cluster_file load_cluster_file(const std::filesystem::path& file);
cluster_file read_cluster_text(std::string_view text, const std::filesystem::path& as_file);

/// Throws a refusal, or `bad_usage` if there is no such pipeline.
pipeline_reading fetch_pipeline(cluster_client& client, const std::string& name);

/// An option's JSON, packed, or else nil. Throws `bad_usage`.
std::string json_option(std::string_view option, const std::optional<std::string>& given);

/// For a request made from the user's arguments: throws `bad_usage` if it was at fault, and else a refusal.
[[noreturn]] void blame(const error& failure);
std::string call_with_arguments(cluster_client& client, std::string_view method, std::string_view fields);

/// Long work waits out a failover, which a person at the keyboard would rather hear of.
constexpr duration bulk_patience = 1min;

/// Throws a refusal, or `bad_usage`.
cluster_client connect_to(const connection_options& options, duration patience = 1s,
                          duration patience_to_reconnect = 1s);

} // namespace troupe
