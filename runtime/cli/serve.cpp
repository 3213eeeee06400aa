// The subcommands that read a cluster file.

#include "runtime/cli/backups.hpp"
#include "runtime/cli/signals.hpp"
#include "runtime/cli/table.hpp"
#include "runtime/cli/wiring.hpp"
#include "runtime/cluster/node.hpp"
#include "runtime/gateway/connectors.hpp"
#include "runtime/gateway/http_door.hpp"
#include "runtime/gateway/table_upload.hpp"
#include "runtime/observe/log.hpp"

#include <iostream>

namespace troupe {
namespace {

node_settings choose_node(const cluster_file& settings, const std::optional<std::string>& name) {
  if (!name && settings.nodes.size() > 1)
    throw bad_usage{"--name is required, because the file lists several nodes"};
  std::vector<std::string_view> names;
  for (const node_settings& each : settings.nodes) {
    if (!name || each.name == *name)
      return each;
    names.emplace_back(each.name);
  }
  throw bad_usage{"--name: " + unknown("node", name.value_or(""), names)};
}

/// Returns why the node ended, unless a signal told it to.
std::optional<control::ending> serve(const cluster_file& settings, const node_settings& self, recovery recovers) {
  std::atomic<std::optional<control::ending>> ended{std::nullopt};
  const auto on_end = [&](control::ending why) {
    ended = why;
    wake_signal_waiter();
  };
  node running{settings, self, all_kinds(), {std::move(recovers), on_end}};
  const connectors readers_and_senders{running, settings, self};
  const auto door = self.http ? std::make_unique<http_door>(running, self) : nullptr;
  log_info(fmt::format("node {} listens on {}, with its data in {}", printable(self.name),
                       running.client_address().text(), printable(self.data.string())));
  while (!wait_for_stop_signal())
    if (ended.load())
      return ended;
  log_info("stopping");
  return std::nullopt;
}

bool user_agrees(std::string_view question) {
  if (isatty(STDIN_FILENO) == 0)
    return false;
  fmt::print("{} [y/N] ", question);
  std::fflush(stdout);
  std::string line;
  return std::getline(std::cin, line) && (same_ignoring_case(trim(line), "y") || same_ignoring_case(trim(line), "yes"));
}

void warn_of_stranded_items(cluster_client& client, const catalog_entries& entries) {
  definitions next;
  for (const auto& [name, entry] : entries)
    next.define(name, field{value{*entry.packed}}, entry);
  const answer listed = client.ask("stream.list");
  for (const value stream : (listed ? value{*listed} : value{})["streams"].items()) {
    std::int64_t unread = stream["groups"].size() == 0 ? stream["items"].integer() : 0;
    for (const value group : stream["groups"].items())
      unread = std::max(unread, group["lag"].integer());
    if (unread > 0 && !next.streams.contains(std::string{stream["stream"].text()}))
      fmt::print(stderr,
                 "warning: the file no longer names the stream {}, so its unread items ({}) are neither read nor sent "
                 "until it is named again\n",
                 in_quotes(stream["stream"].text()), unread);
  }
}

} // namespace

exit_status run_node(const node_options& options) {
  hold_stop_signals();
  cluster_file settings = options.file ? load_cluster_file(*options.file) : cluster_file{};
  if (!options.file && options.name)
    settings.nodes.front().name =
        read_argument("--name", [packed = pack(*options.name)] { return field{value{packed}}.id(); });
  const node_settings self = choose_node(settings, options.name);
  if (options.log == "json")
    log_as_json(self.name);
  for (recovery recovers{options.survivors, options.accepts_loss};;) {
    const auto ended = serve(settings, self, std::exchange(recovers, {}));
    if (ended == control::ending::ahead)
      refuse(error_code::denied,
             "the cluster has been recovered from a node that knew less than this one. If that recovery still waits "
             "for this node, "
             "run it again with this node first in --recover. Otherwise start this node with an empty data folder");
    if (ended == control::ending::incapable)
      return exit_status::failed;
    if (ended == control::ending::removed)
      log_info("this node has been removed from the cluster; with an empty data folder it would join again");
    if (!ended || ended == control::ending::removed)
      break;
    if (ended == control::ending::outdated)
      log_warning(fmt::format("the data folder is behind what the cluster remembers of this node, which "
                              "joins again as a new one; "
                              "the old files are in {}",
                              printable(data_folder::set_aside(self.data).string())));
  }
  log_info("stopped");
  return exit_status::done;
}

exit_status run_restore(const std::string& backup, const node_options& options) {
  const cluster_file settings = options.file ? load_cluster_file(*options.file) : cluster_file{};
  restore_node(backup, settings, choose_node(settings, options.name));
  return exit_status::done;
}

exit_status run_check(const std::string& file) {
  const cluster_file checked = load_cluster_file(file);
  std::map<section, int> counts;
  for (const auto& entry : checked.entries.value_or(catalog_entries{}))
    ++counts[entry.first.part];
  std::string summary = fmt::format("nodes {}", checked.nodes.size());
  for (const auto& [part, count] : counts)
    if (has_names(part))
      summary += fmt::format(", {} {}", name_of(part), count);
  fmt::print("{} is valid: {}\n", printable(file), summary);
  std::fflush(stdout);
  for (const std::string& weakness : checked.weaknesses())
    fmt::print(stderr, "warning: {}\n", weakness);
  return exit_status::done;
}

exit_status run_apply(const connection_options& connection, const apply_options& options) {
  const cluster_file file = load_cluster_file(options.file);
  collector entries;
  for (const auto& [name, entry] : file.entries.value_or(catalog_entries{}))
    entries.add().put_list(name_of(name.part), name.name, raw{*entry.packed});
  cluster_client client = connect_to(connection);
  const std::string status = client.call("cluster.status");
  const std::string_view cluster = value{status}["name"].text();
  const auto is_in_file = [&](value node) {
    return std::any_of(file.nodes.begin(), file.nodes.end(), [&](const node_settings& each) {
      return each.name == node["name"].text() && (each.client.port == 0 || each.client.text() == node["client"].text());
    });
  };
  bool shares_node = false;
  for (const value node : value{status}["nodes"].items())
    shares_node = shares_node || is_in_file(node);
  if (cluster != file.name || !shares_node)
    throw bad_usage{fmt::format("{} describes another cluster than {} at {}: its name or all its nodes differ",
                                printable(options.file), in_quotes(cluster), connection.address)};
  const auto apply = [&](bool dry_run, bool may_delete) {
    return client.call("cluster.apply",
                       pack_map("entries", raw{entries.as_list()}, "dry_run", dry_run, "delete", may_delete));
  };
  const std::string planned = apply(true, false);
  const value changes = value{planned}["changes"];
  fmt::print("{}", changes.size() == 0 ? "no definition to change\n" : render(changes, calendar{}));
  if (changes.size() > 0)
    warn_of_stranded_items(client, file.entries.value_or(catalog_entries{}));
  if (options.dry_run)
    return exit_status::done;
  bool may_delete = options.may_delete;
  for (const value change : changes.items()) {
    if (!change["deletes_data"].boolean() || may_delete)
      continue;
    may_delete = user_agrees(fmt::format("Changing {} deletes data. Go on?", change["entry"].text()));
    if (!may_delete)
      refuse(error_code::denied, "changing {} deletes data; add --delete to allow that", change["entry"].text());
  }
  // First, so that lookups never wait for a table.
  for (const auto& [name, entry] : file.entries.value_or(catalog_entries{}))
    if (const std::uint64_t digest = name.part == section::tables ? table_definition::read(entry.packed).digest : 0;
        digest != 0)
      upload_table(client, name.name, digest, *file.tables.at(digest));
  if (changes.size() == 0)
    return exit_status::done;
  apply(false, may_delete);
  fmt::print("applied\n");
  return exit_status::done;
}

} // namespace troupe
