#include "runtime/cluster/map_watch.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_waiters = 20'000;

std::uint64_t version_of(const cluster_state& state) { return state.layout + state.moves; }

/// A node that listens on all its addresses is reached where the other nodes reach it.
std::string client_address_of(const cluster_member& member) {
  endpoint door = endpoint::parse(member.client);
  if (door.is_wildcard() && !member.peer.empty())
    door.host = endpoint::parse(member.peer).host;
  return door.text();
}

std::string pack_shard_map(const cluster_state& state) {
  packer out;
  out.map(3).put_all("version", version_of(state), "nodes").list(state.members.size());
  for (const cluster_member& each : state.members)
    out.put_map("name", each.name, "client", client_address_of(each));
  out.put("owners").list(state.shards.size());
  for (const shard_record& each : state.shards) {
    const cluster_member* owner = state.find(each.owner());
    owner != nullptr && owner->is_up() ? out.put(owner - state.members.data()) : out.put(std::nullopt);
  }
  return out.take();
}

} // namespace

void map_watch::ask(const cluster_state& state, const field& request, instant now, reply& done) {
  const duration patience = request["wait"] ? request["wait"].length(0ms, 10min) : 30s;
  const std::int64_t after =
      request["after"] ? request["after"].whole(0, std::numeric_limits<std::int64_t>::max()) : -1;
  if (std::cmp_less(after, version_of(state)))
    return done(pack_shard_map(state));
  const std::lock_guard lock{mutex_};
  if (waiters_.size() >= most_waiters)
    refuse(error_code::busy, "{} callers already wait for the map to change", most_waiters);
  waiters_.push_back({static_cast<std::uint64_t>(after), now + patience, std::move(done)});
}

void map_watch::tick(const cluster_state& state, instant now) {
  std::unique_lock lock{mutex_};
  const auto first_due = std::partition(waiters_.begin(), waiters_.end(), [&](const waiter& each) {
    return each.after >= version_of(state) && now < each.deadline && !each.done.abandoned();
  });
  std::vector<waiter> due{std::move_iterator{first_due}, std::move_iterator{waiters_.end()}};
  waiters_.erase(first_due, waiters_.end());
  lock.unlock();
  const std::string packed = due.empty() ? "" : pack_shard_map(state);
  for (waiter& each : due)
    each.done(packed);
}

} // namespace troupe
