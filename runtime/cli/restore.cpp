#include "runtime/cli/backup_file.hpp"
#include "runtime/cli/backups.hpp"
#include "runtime/cluster/own_records.hpp"
#include "runtime/net/random.hpp"
#include "runtime/store/journal.hpp"

namespace troupe {
namespace {

/// The actors were taken after the catalog, and may remember revisions that it had not reached.
constexpr std::uint64_t version_leap = 1'000'000;

/// Stored events and exports refer to places in the shards' logs, so each log goes on from its last, in a lineage
/// that the cluster which was backed up had not reached.
cluster_state first_state(const cluster_state& saved, const std::vector<stamp>& places, std::size_t copies) {
  cluster_state first;
  first.copies = copies;
  first.catalog_version = saved.catalog_version + version_leap;
  catalog_entries entries = *saved.catalog;
  entries[{section::paused, ""}] = {std::make_shared<const std::string>(pack(true)), first.catalog_version,
                                    first.catalog_version, false};
  first.catalog = std::make_shared<const catalog_entries>(std::move(entries));
  for (std::size_t index = 0; index < shard_count; ++index)
    first.shards[index].era = next_lineage(std::max(saved.shards[index].era, places[index].era));
  return first;
}

void start_logs(database& store, const cluster_state& first, const std::vector<stamp>& places) {
  record_builder runs;
  for (std::size_t index = 0; index < shard_count; ++index)
    if (places[index] != stamp{})
      runs.add({shard_at(index), first.shards[index].era, places[index], places[index].at, {}, true});
  if (const auto failure = runs.empty() ? std::nullopt : journal{store}.append({runs.take()}))
    throw refusal{*failure};
}

} // namespace

void restore_node(const std::string& backup, const cluster_file& settings, const node_settings& self) {
  const secrets known{settings.secret, settings.old_secret};
  backup_reader source{backup};
  const cluster_state saved = source.state(known);
  data_folder::fill(self.data, known, [&](data_folder& folder) {
    const std::vector<stamp> places = source.unpack_into(folder.snapshots());
    const cluster_state first = first_state(saved, places, settings.copies);
    start_logs(folder.journal(), first, places);
    // Founded here and now, so that the node can never be drawn into a cluster that the others have founded.
    const stored_values founded = control::found_alone(first, self.description(), secure_random(), secure_random());
    if (const auto failure = folder.catalog().write({founded.begin(), founded.end()}))
      throw refusal{*failure};
  });
  fmt::print("restored the backup of {} into {}\n"
             "Start node {}{}. Terminals, readers, senders and exports wait for `troupe call cluster.resume`.\n",
             calendar{}.format(source.begun()), printable(self.data.string()), in_quotes(self.name),
             settings.nodes.size() > 1 ? ", and the others with empty data folders" : "");
}

} // namespace troupe
