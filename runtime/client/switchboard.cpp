#include "runtime/client/switchboard.hpp"

#include "runtime/client/shard_map.hpp"

#include <poll.h>

#include <algorithm>

namespace troupe {
namespace {

constexpr std::uint64_t map_id = 1;
/// An old map costs only a hop, since any node takes any command.
constexpr duration map_life = 1s;

int milliseconds_until(instant end) {
  const instant now = read_steady_clock();
  return end <= now ? 0 : static_cast<int>(std::chrono::ceil<duration>(std::min(end, now + 1h) - now).count());
}

} // namespace

switchboard::switchboard(client_settings settings) : settings_{std::move(settings)} {
  if (settings_.addresses.empty())
    refuse("give the address of at least one node");
  adopt_map({});
  map_due_ = {};
}

switchboard::switchboard(rpc_client connected, client_settings settings)
    : settings_{std::move(settings)}, listed_{&links_.emplace_back(std::move(connected))} {}

void switchboard::present(std::string_view token) {
  settings_.token = token;
  doubt_map();
  for (node_link& link : links_)
    if (link.is_connected())
      link.line().queue_as(unheeded_id, "auth", pack_map("token", token));
}

node_link& switchboard::link_to(const endpoint& address) {
  const auto found = std::ranges::find_if(links_, [&](const node_link& each) { return each.address() == address; });
  node_link& link = found == links_.end() ? links_.emplace_back(address) : *found;
  if (std::ranges::count(listed_, &link) == 0)
    listed_.push_back(&link);
  return link;
}

void switchboard::adopt_map(value answered) {
  const shard_map map = shard_map::read(answered, settings_.addresses);
  listed_.clear();
  for (const endpoint& address : settings_.addresses)
    link_to(address);
  std::vector<node_link*> nodes;
  nodes.reserve(map.nodes.size());
  for (const endpoint& address : map.nodes)
    nodes.push_back(&link_to(address));
  std::ranges::transform(map.owners, owners_.begin(), [&](const auto& at) { return at ? nodes[*at] : nullptr; });
  map_due_ = read_steady_clock() + map_life;
}

void switchboard::keep_map_fresh(node_link& via) {
  const instant now = read_steady_clock();
  if (now < map_due_ || !via.address())
    return;
  map_due_ = now + map_life;
  via.line().queue_as(map_id, "cluster.map", {});
}

node_link* switchboard::owner_of(std::optional<shard_id> shard, instant now) const {
  node_link* owner = shard ? owners_[index_of(*shard)] : nullptr;
  return owner != nullptr && owner->is_avoided(now) ? nullptr : owner;
}

bool switchboard::is_ready(node_link& link) {
  // A request that went to a node which has closed meanwhile would be in doubt for nothing.
  if (news none; link.is_connected() && link.is_idle())
    serve(link, true, none);
  return link.is_connected() || link.dial(settings_, listed_.size() == 1);
}

result<node_link*> switchboard::choose(std::optional<shard_id> shard) {
  const instant now = read_steady_clock();
  node_link* best = owner_of(shard, now);
  if (best = listed_.size() == 1 ? listed_.front() : best; best != nullptr && is_ready(*best))
    return best;
  std::vector<node_link*> others = listed_;
  std::ranges::stable_sort(others, {}, [&](const node_link* each) {
    return std::pair{each->is_avoided(now), !each->is_connected()};
  });
  for (node_link* each : others)
    if (each != best && is_ready(*each))
      return each;
  const auto denier =
      std::ranges::find(listed_, error_code::denied, [](const node_link* each) { return each->problem().code; });
  return (denier == listed_.end() ? listed_.front() : *denier)->problem();
}

void switchboard::receive_from(node_link& link, news& found) {
  link.line().receive_some();
  link.note_heard();
  while (auto got = link.line().take()) {
    if (got->id >= first_id) {
      link.note_answer();
      found.answers.emplace_back(&link, std::move(*got));
    } else if (got->id == map_id && got->outcome) {
      adopt_map(value{*got->outcome});
    } else if (got->id == map_id && got->outcome.error().code <= error_code::denied) {
      map_due_ = read_steady_clock() + 10min;
    }
  }
}

void switchboard::lose(node_link& link, const refusal& problem, news& found) {
  if (!link.is_idle())
    found.losses.push_back(&link);
  link.drop(problem.reason());
  doubt_map();
}

void switchboard::serve(node_link& link, bool is_readable, news& found) {
  try {
    if (is_readable)
      receive_from(link, found);
    else if (read_steady_clock() >= link.next_check())
      link.check_pulse(settings_, listed_.size() == 1);
  } catch (const refusal& problem) {
    lose(link, problem, found);
  }
}

void switchboard::send_queued(news& found) {
  for (node_link& link : links_) {
    try {
      if (link.is_connected() && link.line().has_queued())
        link.line().send_some();
    } catch (const refusal& problem) {
      lose(link, problem, found);
    }
  }
}

bool switchboard::has_queued() {
  return std::ranges::any_of(links_, [](node_link& each) { return each.is_connected() && each.line().has_queued(); });
}

void switchboard::give_up() {
  const error reason{error_code::outcome_unknown, "stopped waiting for the node: " + system_problem()};
  for (node_link& link : links_)
    if (!link.is_idle())
      link.drop(reason);
  throw refusal{reason};
}

switchboard::news switchboard::exchange(aim wanted, instant end) {
  news found;
  send_queued(found);
  if (!found.losses.empty() || (wanted == aim::sending && !has_queued()))
    return found;
  std::vector<pollfd> watched;
  watched.reserve(links_.size());
  for (node_link& link : links_) {
    const short events = link.is_connected() && link.line().has_queued() ? POLLIN | POLLOUT : POLLIN;
    watched.push_back({link.is_connected() ? link.line().socket().handle() : -1, events, 0});
    end = std::min(end, link.next_check());
  }
  if (poll(watched.data(), watched.size(), milliseconds_until(end)) < 0) {
    if (errno != EINTR || settings_.is_interruptible)
      give_up();
    return found;
  }
  for (std::size_t index = 0; index < watched.size(); ++index)
    serve(links_[index], (watched[index].revents & ~POLLOUT) != 0, found);
  return found;
}

} // namespace troupe
