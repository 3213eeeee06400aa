#include "runtime/cluster/steward.hpp"

#include "schemas/operations.hpp"

namespace troupe {
namespace {

using enum member_flag;

/// Each recent fault doubles the time for which a member must stay up to get its shards back.
duration probation_of(const cluster_member& subject) {
  return std::min<duration>(250ms * (1 << std::min(subject.faults, 8U)), 12s);
}

constexpr duration forgiven_after = 1min;

} // namespace

void steward::observe(const cluster_state& state, instant now) {
  std::erase_if(spells_, [&](const auto& entry) { return state.find(entry.first) == nullptr; });
  for (const cluster_member& each : state.members) {
    const spell current{each.is_up(), each.faults, now};
    if (spell& known = spells_.try_emplace(each.id, current).first->second;
        known.is_up != current.is_up || known.faults != current.faults)
      known = current;
  }
}

std::vector<std::string> steward::due_operations(const cluster_state& state, const watch& peers, instant now) const {
  std::vector<std::string> due;
  for (const cluster_member& each : state.members) {
    const auto lasted = now - spells_.at(each.id).since;
    if (each.is_up() && peers.may_evict(each))
      due.push_back(operations::evict(each));
    else if (!each.is_up() && !each.is(absent) && lasted >= replace_after_)
      due.push_back(operations::flag(state, each.id, absent, true));
    else if (each.is_up() && each.is(on_probation) && lasted >= probation_of(each))
      due.push_back(operations::flag(state, each.id, on_probation, false));
    else if (each.is_up() && each.faults > 0 && lasted >= forgiven_after)
      due.push_back(operations::forgive(each));
  }
  return due;
}

std::optional<std::vector<consensus::server>> steward::next_servers(const cluster_state& state,
                                                                    std::vector<consensus::server> servers,
                                                                    const std::function<bool(node_id)>& is_current) {
  const auto find = [&](auto wanted) { return std::find_if(servers.begin(), servers.end(), wanted); };
  const auto voters =
      static_cast<std::size_t>(std::count_if(servers.begin(), servers.end(), [](auto each) { return each.votes; }));
  const auto retired = find([&](auto each) { return state.find(each.id) == nullptr && (!each.votes || voters > 1); });
  if (retired != servers.end()) {
    servers.erase(retired);
    return servers;
  }
  for (const cluster_member& member : state.members)
    if (find([&](auto each) { return each.id == member.id; }) == servers.end()) {
      servers.push_back({member.id, false});
      return servers;
    }

  const auto is_in = [&](node_id id, member_flag flag) {
    return state.find(id) == nullptr || state.find(id)->is(flag);
  };
  const auto has_vote_in_zone = [&](node_id id) {
    return find([&](auto each) {
             return each.votes && state.find(each.id) != nullptr && state.find(each.id)->zone == state.find(id)->zone;
           }) != servers.end();
  };
  const auto could_vote = [&](consensus::server each) {
    return !each.votes && !is_in(each.id, down) && is_current(each.id);
  };
  auto candidate = find([&](auto each) { return could_vote(each) && !has_vote_in_zone(each.id); });
  candidate = candidate != servers.end() ? candidate : find(could_vote);
  if (candidate == servers.end())
    return std::nullopt;
  if (voters < most_voters) {
    candidate->votes = true;
    return servers;
  }
  const auto lost = find([&](auto each) { return each.votes && is_in(each.id, absent); });
  if (lost == servers.end())
    return std::nullopt;
  lost->votes = false;
  return servers;
}

} // namespace troupe
