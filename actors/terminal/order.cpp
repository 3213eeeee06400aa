#include "actors/terminal/order.hpp"

#include "actors/terminal/audit.hpp"
#include "actors/terminal/drivers/driver.hpp"
#include "schemas/limits.hpp"

namespace troupe {
namespace {

std::int64_t read_pages(const field& given, std::int64_t fallback) {
  return given ? given.whole(1, limits::pages_per_command) : fallback;
}

order::step read_run_step(const field& given, std::int64_t pages) {
  if (!given.content().is_map())
    return {given.text(), std::nullopt, pages};
  given.allow({"send", "expect", "pages"});
  return {given["send"].text(), given["expect"] ? std::optional{pattern{given["expect"]}} : std::nullopt,
          read_pages(given["pages"], pages)};
}

std::string name_step(const order& asked, const order::step& which) {
  return asked.is_run ? fmt::format("commands[{}]", &which - asked.steps.data()) : "command";
}

} // namespace

order order::read(const field& request) {
  const std::int64_t pages = read_pages(request["pages"], 1);
  const field commands = request["commands"];
  order made{.steps = {}, .is_run = static_cast<bool>(commands)};
  if (const field timeout = request["timeout"])
    made.timeout = timeout.length(1ms, longest_timeout);
  if (!made.is_run) {
    made.steps.push_back({request["command"].text(), std::nullopt, pages});
    return made;
  }
  if (commands.list(limits::commands_per_run).size() == 0)
    commands.fail("is empty");
  made.steps.reserve(commands.content().size());
  for (const field& each : commands.items())
    made.steps.push_back(read_run_step(each, pages));
  made.stops_on_error = !request["stop_on_error"] || request["stop_on_error"].boolean();
  return made;
}

std::int64_t order::most_commands() const {
  std::int64_t commands = 0;
  for (const step& each : steps)
    commands += each.pages;
  return commands;
}

std::int64_t order::most_cost(const host_definition& host) const {
  std::int64_t cost = 0;
  for (const step& each : steps)
    cost += host.cost_of(each.command) + (each.pages > 1 ? (each.pages - 1) * host.cost_of(host.next_page) : 0);
  return cost;
}

void order::check_form(const host_definition& host) const {
  for (const step& each : steps)
    if (const auto flaw = driver_of(host).flaw_in(host, each.command))
      refuse("{}: {}", name_step(*this, each), *flaw);
  if (is_paged() && host.next_page.empty())
    refuse("pages: the host's definition has no `paging`");
}

std::optional<std::pair<const order::step*, std::string>> order::forbidden(const host_definition& host,
                                                                           const service_definition& caller) const {
  for (const step& each : steps) {
    const auto matches = [&](const std::vector<pattern>& patterns) {
      return std::any_of(patterns.begin(), patterns.end(),
                         [&](const pattern& one) { return one.found_in_command(each.command); });
    };
    if (!caller.is_unguarded && host.guards(each.command))
      return std::pair{&each, "signs in or out, or changes a password, which takes a service that is `unguarded`"};
    if (matches(caller.denied_commands) || (caller.allowed_commands && !matches(*caller.allowed_commands)))
      return std::pair{&each, fmt::format("is not one that service {} may send", in_quotes(caller.name))};
  }
  return std::nullopt;
}

void check_order(front& node, const order& asked, const host_definition& host, const service_definition& caller,
                 std::string_view agent_id, std::string_view terminal_no) {
  asked.check_form(host);
  const auto forbidden = asked.forbidden(host, caller);
  if (!forbidden)
    return;
  const auto& [step, reason] = *forbidden;
  usage_entry entry = usage_of(host, step->command, host.guards(step->command));
  entry.agent_id = agent_id;
  entry.terminal_no = terminal_no;
  entry.outcome = "denied";
  node.emit(usage_address(caller.name), usage_book::pack_entry(entry, node.random(), node.now().wall, *node.defs()));
  refuse(error_code::denied, "{}: {}", name_step(asked, *step), reason);
}

} // namespace troupe
