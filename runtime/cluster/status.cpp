#include "runtime/cluster/status.hpp"

#include "runtime/cluster/cluster_commands.hpp"

namespace troupe {
namespace {

struct holdings {
  std::size_t owned = 0;
  std::size_t copies = 0;
  std::size_t due = 0;
};

std::string_view state_name(const cluster_member& subject, const holdings& held, bool has_answered, bool is_in_touch) {
  // Cut off from the majority, this node's record of who is up is out of date.
  if (!subject.is_up() || (!has_answered && !is_in_touch))
    return "down";
  if (subject.is(member_flag::draining) || !subject.can_hold_shards())
    return "draining";
  return subject.boot.count == 0 || held.copies < held.due ? "joining" : "up";
}

} // namespace

std::string pack_status(running_member& member, const cluster_file& settings, const node_settings& self,
                        const warnings& problems, const std::map<std::string, std::string>& figures) {
  const auto known = member.view();
  const cluster_state& state = *known->state;
  std::map<node_id, holdings> held;
  for (std::size_t index = 0; index < shard_count; ++index) {
    const shard_record& record = state.shards[index];
    ++held[record.owner()].owned;
    for (const node_id id : record.copies)
      ++held[id].copies;
    for (const node_id id : state.targets(shard_at(index)))
      ++held[id].due;
  }

  const std::optional<std::string> trouble = trouble_of(member);
  const std::size_t moving = state.count_moving();
  bool is_ready = !trouble && moving == 0;
  std::vector<cluster_member> listed = state.members;
  if (state.find(member.id()) == nullptr && state.find(self.name) == nullptr)
    listed.push_back({self.description(), member.id()});
  std::sort(listed.begin(), listed.end(), [](const auto& left, const auto& right) { return left.name < right.name; });
  collector nodes;
  for (const cluster_member& each : listed) {
    const auto found = figures.find(each.name);
    const value own = found == figures.end() ? value{} : value{found->second};
    const bool votes = has(known->voters, each.id);
    const bool is_in_touch = !trouble || member.can_reach(each.id) || each.id == member.id();
    if (each.is_up())
      is_ready = is_ready && own.is_map() && own["opening"].natural() == 0 &&
                 (votes || known->voters.size() >= steward::most_voters);
    packer& out = nodes.add().map(8 + own.size());
    out.put_all("name", each.name, "state", state_name(each, held[each.id], own.is_map(), is_in_touch), "shards",
                held[each.id].owned, "copies", held[each.id].copies, "votes", votes, "zone", each.zone, "weight",
                number{each.weight}, "client", each.client);
    for (const auto [key, content] : own.members())
      out.put_all(key, content);
  }
  // A voter that is no member any more still counts towards a majority.
  is_ready = is_ready && std::all_of(known->voters.begin(), known->voters.end(),
                                     [&](node_id id) { return state.find(id) != nullptr; });
  return pack_map("name", settings.name, "ready", is_ready, "paused", known->definitions.defs()->is_paused, "moves",
                  state.moves, "moving", moving, "leader", state.name_of(known->leader), "trouble", trouble, "timezone",
                  known->definitions.defs()->zone.name(), "nodes", raw{nodes.as_list()}, "warnings",
                  raw{problems.packed()});
}

} // namespace troupe
