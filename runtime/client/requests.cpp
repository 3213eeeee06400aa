#include "runtime/client/requests.hpp"

#include "schemas/commands.hpp"
#include "schemas/lease.hpp"
#include "schemas/text.hpp"

#include <algorithm>

namespace troupe {
namespace {

constexpr auto key_fields = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"profile.get", "user"},
    {"profile.events", "user"},
    {"profile.intent", "user"},
    {"terminal.acquire", "agent_id"},
    {"terminal.run", "agent_id"},
    {"terminal.follow", "terminal_no"},
    {"stream.read", "stream"},
    {"stream.tail", "stream"},
    {"table.get", "table"},
    {"table.put", "table"},
    {"actor.inspect", "key"},
});

bool is_among(std::string_view method, std::initializer_list<std::string_view> methods) {
  return std::ranges::find(methods, method) != methods.end();
}

/// Whether each item has one of those fields, by which a node knows it when it comes again.
bool all_have(value items, std::initializer_list<std::string_view> names) {
  for (const value item : items.items())
    if (std::ranges::all_of(names, [&](std::string_view name) { return item[name].is_nil(); }))
      return false;
  return true;
}

bool counts_once(std::string_view method, value fields) {
  if (method == "event.put")
    return all_have(fields["events"], {"id"});
  if (method == "pipeline.reject")
    return all_have(fields["letters"], {"occurrence", "key"});
  if (method == "terminal.run")
    return !fields["idempotency_key"].is_nil();
  return is_among(method, {"batch.put", "pipeline.backfill", "table.load"});
}

} // namespace

std::optional<shard_id> shard_of_id(value key) {
  if (key.is_string())
    return shard_of(key.text());
  const auto digits = whole_text(key);
  return digits ? std::optional{shard_of(*digits)} : std::nullopt;
}

std::optional<shard_id> shard_for(std::string_view method, value fields) {
  for (const auto& [name, key] : key_fields)
    if (name == method)
      return shard_of_id(fields[key]);
  if (is_among(method, {"terminal.send", "terminal.renew", "terminal.release"}))
    return shard_of(terminal_of_lease(fields["lease"].text()));
  if (method == "cluster.backup" && fields["shard"].is_integer())
    return shard_of(fields["shard"].natural());
  if (method == "profile.query" && fields["users"].size() == 1)
    return shard_of_id(fields["users"].item(0));
  return std::nullopt;
}

bool changes_nothing(std::string_view method) {
  // Reading a stream as a group moves the group, though it needs no more than the permission to read.
  if (method.starts_with("stream."))
    return is_among(method, {"stream.tail", "stream.list"});
  const auto found = std::ranges::find(all_commands(), method, &command_spec::name);
  return (found != all_commands().end() && found->needs <= permission::read) ||
         is_among(method, {"actor.list", "cluster.backup", "actor.inspect", "audit.search", "pipeline.test",
                           "definition.list", "definition.history", "definition.preview"});
}

bool may_send_again(std::string_view method, value fields, error_code failure) {
  // Even one that was refused could come after the next command of its conversation.
  if (method == "terminal.send")
    return false;
  // These are busy once they have waited for as long as the caller asked.
  if (failure == error_code::busy)
    return !is_among(method, {"terminal.acquire", "terminal.run"});
  if (failure == error_code::outcome_unknown)
    return changes_nothing(method) || counts_once(method, fields);
  return failure == error_code::unavailable;
}

} // namespace troupe
