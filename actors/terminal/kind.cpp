#include "actors/terminal/kind.hpp"

#include "actors/gather.hpp"
#include "actors/terminal/terminal.hpp"
#include "schemas/limits.hpp"

namespace troupe {
namespace {

using item_type = terminal_record::item_type;
using entry = std::optional<std::string>;

entry_name entry_of(const field& request) { return {section::terminals, request["terminal_no"].id()}; }

const std::string& existing(const entry& held, const field& request) {
  if (!held)
    refuse(error_code::not_found, "there is no terminal {}", in_quotes(request["terminal_no"].id()));
  return *held;
}

void add(front& node, const field& request, reply& done) {
  const auto change = [&](const entry& held) -> entry {
    if (held)
      refuse("terminal {} exists already; terminal.update changes it", in_quotes(request["terminal_no"].id()));
    return std::string{request.content().packed()};
  };
  node.edit(entry_of(request), change, std::move(done));
}

void update(front& node, const field& request, reply& done) {
  const auto change = [&](const entry& held) -> entry {
    const value before{existing(held, request)};
    collector merged;
    for (const std::string_view key : {"terminal_no", "agent_id", "host", "password", "limits"})
      merged.add().put_all(key, request[key] ? request[key].content() : before[key]);
    return merged.as_map();
  };
  node.edit(entry_of(request), change, std::move(done));
}

void remove_one(front& node, const field& request, reply& done) {
  const auto change = [&](const entry& held) -> entry {
    existing(held, request);
    return std::nullopt;
  };
  node.edit(entry_of(request), change, std::move(done));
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

void list(front& node, const field& request, reply& done) {
  const auto defs = node.defs();
  const std::string agent = request["agent_id"] ? request["agent_id"].id() : "";
  std::vector<std::string> keys;
  for (const auto& [terminal_no, definition] : defs->terminals)
    if (agent.empty() || definition->agent_id == agent)
      keys.push_back(terminal_no);
  const auto combine = [&node](const std::vector<std::string>& names, const std::vector<std::string>& answers) {
    packer out;
    out.map(1).put("terminals").list(answers.size());
    for (std::size_t index = 0; index < answers.size(); ++index) {
      const value described{answers[index]};
      out.map(described.size() + 1);
      for (const auto [key, content] : described.members())
        out.put_all(key, content);
      out.put_all("node", node.owner_of(names[index]));
    }
    return out.take();
  };
  gather(node, terminal_kind_id, std::move(keys), pack_list(terminal_verb::describe), combine, std::move(done));
}

command_handler under_lease(terminal_verb verb) {
  return [verb](front& node, const field& request, reply& done) {
    if (verb == terminal_verb::send)
      check_commands(request, {request["command"]});
    // A token ends with two fields, and a terminal's name may have colons of its own.
    const std::string token = request["lease"].text();
    const std::size_t last = token.rfind(':');
    const std::size_t end = last == std::string::npos || last == 0 ? 0 : token.rfind(':', last - 1);
    if (end == 0 || end > limits::id_bytes)
      refuse(error_code::lease_lost, "that is not a lease that terminal.acquire gave");
    node.ask({terminal_kind_id, token.substr(0, end)}, pack_list(verb, request.content()), std::move(done));
  };
}

std::vector<std::string> affected(const definitions& before, const definitions& after) {
  std::vector<std::string> keys;
  for (const auto& [terminal_no, now] : after.terminals) {
    const auto was = before.terminals.find(terminal_no);
    if (was == before.terminals.end() || was->second != now || before.hosts.at(now->host) != after.hosts.at(now->host))
      keys.push_back(terminal_no);
  }
  for (const auto& was : before.terminals)
    if (!after.terminals.contains(was.first))
      keys.push_back(was.first);
  return keys;
}

} // namespace

void check_commands(const field& request, const std::vector<field>& commands) {
  if (request["timeout"])
    request["timeout"].length(1ms, longest_timeout);
  for (const field& command : commands)
    if (const auto flaw = line_driver::flaw_in(command.text()))
      command.fail(*flaw);
}

kind terminal_kind() {
  return {.id = terminal_kind_id,
          .name = "terminal",
          .make = [] { return std::unique_ptr<entity>{std::make_unique<terminal>()}; },
          .commands = {{"terminal.add", add},
                       {"terminal.update", update},
                       {"terminal.remove", remove_one},
                       {"terminal.login", journal_wish(item_type::login)},
                       {"terminal.logout", journal_wish(item_type::logout)},
                       {"terminal.list", list},
                       {"terminal.send", under_lease(terminal_verb::send)},
                       {"terminal.renew", under_lease(terminal_verb::renew)},
                       {"terminal.release", under_lease(terminal_verb::release)}},
          .affected = affected};
}

} // namespace troupe
