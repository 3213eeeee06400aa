#include "schemas/cluster_file.hpp"

#include "schemas/exposure.hpp"

#include <charconv>

namespace troupe {
namespace {

std::size_t read_memory(const field& given) {
  const std::string text = given.text();
  double count = 0;
  const char* const end = text.data() + text.size();
  const std::string_view unit = trim({std::from_chars(text.data(), end, count).ptr, end});
  constexpr std::array<std::pair<std::string_view, double>, 9> units{{{"", 1},
                                                                      {"KiB", kib},
                                                                      {"MiB", mib},
                                                                      {"GiB", gib},
                                                                      {"TiB", 1024.0 * gib},
                                                                      {"KB", 1e3},
                                                                      {"MB", 1e6},
                                                                      {"GB", 1e9},
                                                                      {"TB", 1e12}}};
  for (const auto& [name, bytes] : units)
    if (same_ignoring_case(name, unit) && count * bytes >= 64 * kib && count * bytes < 1e15)
      return static_cast<std::size_t>(count * bytes);
  given.fail("expected a size of 64KiB or more, such as 512MiB or 2GiB");
}

void read_settings(cluster_file& made, const field& given) {
  given.allow({"name", "secret", "old_secret", "tls", "insecure", "timezone", "copies", "memory", "sleep_after",
               "replace_after"});
  if (const field name = given["name"])
    made.name = name.id();
  if (const field secret = given["secret"])
    made.secret = secret.id();
  if (const field old_secret = given["old_secret"])
    made.old_secret = old_secret.text();
  if (const field replace_after = given["replace_after"])
    made.replace_after = replace_after.length(1s);
  if (const field copies = given["copies"])
    made.copies = static_cast<std::size_t>(copies.whole(1, 16));
  if (const field memory = given["memory"])
    made.memory = read_memory(memory);
  if (const field sleep_after = given["sleep_after"])
    made.sleep_after = sleep_after.length(100ms);
}

node_settings read_node(const field& given, const std::filesystem::path& folder) {
  given.allow({"name", "client", "peer", "http", "data", "zone", "weight"});
  node_settings made;
  made.name = given["name"].id();
  if (const field client = given["client"])
    made.client = endpoint::read(client);
  if (const field peer = given["peer"]) {
    made.peer = endpoint::read(peer);
    if (made.peer->port == 0 || made.peer->is_wildcard())
      peer.fail("must be an address and a port at which the other nodes can reach this one");
  }
  if (const field http = given["http"])
    made.http = endpoint::read(http);
  if (const field zone = given["zone"])
    made.zone = zone.id();
  if (const field weight = given["weight"])
    made.weight = static_cast<double>(weight.real(0.1L, 100));
  made.data = folder / (given["data"] ? given["data"].text() : made.data.string());
  return made;
}

/// Nodes on different machines may well have the same folder and the same loopback address.
void check_apart(const field& given, const node_settings& added, const node_settings& other) {
  const bool share_machine =
      added.peer->host == other.peer->host || (added.peer->is_loopback() && other.peer->is_loopback());
  const auto require = [&](bool differs, std::string_view key) {
    if (!differs)
      given[key].fail(fmt::format("is the same as that of node {}", in_quotes(other.name)));
  };
  require(added.name != other.name, "name");
  require(added.peer != other.peer, "peer");
  require(!share_machine || added.client != other.client || added.client.port == 0, "client");
  require(!share_machine || !added.http || added.http != other.http || added.http->port == 0, "http");
  require(!share_machine || added.data.lexically_normal() != other.data.lexically_normal(), "data");
}

std::vector<node_settings> read_nodes(const field& given, const std::filesystem::path& folder) {
  std::vector<node_settings> nodes;
  const std::vector<field> listed = given.items();
  if (listed.size() > limits::nodes)
    given.fail(fmt::format("lists more than {} nodes", limits::nodes));
  for (const field& node : listed) {
    const node_settings added = read_node(node, folder);
    if (!added.peer && listed.size() > 1)
      node["peer"].fail("is required in a cluster: the HOST:PORT at which the other nodes reach this one");
    for (const node_settings& other : nodes)
      check_apart(node, added, other);
    nodes.push_back(added);
  }
  if (nodes.empty())
    given.fail("is required: a list such as [{name: a, client: \"127.0.0.1:7400\", data: data/a}]");
  return nodes;
}

std::vector<std::string> attrs_named_in(const field& root) {
  std::vector<std::string> names;
  for (const auto& [name, feature] : root["features"].members()) {
    for (const field& attr : {feature["of"], feature["by"]})
      if (attr)
        names.push_back(attr.id());
    for (const auto& test : feature["where"].members())
      names.push_back(test.first);
  }
  for (const auto& [name, pipeline] : root["pipelines"].members())
    for (const field& step : pipeline["transform"].one_or_many())
      for (const field& attr : {step["split"], step["by"]})
        if (attr)
          names.push_back(attr.id());
  return names;
}

/// Returns the catalog's entry for it.
std::string read_table(cluster_file& made, const field& root, const field& given, const cluster_file::loaders& load) {
  given.allow({"file", "key", "columns", "delimiter", "decimal", "encoding"});
  const std::string key = given["key"].id();
  if (!given["file"])
    return pack_map("digest", 0, "key", key);
  const std::filesystem::path file = made.folder / given["file"].text();
  const csv_dialect dialect = csv_dialect::read(given);
  const std::vector<std::string> attrs = attrs_named_in(root);
  try {
    auto rows = std::make_shared<const std::string>(load.table(file, key, dialect, attrs));
    const std::uint64_t digest = hash_of(*rows);
    made.tables[digest] = std::move(rows);
    return pack_map("digest", digest, "key", key);
  } catch (const refusal& problem) {
    given.fail(problem.what());
  }
}

/// An entry of `terminals` is one terminal, or a file of them.
void for_each_terminal(const field& entry, const std::filesystem::path& folder, const cluster_file::loaders& load,
                       const std::function<void(const field&)>& add) {
  if (!entry["file"])
    return add(entry);
  std::vector<std::string_view> keys{terminal_definition::keys.begin() + 1, terminal_definition::keys.end()};
  keys.insert(keys.end(), {"file", "delimiter", "columns", "encoding"});
  entry.allow(keys);
  quota_limit::read_all(entry["limits"]);
  const std::filesystem::path file = folder / entry["file"].text();
  const csv_dialect dialect = csv_dialect::read(entry);
  std::string place;
  try {
    for (const sheet_row& row : load.sheet(file, "terminal_no", dialect)) {
      place = fmt::format("{}: line {}: ", printable(file.string()), row.line);
      const std::string packed = terminal_in(row, entry);
      add(field{value{packed}});
    }
  } catch (const refusal& problem) {
    entry.fail(place + problem.what());
  }
}

void check_node_name(const std::vector<node_settings>& nodes, const std::string& name, const field& given) {
  std::vector<std::string_view> names;
  names.reserve(nodes.size());
  for (const node_settings& each : nodes)
    names.emplace_back(each.name);
  if (std::find(names.begin(), names.end(), name) == names.end())
    given.fail(unknown("node", name, names));
}

void check_node_names(const std::vector<node_settings>& nodes, const terminal_definition& terminal,
                      const field& given) {
  for (const std::string& name : terminal.nodes)
    check_node_name(nodes, name, given["nodes"]);
  for (const auto& source : terminal.sources)
    if (!source.first.empty())
      check_node_name(nodes, source.first, given["source"]);
}

} // namespace

std::vector<std::string> cluster_file::weaknesses() const {
  std::vector<std::string> found;
  if (nodes.size() == 2)
    found.emplace_back("two nodes cannot fail over: a majority of two is both, so if either is lost the other stops "
                       "serving. Add a third");
  if (nodes.size() > 1 && copies == 1)
    found.emplace_back(
        "with `copies: 1`, the shards of a node that is down are unavailable, and are lost with its disk");
  const auto is_secret = [](const auto& each) {
    return each.first.part == section::terminals || each.first.part == section::services;
  };
  if (secret.empty() && entries && std::ranges::any_of(*entries, is_secret))
    found.emplace_back(
        "without cluster.secret, whoever has a data folder or a backup can decrypt its passwords and tokens");
  std::map<std::string, std::size_t> sizes;
  for (const node_settings& each : nodes)
    ++sizes[each.zone];
  for (const auto& [zone, size] : sizes)
    if (!zone.empty() && nodes.size() > 2 && 2 * size >= nodes.size())
      found.push_back(fmt::format("zone {} holds {} of the {} nodes, so the others are no majority if it is lost",
                                  in_quotes(zone), size, nodes.size()));
  return found;
}

cluster_file cluster_file::read(const document& file, const std::filesystem::path& folder, const loaders& load) {
  const field root{file};
  root.allow({"cluster", "nodes", "hosts", "terminals", "pools", "services", "events", "features", "tables",
              "pipelines", "streams", "rules", "queries", "exports", "alerts", "audit"});
  root["events"].allow({"keep", "core"});

  cluster_file made{folder};
  read_settings(made, root["cluster"]);
  made.nodes = read_nodes(root["nodes"], folder);
  secure_nodes(made, root);

  auto& entries = made.entries.emplace();
  definitions checked;
  const auto add = [&](const entry_name& name, const field& given) {
    const catalog_entry entry{std::make_shared<const std::string>(
        name.part == section::tables ? read_table(made, root, given, load) : std::string{given.content().packed()})};
    if (!entries.emplace(name, entry).second)
      given.fail(fmt::format("{} is defined twice", in_quotes(name.name)));
    checked.define(name, given, entry);
  };
  const auto add_each = [&](section part) {
    for (const auto& [name, given] : root[name_of(part)].members())
      add({part, name}, given);
  };
  if (const field zone = root["cluster"]["timezone"])
    add({section::timezone, {}}, zone);
  if (const field keep = root["events"]["keep"])
    add({section::keep, {}}, keep);
  for (const auto& [part, given] : {std::pair{section::core, root["events"]["core"]},
                                    {section::alerts, root["alerts"]},
                                    {section::audit, root["audit"]}})
    if (given)
      add({part, {}}, given);
  add_each(section::hosts);
  for (const auto& [name, host] : checked.hosts)
    if (const auto& tls = host->link.tls; tls && !tls->ca.empty() && !std::filesystem::exists(folder / tls->ca))
      root["hosts"][name]["tls"]["ca"].fail("there is no such file");
  for (const field& entry : root["terminals"].items())
    for_each_terminal(entry, folder, load, [&](const field& given) {
      const terminal_definition terminal = terminal_definition::read(given);
      check_node_names(made.nodes, terminal, given);
      add({section::terminals, terminal.terminal_no}, given);
    });
  // The settings for all agents are the base of those for one.
  if (const field base = root["pools"]["*"])
    add({section::pools, "*"}, base);
  for (const auto& [agent_id, given] : root["pools"].members())
    if (agent_id != "*")
      add({section::pools, agent_id}, given);
  for (const field& given : root["services"].items())
    add({section::services, service_definition::read(given).name}, given);
  add_each(section::features);
  for (const auto& [name, given] : root["features"].members())
    checked.features.link(name, given, checked.zone);
  for (const section part :
       {section::tables, section::pipelines, section::streams, section::rules, section::queries, section::exports})
    add_each(part);
  for (const auto& [name, given] : root["pipelines"].members())
    for (const field& reader : given["read"].one_or_many())
      if (reader["node"])
        check_node_name(made.nodes, reader["node"].id(), reader["node"]);
  return made;
}

} // namespace troupe
