#include "schemas/service.hpp"

#include "schemas/alerts.hpp"
#include "schemas/text.hpp"

#include <fnmatch.h>

namespace troupe {
namespace {

constexpr std::size_t shortest_token = 16;

/// Returns whether the pattern names anything.
bool grant(service_definition& to, const std::string& wanted) {
  bool names_any = false;
  const auto consider = [&](std::string_view name, bool must_be_named) {
    const bool fits = fnmatch(wanted.c_str(), std::string{name}.c_str(), 0) == 0;
    names_any = names_any || fits;
    if (wanted == "*" || wanted == name || (fits && !must_be_named))
      to.granted.insert(name);
  };
  for (const command_spec& command : all_commands())
    consider(command.name, command.needs == permission::deletes);
  consider(usage_permission, true);
  return names_any;
}

std::vector<pattern> read_patterns(const field& given) {
  std::vector<pattern> patterns;
  for (const field& each : given.one_or_many())
    patterns.emplace_back(each);
  return patterns;
}

void read_terminal_use(service_definition& made, const field& given) {
  given.allow({"allow", "deny", "unguarded", "priority", "limits"});
  if (given["allow"])
    made.allowed_commands = read_patterns(given["allow"]);
  made.denied_commands = read_patterns(given["deny"]);
  made.is_unguarded = given["unguarded"].is_set();
  if (given["priority"])
    made.usual_priority = made.top_priority = read_priority(given["priority"]);
  made.limits = quota_limit::read_all(given["limits"]);
}

std::vector<std::string> read_tokens(const field& given) {
  std::vector<std::string> tokens;
  for (const field& each : given.content().size() == 0 ? std::vector{given} : given.items())
    if (tokens.emplace_back(each.id()).size() < shortest_token)
      each.fail(fmt::format("must have at least {} characters; `openssl rand -hex 16` makes one", shortest_token));
  return tokens;
}

rate_limit read_rate(const field& given) {
  return given ? rate_limit{given.whole(1, 1'000'000'000), std::make_shared<rate_gate>()} : rate_limit{};
}

void read_scope(service_definition& made, const field& given) {
  made.actions = given["actions"].ids();
  if (given["actions"] && made.actions.empty())
    given["actions"].fail("is empty; leave it out to allow every action");
  if (given["agents"])
    made.agents = given["agents"].ids();
  // A stream has events of any action.
  if (given["streams"] || !made.actions.empty())
    made.streams = given["streams"].ids();
}

bool is_in(const name_scope& scope, const std::string& name) {
  return !scope || std::ranges::any_of(*scope, [&](const std::string& each) {
    return each == name || (name.find('\0') == std::string::npos && fnmatch(each.c_str(), name.c_str(), 0) == 0);
  });
}

} // namespace

void rate_limit::charge(std::size_t count, instant now, std::string_view what) const {
  if (const duration wait = gate ? gate->pass(count, per_second, now) : 0ms; wait > 0ms)
    throw refusal{{error_code::busy, fmt::format("this caller is limited to {} {} a second", per_second, what),
                   pack_map("retry_after", wait)}};
}

void check_not_reserved(std::string_view user) {
  if (user.starts_with(reserved_prefix))
    refuse("{}", reserved_problem);
}

priority read_priority(const field& given) {
  constexpr std::array<std::string_view, 3> names{"low", "normal", "high"};
  return static_cast<priority>(given.choice("priority", names));
}

std::vector<std::string> read_mask(const field& given) {
  std::vector<std::string> mask;
  for (const field& each : given.one_or_many()) {
    const event_field masked = event_field::named(each.id());
    if (masked.which != event_field::part::attr)
      each.fail("only an attr can be masked");
    mask.push_back(masked.attr_name);
  }
  std::sort(mask.begin(), mask.end());
  return mask;
}

service_definition service_definition::read(const field& given) {
  given.allow({"name", "token", "allow", "mask", "agents", "actions", "streams", "rate", "terminals"});
  service_definition made;
  made.name = given["name"].id();
  made.tokens = read_tokens(given["token"]);
  if (made.name == anonymous()->name || made.name == upkeep_service)
    given["name"].fail("is one that troupe uses itself");
  if (made.name.size() > 64 || made.name.find(':') != std::string::npos)
    given["name"].fail("may have at most 64 bytes, and no colon");
  if (!given["allow"])
    given["allow"].fail(R"(is required: commands or patterns, such as [event.put, "profile.*"])");
  for (const field& each : given["allow"].one_or_many())
    if (!grant(made, each.id()))
      each.fail(unknown("command", each.id(), command_names()));
  made.mask = read_mask(given["mask"]);
  read_scope(made, given);
  given["rate"].allow({"requests", "events"});
  made.request_rate = read_rate(given["rate"]["requests"]);
  made.event_rate = read_rate(given["rate"]["events"]);
  read_terminal_use(made, given["terminals"]);
  return made;
}

const std::shared_ptr<const service_definition>& service_definition::anonymous() {
  static const auto made = [] {
    service_definition anyone;
    anyone.name = "anonymous";
    anyone.top_priority = priority::high;
    grant(anyone, "*");
    return std::make_shared<const service_definition>(std::move(anyone));
  }();
  return made;
}

bool service_definition::may_use_agent(const std::string& agent_id) const { return is_in(agents, agent_id); }

bool service_definition::may_use_stream(const std::string& stream) const {
  if (stream == audit_stream || stream == alert_stream)
    return granted.contains(stream == audit_stream ? "audit.search" : "alert.list") && !has_scope() &&
           (mask.empty() || stream == alert_stream);
  return is_in(streams, stream);
}

void service_definition::deny(std::string_view lacks) const {
  refuse(error_code::denied, "service {} {}", in_quotes(name), lacks);
}

void service_definition::check_has_no_scope(std::string_view command) const {
  if (has_scope())
    deny(fmt::format("has `agents`, `actions` or `streams`, which {} cannot be held to", command));
}

void service_definition::check_may_read(std::string_view user) const {
  if (user.starts_with(reserved_prefix) && agents)
    deny("has `agents`, and a caller's profile holds the traffic of any");
  if (user.starts_with(reserved_prefix) && !granted.contains(usage_permission))
    refuse(error_code::denied, "service {} needs {} in its `allow` to read {}", in_quotes(name), usage_permission,
           in_quotes(user));
}

bool service_definition::hides(const event_field& subject) const {
  return subject.which == event_field::part::attr && std::binary_search(mask.begin(), mask.end(), subject.attr_name);
}

bool service_definition::hides(const feature_set& declared, const std::string& feature_name) const {
  return hides_any() && std::ranges::any_of(declared.with_inputs({feature_name}), [&](const std::string& each) {
           const auto* aggregate = declared.named(each).aggregate();
           return aggregate != nullptr && hides(**aggregate);
         });
}

bool service_definition::hides(const filter& subject) const {
  if (!actions.empty() && (subject.actions.empty() || !std::ranges::includes(actions, subject.actions)))
    return true;
  return std::ranges::any_of(subject.conditions, [&](const condition& test) { return hides(test.subject); });
}

} // namespace troupe
