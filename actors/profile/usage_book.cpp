#include "actors/profile/usage_book.hpp"

#include <absl/container/flat_hash_map.h>

#include <cmath>

namespace troupe {

usage_figures usage_figures::read(value packed) {
  return {packed.item(0).integer(), packed.item(1).integer(), packed.item(2).integer(),
          packed.item(3).integer(), packed.item(4).integer(), packed.item(5).integer()};
}

usage_figures& usage_figures::operator+=(const usage_figures& more) {
  return *this = {commands + more.commands, cost + more.cost,     errors + more.errors,
                  unknown + more.unknown,   denied + more.denied, microseconds + more.microseconds};
}

std::string usage_book::pack_entry(const usage_entry& entry, std::uint64_t id, moment time, const definitions& defs) {
  thread_local packer contents;
  thread_local packer body;
  thread_local event made;
  contents.clear();
  contents.put_all(entry.agent_id, entry.command, entry.cost, static_cast<double>(entry.latency.count()) / 1000,
                   entry.outcome, entry.terminal_no, entry.verb);
  made.action = "host_command";
  made.target = entry.terminal_no;
  made.time = time;
  made.attrs.clear();
  sequence in{contents.bytes()};
  for (const std::string_view name : {"agent", "command", "cost", "latency", "outcome", "terminal", "verb"})
    if (const value content = in.take(); !content.is_string() || !content.text().empty())
      made.attrs.push_back({name, content});
  body.clear();
  made.pack_body(body);
  packer out;
  out.reserve(body.size() + 48);
  const std::string name = fmt::format("{:016x}", id);
  const std::string rules = rules_for(defs, {time, name, body.bytes()}, time);
  out.put_all(profile_item::usage, time, name, blob{body.bytes()}, defs.zone.day_of(time));
  return out.put(raw{rules}).take();
}

std::string usage_book::question(day first, day last, usage_key by, std::string_view agent_id) {
  return pack_list(profile_verb::usage, raw{pack_list(first, last, by, agent_id)});
}

void usage_book::restore(value saved) {
  sums_.restore(saved.item(0));
  for (const value name : saved.item(1).items())
    callers_.emplace(name.text());
}

void usage_book::save(context& host, snapshot& out) {
  out.state.list(2);
  sums_.save(host, out);
  out.state.put(std::vector<std::string>{callers_.begin(), callers_.end()});
}

void usage_book::add(context& host, day date, const stored_event& command) {
  const value attrs = command.own_attrs();
  const std::string name = pack_list(attrs["agent"], attrs["terminal"]);
  const row_key key{static_cast<std::int64_t>(date), name};
  const std::string_view outcome = attrs["outcome"].text();
  const auto count = [](bool holds) { return holds ? 1 : 0; };
  usage_figures sums{count(outcome != "denied"), attrs["cost"].integer(),
                     count(outcome == "error"),  count(outcome == "unknown"),
                     count(outcome == "denied"), std::llround(attrs["latency"].number() * 1000)};
  if (const auto before = sums_.find(host, key))
    sums += usage_figures::read(value{*before});
  sums_.put(host, {key, sums.packed()});
}

std::string usage_book::answer_for(context& host, value asked) {
  const auto by = enum_of<usage_key>(asked.item(2));
  const std::string_view agent_id = asked.item(3).text();
  absl::flat_hash_map<std::string, usage_figures> groups;
  sums_.scan(host, {asked.item(0).integer()}, {asked.item(1).integer() + 1}, sorted_rows::order::rising,
             [&](const row& held) {
               const value agent = value{held.key.name}.item(0);
               if (agent_id.empty() || agent.text() == agent_id)
                 groups[by == usage_key::terminal ? std::string{held.key.name}
                        : by == usage_key::agent  ? pack_list(agent)
                        : by == usage_key::day    ? pack_list(held.key.rank)
                                                  : pack_list()] += usage_figures::read(value{held.body});
               return true;
             });
  packer out;
  out.list(2).put(std::vector<std::string>{callers_.begin(), callers_.end()}).map(groups.size());
  for (const auto& [name, sums] : groups)
    out.put_all(raw{name}, raw{sums.packed()});
  return out.take();
}

} // namespace troupe
