#include "schemas/service.hpp"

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

} // namespace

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
  given.allow({"name", "token", "allow", "mask", "terminals"});
  service_definition made;
  made.name = given["name"].id();
  made.token = given["token"].id();
  if (made.name == anonymous()->name || made.name == upkeep_service)
    given["name"].fail("is one that troupe uses itself");
  if (made.name.size() > 64 || made.name.find(':') != std::string::npos)
    given["name"].fail("may have at most 64 bytes, and no colon");
  if (made.token.size() < shortest_token)
    given["token"].fail(
        fmt::format("must have at least {} characters; `openssl rand -hex 16` makes one", shortest_token));
  if (!given["allow"])
    given["allow"].fail(R"(is required: commands or patterns, such as [event.put, "profile.*"])");
  for (const field& each : given["allow"].one_or_many())
    if (!grant(made, each.id()))
      each.fail(unknown("command", each.id(), command_names()));
  made.mask = read_mask(given["mask"]);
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

void service_definition::check_may_read(std::string_view user) const {
  if (user.starts_with(reserved_prefix) && !granted.contains(usage_permission))
    refuse(error_code::denied, "service {} needs {} in its `allow` to read {}", in_quotes(name), usage_permission,
           in_quotes(user));
}

bool service_definition::hides(const event_field& subject) const {
  return subject.which == event_field::part::attr && std::binary_search(mask.begin(), mask.end(), subject.attr_name);
}

bool service_definition::hides(const feature_set& declared, const std::string& feature_name) const {
  return !mask.empty() && std::ranges::any_of(declared.with_inputs({feature_name}), [&](const std::string& each) {
    const auto* aggregate = declared.named(each).aggregate();
    return aggregate != nullptr && hides(**aggregate);
  });
}

bool service_definition::hides(const filter& subject) const {
  return std::any_of(subject.conditions.begin(), subject.conditions.end(),
                     [&](const condition& test) { return hides(test.subject); });
}

} // namespace troupe
