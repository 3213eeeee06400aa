#include "schemas/definitions.hpp"

#include <algorithm>

namespace troupe {
namespace {

void define_terminal(definitions& all, const field& given, const catalog_entry& entry) {
  auto made = std::make_shared<terminal_definition>(terminal_definition::read(given));
  made->created = entry.created;
  made->revision = entry.revision;
  const auto host = all.hosts.find(made->host);
  if (host == all.hosts.end())
    given["host"].fail(unknown_in(all.hosts, "host", made->host));
  for (const host_step& step : host->second->login)
    if (made->password.empty() && step.send.find("{password}") != std::string::npos)
      given["password"].fail("is required, because the host's login sends it");
  for (const quota_limit& limit : made->limits)
    if (limit.per != quota_limit::period::sliding && !all.zone_is_explicit)
      given["limits"].fail("a limit by day or month needs cluster.timezone: the zone in which the host counts");
  all.remove_terminal(made->terminal_no);
  all.terminals_by_agent[made->agent_id].insert(made->terminal_no);
  all.terminals[made->terminal_no] = made;
}

std::shared_ptr<const feature> read_feature(const definitions& all, const field& given) {
  given.allow({"fn", "of", "action", "where", "window", "days"});
  auto made = std::make_shared<const feature>(feature::read(given, all.zone));
  const auto* window = std::get_if<sliding_window>(&made->span);
  if (window != nullptr && all.keep && window->length > *all.keep)
    given["window"].fail(
        fmt::format("is longer than events.keep ({}); use days, which outlive the events", format_duration(*all.keep)));
  return made;
}

std::shared_ptr<const pipeline_definition> read_pipeline(const definitions& all, const field& given) {
  auto made = std::make_shared<const pipeline_definition>(pipeline_definition::read(given, all.zone));
  for (const field& step : given["transform"].one_or_many())
    if (const field table = step["lookup"]; table && !all.tables.contains(table.id()))
      table.fail(unknown_in(all.tables, "table", table.id()));
  return made;
}

} // namespace

std::string entry_name::text() const {
  return name.empty() ? std::string{name_of(part)} : fmt::format("{}.{}", name_of(part), printable(name));
}

void definitions::define(const entry_name& name, const field& given, const catalog_entry& entry) {
  switch (name.part) {
  case section::timezone:
    zone = read_zone(given);
    zone_is_explicit = true;
    break;
  case section::keep: keep = given.length(1s); break;
  case section::hosts: {
    auto made = std::make_shared<host_definition>(host_definition::read(given));
    made->revision = entry.revision;
    hosts[name.name] = std::move(made);
    break;
  }
  case section::terminals: define_terminal(*this, given, entry); break;
  case section::features: features[name.name] = read_feature(*this, given); break;
  case section::tables: tables[name.name] = std::make_shared<const lookup_table>(entry.packed); break;
  case section::pipelines: pipelines[name.name] = read_pipeline(*this, given); break;
  }
}

void definitions::remove_terminal(const std::string& terminal_no) {
  const auto found = terminals.find(terminal_no);
  if (found == terminals.end())
    return;
  const auto siblings = terminals_by_agent.find(found->second->agent_id);
  siblings->second.erase(terminal_no);
  if (siblings->second.empty())
    terminals_by_agent.erase(siblings);
  terminals.erase(found);
}

} // namespace troupe
