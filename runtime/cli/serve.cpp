// The subcommands that read a cluster file.

#include "runtime/cli/signals.hpp"
#include "runtime/cli/table.hpp"
#include "runtime/cli/wiring.hpp"
#include "runtime/cluster/node.hpp"
#include "runtime/observe/log.hpp"

namespace troupe {
namespace {

node_settings choose_node(const cluster_file& settings, const std::optional<std::string>& name) {
  std::vector<std::string_view> names;
  for (const node_settings& each : settings.nodes) {
    if (!name || each.name == *name)
      return each;
    names.emplace_back(each.name);
  }
  throw bad_usage{"--name: " + unknown("node", name.value_or(""), names)};
}

} // namespace

exit_status run_node(const std::optional<std::string>& file, const std::optional<std::string>& name) {
  hold_stop_signals();
  cluster_file settings = file ? load_cluster_file(*file) : cluster_file{};
  if (!file && name)
    settings.nodes.front().name = read_argument("--name", [packed = pack(*name)] { return field{value{packed}}.id(); });
  const node_settings self = choose_node(settings, name);
  {
    const node running{std::move(settings), self, all_kinds()};
    log_info(fmt::format("node {} listens on {}, with its data in {}", printable(self.name),
                         running.client_address().text(), printable(self.data.string())));
    wait_for_stop_signal();
    log_info("stopping");
  }
  log_info("stopped");
  return exit_status::done;
}

exit_status run_check(const std::string& file) {
  const cluster_file checked = load_cluster_file(file);
  std::map<section, int> counts;
  for (const auto& entry : checked.entries.value_or(catalog_entries{}))
    ++counts[entry.first.part];
  std::string summary = fmt::format("nodes {}", checked.nodes.size());
  for (const auto& [part, count] : counts)
    if (part > section::keep)
      summary += fmt::format(", {} {}", name_of(part), count);
  fmt::print("{} is valid: {}\n", printable(file), summary);
  return exit_status::done;
}

exit_status run_apply(const connection_options& connection, const apply_options& options) {
  const cluster_file file = load_cluster_file(options.file);
  collector entries;
  for (const auto& [name, entry] : file.entries.value_or(catalog_entries{}))
    entries.add().put_list(name_of(name.part), name.name, raw{*entry.packed});
  rpc_client client = connect_to(connection);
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
  const auto apply = [&](bool dry_run) {
    return client.call("cluster.apply",
                       pack_map("entries", raw{entries.as_list()}, "dry_run", dry_run, "delete", options.may_delete));
  };
  const std::string planned = apply(true);
  const value changes = value{planned}["changes"];
  fmt::print("{}", changes.size() == 0 ? "no definition to change\n" : render(changes, calendar{}));
  if (options.dry_run || changes.size() == 0)
    return exit_status::done;
  for (const value change : changes.items())
    if (change["deletes_data"].boolean() && !options.may_delete)
      refuse(error_code::denied, "changing {} deletes data; add --delete to allow that", change["entry"].text());
  apply(false);
  fmt::print("applied\n");
  return exit_status::done;
}

} // namespace troupe
