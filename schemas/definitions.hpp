#pragma once

#include "schemas/alerts.hpp"
#include "schemas/export.hpp"
#include "schemas/host.hpp"
#include "schemas/hosted_query.hpp"
#include "schemas/pipeline.hpp"
#include "schemas/retention.hpp"
#include "schemas/rule.hpp"
#include "schemas/service.hpp"
#include "schemas/terminal.hpp"
#include "schemas/text.hpp"

#include <map>
#include <set>

namespace troupe {

/// In the order in which they are read: each may refer to those before it. Stored by number.
enum class section : std::uint8_t {
  timezone,
  keep,
  hosts,
  terminals,
  features,
  tables,
  pipelines,
  pools,
  services,
  streams,
  rules,
  queries,
  exports,
  core,
  alerts,
  audit,
  paused,  ///< There from a restore until `cluster.resume`.
  history, ///< Earlier versions of one entry.
};

constexpr std::array<std::string_view, 18> section_names{
    "cluster.timezone", "events.keep", "hosts",    "terminals", "features", "tables",
    "pipelines",        "pools",       "services", "streams",   "rules",    "queries",
    "exports",          "events.core", "alerts",   "audit",     "paused",   "history"};

constexpr std::string_view name_of(section part) { return section_names.at(static_cast<std::size_t>(part)); }

/// The others are each one entry with no name.
constexpr bool has_names(section part) {
  return part > section::keep && (part < section::core || part == section::history);
}

/// Names one entry of the catalog.
struct entry_name {
  auto operator<=>(const entry_name&) const = default;
  std::string text() const;

  section part;
  std::string name;
};

struct catalog_entry {
  std::shared_ptr<const std::string> packed;
  std::uint64_t created = 0;
  std::uint64_t revision = 0;
  bool from_file = true; ///< False for what a command added, which files leave alone.
};

using catalog_entries = std::map<entry_name, catalog_entry>;

template <class Definition>
using by_name = std::map<std::string, std::shared_ptr<const Definition>, std::less<>>;

constexpr duration own_streams_keep = 24h * 90;

/// What one agent owns.
struct agent_holdings {
  std::set<std::string> terminals;
  std::map<std::string, std::size_t> hosts; ///< With how many of its terminals each has.
};

/// The catalog, read and checked. It is never changed once shared: a change makes a copy.
struct definitions {
  /// Adds or replaces one entry, whose content is `given`. Throws a refusal.
  void define(const entry_name& name, const field& given, const catalog_entry& entry);
  void remove_terminal(const std::string& terminal_no);

  pool_settings pool_of(std::string_view agent_id) const;
  /// An empty name is the anonymous caller's. Throws `denied` for a service that has been removed.
  const service_definition& service(std::string_view name) const;

  std::uint64_t version = 0; ///< Rises with every change, from 1.
  calendar zone;
  bool zone_is_explicit = false;
  retention keep;
  by_name<host_definition> hosts;
  by_name<terminal_definition> terminals;
  std::map<std::string, agent_holdings, std::less<>> agents;
  feature_set features;
  by_name<table_definition> tables;
  by_name<pipeline_definition> pipelines;
  std::map<std::string, pool_settings, std::less<>> pools; ///< By agent, or `*` for the rest.
  by_name<service_definition> services;
  /// Those that have settings, and those that a pipeline or a rule names.
  std::map<std::string, stream_definition, std::less<>> streams{
      {dead_letters_of({}), {.holds_dead_letters = true}},
      {std::string{alert_stream}, {.keep = own_streams_keep}},
      {std::string{audit_stream}, {.keep = own_streams_keep}}};
  by_name<rule_definition> rules;
  by_name<hosted_query> queries;
  by_name<export_definition> exports;
  std::vector<std::string> core_actions; ///< In order.
  alert_settings alerts;
  /// Nothing outside may be touched: no terminal logs in, and no reader, sender or export runs.
  bool is_paused = false;
};

} // namespace troupe
