#include "actors/terminal/kind.hpp"

#include "actors/gather.hpp"
#include "actors/terminal/allowance.hpp"
#include "actors/terminal/terminal.hpp"
#include "actors/terminal/usage_report.hpp"
#include "schemas/lease.hpp"
#include "schemas/limits.hpp"

namespace troupe {
namespace {

using item_type = terminal_record::item_type;
using entry = std::optional<std::string>;

/// Has the catalog call `change` with the terminal's entry and the request.
command_handler editing(bool must_exist, entry (*change)(value before, const field& request)) {
  return [must_exist, change](front& node, const command_request& request, reply& done) {
    const entry_name name{section::terminals, request["terminal_no"].id()};
    const auto edit = [=, fields = std::string{request.content().packed()}](const entry& held) {
      if (must_exist && !held)
        refuse(error_code::not_found, "there is no terminal {}", in_quotes(name.name));
      if (!must_exist && held)
        refuse("terminal {} exists already; terminal.update changes it", in_quotes(name.name));
      return change(held ? value{*held} : value{}, field{value{fields}});
    };
    node.edit(name, edit, request.from, std::move(done));
  };
}

entry merge(value before, const field& request) {
  collector merged;
  for (const std::string_view key : terminal_definition::keys)
    merged.add().put_all(key, request[key] ? request[key].content() : before[key]);
  return merged.as_map();
}

bool is_once_only(value message) {
  const auto verb = enum_of<terminal_verb>(message.item(0));
  return verb == terminal_verb::run || verb == terminal_verb::send;
}

command_handler journal_wish(item_type wish) {
  return [wish](front& node, const field& request, reply& done) {
    const auto defs = node.defs();
    const terminal_definition& target = *named_in(defs->terminals, "terminal", request["terminal_no"].id());
    write_batch batch;
    batch.add(terminal_kind_id, target.terminal_no, pack(wish, target.created));
    done.mark_doubtful();
    node.write(std::move(batch), [done = std::move(done)](const result<std::vector<verdict>>& outcome) mutable {
      done(outcome ? answer{pack(std::nullopt)} : answer{outcome.error()});
    });
  };
}

void list(front& node, const command_request& request, reply& done) {
  const auto defs = node.defs();
  const std::string agent = request["agent_id"] ? request["agent_id"].id() : "";
  std::vector<std::string> keys;
  for (const auto& [terminal_no, definition] : defs->terminals)
    if ((agent.empty() || definition->agent_id == agent) && request.from.may_use_agent(definition->agent_id))
      keys.push_back(terminal_no);
  const auto combine = [&node, defs](const std::vector<std::string>& names, const std::vector<std::string>& answers) {
    packer out;
    out.map(1).put("terminals").list(answers.size());
    for (std::size_t index = 0; index < answers.size(); ++index) {
      const terminal_definition& known = *defs->terminals.at(names[index]);
      const std::string packed =
          !answers[index].empty()
              ? answers[index]
              : pack_map("terminal_no", known.terminal_no, "agent_id", known.agent_id, "host", known.host, "state",
                         "connect_failed", "reason", "no node can run it at the moment");
      const value described{packed};
      out.map(described.size() + 1);
      for (const auto [key, content] : described.members())
        out.put_all(key, content);
      out.put_all("node", node.owner_of(names[index]));
    }
    return out.take();
  };
  gather(node, terminal_kind_id, std::move(keys), pack_list(terminal_verb::describe), combine, std::move(done), true);
}

void follow_traffic(front& node, const field& request, reply& done) {
  const auto defs = node.defs();
  const std::string& name = named_in(defs->terminals, "terminal", request["terminal_no"].id())->terminal_no;
  const auto after = request["after"] ? std::optional{request["after"].whole(0, unlimited)} : std::nullopt;
  node.ask({terminal_kind_id, name}, pack_list(terminal_verb::follow, after), std::move(done));
}

address lessor_of(const field& request) {
  const std::string token = request["lease"].text();
  const std::string_view terminal_no = terminal_of_lease(token);
  if (terminal_no.empty())
    refuse(error_code::lease_lost, "that is not a lease that terminal.acquire gave");
  return {terminal_kind_id, std::string{terminal_no}};
}

command_handler under_lease(terminal_verb verb) {
  return [verb](front& node, const command_request& request, reply& done) {
    // It may refuse, which must be before the reply is moved.
    address to = lessor_of(request);
    node.ask(std::move(to), pack_list(verb, request.content(), request.from.name), std::move(done));
  };
}

void send_command(front& node, const command_request& request, reply& done) {
  const order asked = order::read(request);
  address to = lessor_of(request);
  const auto defs = node.defs();
  // A terminal that has been removed still serves its holder, and checks the order itself.
  if (const auto found = defs->terminals.find(to.key); found != defs->terminals.end())
    check_order(node, asked, *defs->hosts.at(found->second->host), request.from, found->second->agent_id, to.key);
  auto start = [&node, to = std::move(to),
                message = pack_list(terminal_verb::send, request.content(), request.from.name)](reply then) mutable {
    node.ask(std::move(to), std::move(message), std::move(then));
  };
  // The terminal does not know of this wait, so it is short, and the lease's hold starts again with it.
  constexpr duration patience = 1100ms;
  if (!request.from.limits.empty())
    node.ask(lessor_of(request), pack_list(terminal_verb::renew, request.content(), request.from.name), reply{});
  within_allowance(node, request.from, asked.most_commands(), patience, std::move(start), std::move(done),
                   request["lease"].text());
}

std::vector<std::string> affected(const definitions& before, const definitions& after) {
  std::vector<std::string> keys;
  for (const auto& [terminal_no, now] : after.terminals) {
    const auto was = before.terminals.find(terminal_no);
    if (was == before.terminals.end() || was->second != now || before.is_paused != after.is_paused ||
        before.hosts.at(now->host) != after.hosts.at(now->host) ||
        before.pool_of(now->agent_id) != after.pool_of(now->agent_id))
      keys.push_back(terminal_no);
  }
  for (const auto& was : before.terminals)
    if (!after.terminals.contains(was.first))
      keys.push_back(was.first);
  return keys;
}

} // namespace

kind terminal_kind() {
  return {.id = terminal_kind_id,
          .name = "terminal",
          .make = [] { return std::unique_ptr<entity>{std::make_unique<terminal>()}; },
          .commands = {{"terminal.add", editing(false, merge)},
                       {"terminal.update", editing(true, merge)},
                       {"terminal.remove", editing(true, [](value, const field&) { return entry{}; })},
                       {"terminal.login", journal_wish(item_type::login)},
                       {"terminal.logout", journal_wish(item_type::logout)},
                       {"terminal.list", list},
                       {"terminal.usage", report_usage},
                       {"terminal.follow", follow_traffic},
                       {"terminal.send", send_command},
                       {"terminal.renew", under_lease(terminal_verb::renew)},
                       {"terminal.release", under_lease(terminal_verb::release)}},
          .affected = affected,
          .is_once_only = is_once_only};
}

} // namespace troupe
