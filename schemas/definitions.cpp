#include "schemas/definitions.hpp"

#include <algorithm>

namespace troupe {
namespace {

void check_zone(const definitions& all, const std::vector<quota_limit>& limits, const field& given) {
  for (const quota_limit& limit : limits)
    if (limit.per != quota_limit::period::sliding && !all.zone_is_explicit)
      given.fail("a limit by day or month needs cluster.timezone: the zone in which the host counts");
}

void check_credentials(const terminal_definition& terminal, const host_definition& host, const field& given) {
  const auto is_sent = [&](std::string_view placeholder) {
    return std::any_of(host.login.begin(), host.login.end(),
                       [&](const host_step& step) { return step.send->find(placeholder) != std::string::npos; });
  };
  if (terminal.password.empty() && (host.handshake || is_sent("{password}")))
    given["password"].fail("is required, because the host's login sends it");
  for (const auto& [key, text, most] :
       {std::tuple{"account", &terminal.account, 16U}, {"password", &terminal.password, 32U}})
    if (host.handshake && text->size() > most)
      given[key].fail(fmt::format("may have at most {} bytes on an {} host", most, host.driver));
  if (!terminal.sign_in.empty() && !is_sent("{sign_in}"))
    given["sign_in"].fail("would not be used: no step of the host's login sends {sign_in}");
}

void define_service(definitions& all, const field& given, const catalog_entry& entry) {
  auto made = std::make_shared<service_definition>(service_definition::read(given));
  made->created = entry.created;
  check_zone(all, made->limits, given["terminals"]["limits"]);
  for (const auto& [name, other] : all.services)
    if (name != made->name && std::ranges::find_first_of(other->tokens, made->tokens) != other->tokens.end())
      given["token"].fail(fmt::format("is the same as that of service {}", in_quotes(name)));
  all.services[made->name] = made;
}

void define_terminal(definitions& all, const field& given, const catalog_entry& entry) {
  auto made = std::make_shared<terminal_definition>(terminal_definition::read(given));
  made->created = entry.created;
  made->revision = entry.revision;
  const auto host = all.hosts.find(made->host);
  if (host == all.hosts.end())
    given["host"].fail(unknown_in(all.hosts, "host", made->host));
  check_credentials(*made, *host->second, given);
  check_zone(all, made->limits, given["limits"]);
  for (const quota_limit& limit : made->limits)
    if (limit.commands < host->second->highest_cost())
      given["limits"].fail(fmt::format("a limit of {} could never pay for a command that costs {}", limit.commands,
                                       host->second->highest_cost()));

  all.remove_terminal(made->terminal_no);
  all.agents[made->agent_id].terminals.insert(made->terminal_no);
  ++all.agents[made->agent_id].hosts[made->host];
  all.terminals[made->terminal_no] = made;
}

void check_not_own(const std::string& stream, const field& given) {
  if (stream == alert_stream || stream == audit_stream)
    given.fail(fmt::format("{} is troupe's own stream; its settings are under `alerts` or `audit`", in_quotes(stream)));
}

/// Dead letters have a shape of their own, and are replayed.
stream_definition& stream_to_fill(definitions& all, const std::string& name, const field& given) {
  check_not_own(name, given);
  if (name == dead_letters_of({}) || name.ends_with(".dead"))
    given.fail("names that end in .dead are for dead letters");
  if (name.size() > limits::id_bytes)
    given.fail(fmt::format("the name of its stream {} has more than {} bytes", in_quotes(name), limits::id_bytes));
  return all.streams[name];
}

void define_feature(definitions& all, const std::string& name, const field& given) {
  const declared_feature& made = all.features.define(name, given, all.zone);
  if (const auto* list = std::get_if<stage_list>(&made.form); list != nullptr && !list->stream.empty())
    stream_to_fill(all, list->stream, given["emit"]).holds_rewards = true;
  if (made.aggregate() == nullptr)
    return;
  const feature& subject = **made.aggregate();
  const auto* window = std::get_if<sliding_window>(&subject.span);
  const retention::length kept = all.keep.shortest(subject.events.actions);
  if (window != nullptr && kept && window->length + subject.ago > *kept)
    given["window"].fail(
        fmt::format("is longer than events.keep ({}); use days, which outlive the events", format_duration(*kept)));
  if (!subject.slides() && !subject.is_daily() && kept && subject.ago > *kept)
    given["ago"].fail(
        fmt::format("is longer than events.keep ({}); add days, which outlive the events", format_duration(*kept)));
}

void add_fields(stream_definition& to, const projection& fields, const field& given) {
  if (!fields.empty() && !to.fields.empty() && fields != to.fields)
    given.fail("its stream has other `fields` elsewhere in the file");
  if (!fields.empty())
    to.fields = fields;
}

void add_sink(stream_definition& to, const sink_definition& sink, const field& given) {
  if (std::any_of(to.sinks.begin(), to.sinks.end(),
                  [&](const sink_definition& other) { return other.name == sink.name; }))
    given.fail(fmt::format("has two senders named {}; give each a `name` of its own", in_quotes(sink.name)));
  to.sinks.push_back(sink);
}

void define_pipeline(definitions& all, const std::string& name, const field& given) {
  const auto made = std::make_shared<const pipeline_definition>(pipeline_definition::read(name, given, all.zone));
  for (const field& step : given["transform"].one_or_many())
    if (const field table = step["lookup"]; table && !all.tables.contains(table.id()))
      table.fail(unknown_in(all.tables, "table", table.id()));
  all.streams[dead_letters_of(name)].holds_dead_letters = true;
  for (const sender_definition& sender : made->senders)
    for (const std::string& each : sender.streams()) {
      stream_definition& stream = stream_to_fill(all, each, given["send"]);
      add_fields(stream, sender.fields, given["send"]);
      if (sender.sink)
        add_sink(stream, *sender.sink, given["send"]);
    }
  all.pipelines[name] = made;
}

void define_stream(definitions& all, const std::string& name, const field& given) {
  check_not_own(name, given);
  given.allow({"keep", "max_age", "fields", "send"});
  const stream_definition settings = stream_definition::read(given, all.zone);
  stream_definition& stream = all.streams[name];
  stream.keep = settings.keep;
  stream.max_age = settings.max_age;
  add_fields(stream, settings.fields, given["fields"]);
  for (const sink_definition& sink : settings.sinks)
    add_sink(stream, sink, given["send"]);
}

void define_rule(definitions& all, const std::string& name, const field& given) {
  const auto made = std::make_shared<const rule_definition>(rule_definition::read(name, given, all.features, all.zone));
  const auto check_kept = [&](const related_event& other, duration needed) {
    if (const retention::length kept = all.keep.shortest(other.takes.actions); kept && needed >= *kept)
      given.fail(fmt::format("its `within` must be shorter than events.keep ({})", format_duration(*kept)));
  };
  duration sequence{};
  std::for_each(made->after.rbegin(), made->after.rend(),
                [&](const related_event& step) { check_kept(step, sequence += step.within); });
  if (made->unless)
    check_kept(*made->unless, made->unless->within);
  stream_to_fill(all, made->stream, given["emit"]).holds_rewards = true;
  all.rules[name] = made;
}

void define_export(definitions& all, const std::string& name, const field& given) {
  const auto made = std::make_shared<const export_definition>(export_definition::read(given, all.zone));
  for (const auto& [other_name, other] : all.exports)
    if (other->key == made->key)
      given["folder"].fail(fmt::format("is that of export {} too", in_quotes(other_name)));
  all.exports[name] = made;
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
  case section::keep: keep = retention::read(given); break;
  case section::hosts: {
    auto made = std::make_shared<host_definition>(host_definition::read(given));
    made->revision = entry.revision;
    hosts[name.name] = std::move(made);
    break;
  }
  case section::terminals: define_terminal(*this, given, entry); break;
  case section::features: define_feature(*this, name.name, given); break;
  case section::tables:
    tables[name.name] = std::make_shared<const table_definition>(table_definition::read(entry.packed));
    break;
  case section::pipelines: define_pipeline(*this, name.name, given); break;
  case section::streams: define_stream(*this, name.name, given); break;
  case section::rules: define_rule(*this, name.name, given); break;
  case section::queries:
    queries[name.name] = std::make_shared<const hosted_query>(hosted_query::read(given, features, zone));
    break;
  case section::exports: define_export(*this, name.name, given); break;
  case section::pools: pools[name.name] = pool_settings::read(given, pool_of("*")); break;
  case section::services: define_service(*this, given, entry); break;
  case section::core: core_actions = given.ids(); break;
  case section::alerts:
    alerts = alert_settings::read(given);
    streams[std::string{alert_stream}] = stream_definition::read(given, zone, own_streams_keep);
    break;
  case section::audit:
    given.allow({"keep", "max_age", "send"});
    streams[std::string{audit_stream}] = stream_definition::read(given, zone, own_streams_keep);
    break;
  case section::paused: is_paused = true; break;
  case section::history: break;
  }
}

void definitions::remove_terminal(const std::string& terminal_no) {
  const auto found = terminals.find(terminal_no);
  if (found == terminals.end())
    return;
  const auto owner = agents.find(found->second->agent_id);
  owner->second.terminals.erase(terminal_no);
  if (--owner->second.hosts[found->second->host] == 0)
    owner->second.hosts.erase(found->second->host);
  if (owner->second.terminals.empty())
    agents.erase(owner);
  terminals.erase(found);
}

pool_settings definitions::pool_of(std::string_view agent_id) const {
  for (const std::string_view name : {agent_id, std::string_view{"*"}})
    if (const auto found = pools.find(name); found != pools.end())
      return found->second;
  return {};
}

const service_definition& definitions::service(std::string_view name) const {
  if (const auto found = services.find(name); found != services.end())
    return *found->second;
  if (!name.empty() && name != service_definition::anonymous()->name)
    refuse(error_code::denied, "there is no service {} any more", in_quotes(name));
  return *service_definition::anonymous();
}

} // namespace troupe
