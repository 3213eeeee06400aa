#include "runtime/cluster/actor_commands.hpp"

#include "runtime/cluster/cluster_commands.hpp"
#include "runtime/store/snapshot_keys.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace troupe {
namespace {

kind_id read_kind(const surroundings& around, const field& given) {
  std::vector<std::string_view> names;
  names.reserve(around.kinds.size());
  for (const kind& each : around.kinds)
    names.push_back(each.name);
  return around.kinds[given.choice("kind", names)].id;
}

std::size_t limit_of(const field& request) {
  return static_cast<std::size_t>(request["limit"] ? request["limit"].whole(0, 10'000) : 100);
}

/// One `actor.list`, which every supervisor adds to, a shard at a time.
class listing {
public:
  listing(front& node, const shard_host& shards, const field& request)
      : node_{node}, around_{shards.around()}, working_{shards.supervisors().size()},
        kind_{request["kind"] ? std::optional{read_kind(around_, request["kind"])} : std::nullopt},
        match_{request["match"] ? request["match"].id() : ""}, limit_{limit_of(request)},
        with_sleepers_{request["asleep"].is_set()}, busiest_first_{request["busiest"].is_set()} {}

  void add_shard(roster& actors, shard_id shard) {
    if (!actors.serves(shard))
      return;
    const instant now = read_steady_clock();
    std::vector<entry> found;
    for (const auto& held : actors.slots_of(shard))
      if ((held->actor || (with_sleepers_ && held->tail != nullptr)) && wants(held->name))
        found.push_back({held->name, static_cast<bool>(held->actor), held.held->rate.per_second(now), held->memory,
                         held->restarts});
    if (with_sleepers_)
      around_.snapshots.scan(snapshot_prefix(snapshot_area::head, shard), {}, [&](std::string_view key, auto) {
        address name = address_in(key);
        const slot* held = actors.find(name);
        if (!is_traced(key) && (held == nullptr || (!held->actor && held->tail == nullptr)) && wants(name))
          found.push_back({std::move(name)});
        return true;
      });
    const std::lock_guard lock{mutex_};
    total_ += found.size();
    entries_.insert(entries_.end(), found.begin(), found.end());
    if (entries_.size() > 4 * limit_)
      keep_best();
  }

  void finish_supervisor() {
    if (--working_ > 0)
      return;
    keep_best();
    collector rows;
    for (const entry& each : entries_)
      rows.add().put_map("kind", around_.kind_of(each.name.kind).name, "key", each.name.key, "node",
                         node_.owner_of(each.name.key), "shard", shard_of(each.name.key), "status",
                         each.awake ? "awake" : "asleep", "rate", std::round(each.rate * 100) / 100, "memory",
                         each.memory, "restarts", each.restarts);
    done(pack_map("total", total_, "actors", raw{rows.as_list()}));
  }

  reply done;

private:
  struct entry {
    address name;
    bool awake = false;
    double rate = 0;
    std::size_t memory = 0;
    std::uint32_t restarts = 0;
  };

  bool wants(const address& name) const {
    return (!kind_ || name.kind == *kind_) && (match_.empty() || fnmatch(match_.c_str(), name.key.c_str(), 0) == 0);
  }

  std::pair<std::string_view, std::string_view> order_of(const address& name) const {
    return {around_.kind_of(name.kind).name, name.key};
  }

  void keep_best() {
    const auto end = entries_.begin() + static_cast<std::ptrdiff_t>(std::min(limit_, entries_.size()));
    std::partial_sort(entries_.begin(), end, entries_.end(), [&](const entry& left, const entry& right) {
      return busiest_first_ && left.rate != right.rate ? left.rate > right.rate
                                                       : order_of(left.name) < order_of(right.name);
    });
    entries_.erase(end, entries_.end());
  }

  front& node_;
  const surroundings& around_;
  std::atomic<std::size_t> working_;
  std::optional<kind_id> kind_;
  std::string match_;
  std::size_t limit_;
  bool with_sleepers_;
  bool busiest_first_;
  std::mutex mutex_;
  std::vector<entry> entries_;
  std::size_t total_ = 0;
};

void list(shard_host& shards, front& node, const field& request, reply& done) {
  const auto job = std::make_shared<listing>(node, shards, request);
  job->done = std::move(done);
  for (const auto& each : shards.supervisors())
    each->add_chore([job, step = std::size_t{0}](roster& actors) mutable {
      job->add_shard(actors, shard_at(actors.shards().first + step));
      if (++step < actors.shards().size())
        return true;
      job->finish_supervisor();
      return false;
    });
}

/// Wakes the actor, and gives its slot and its state.
result<std::pair<const slot*, std::string>> examine(const surroundings& around, roster& actors, const address& name) {
  std::string state;
  if (!actors.serves(shard_of(name.key)))
    return not_now("its shard has no owner that is ready");
  if (const auto failure = actors.run(name, [&](entity& logic, context& host) { state = logic.inspect(host); }))
    return error{error_code::unavailable, fmt::format("{} failed: {}", around.describe(name), *failure)};
  const slot* held = actors.find(name);
  if (held == nullptr || !held->actor)
    return error{error_code::not_found, fmt::format("there is no {}", around.describe(name))};
  return std::pair{held, std::move(state)};
}

answer inspect(shard_host& shards, front& node, roster& actors, const address& name) {
  const slot* before = actors.find(name);
  const bool was_awake = before != nullptr && before->actor;
  const auto found = examine(shards.around(), actors, name);
  if (!found)
    return found.error();
  const slot& held = *found->first;
  return pack_map("kind", shards.around().kind_of(name.kind).name, "key", name.key, "node", node.owner_of(name.key),
                  "shard", held.shard(), "status", was_awake ? "awake" : "asleep", "actor_id", held.actor.id(),
                  "mailbox", shards.supervisor_of(shard_of(name.key)).backlog_of(name), "restarts", held.restarts,
                  "memory", held.memory, "position", held.place.at, "unsaved", held.unsaved, "last_snapshot",
                  held.saved_at == dawn ? std::nullopt : std::optional{held.saved_at}, "state", raw{found->second});
}

answer kill(shard_host& shards, front& /*node*/, roster& actors, const address& name) {
  const auto before = examine(shards.around(), actors, name);
  if (!before)
    return before.error();
  const std::uint64_t killed = before->first->actor.id();
  actors.kill(name);
  const auto after = examine(shards.around(), actors, name);
  if (!after)
    return after.error();
  return pack_map("killed", killed, "restarted", after->first->actor.id());
}

command_handler on_its_supervisor(shard_host& shards, answer (*work)(shard_host&, front&, roster&, const address&)) {
  return [&shards, work](front& node, const field& request, reply& done) {
    const address name{read_kind(shards.around(), request["kind"]), request["key"].id()};
    shards.supervisor_of(shard_of(name.key))
        .post([&shards, &node, work, name, done = std::move(done)](roster& actors) mutable {
          done(work(shards, node, actors, name));
        });
  };
}

std::string merge_listings(const std::map<std::string, std::string>& listings, value request) {
  std::vector<value> rows;
  std::uint64_t total = 0;
  for (const auto& [name, listed] : listings) {
    total += value{listed}["total"].natural();
    for (const value row : value{listed}["actors"].items())
      rows.push_back(row);
  }
  const auto order = [&](value row) {
    return std::tuple{request["busiest"].boolean() ? -row["rate"].number() : 0, row["kind"].text(), row["key"].text()};
  };
  std::sort(rows.begin(), rows.end(), [&](value left, value right) { return order(left) < order(right); });
  rows.resize(std::min(rows.size(), limit_of(field{request})));
  return pack_map("total", total, "actors", rows);
}

} // namespace

command_handlers actor_commands(running_member& member) {
  const auto at_owner = [&member](std::string_view method) -> command_handler {
    return [&member, method](front&, const command_request& request, reply& done) {
      request.from.check_may_read(request["key"].id());
      std::string key = request["key"].id();
      member.requests().call_owner(std::move(key), pack_list(method, request.content()), std::move(done));
    };
  };
  const auto list_all = [&member](front& node, const command_request& request, reply& done) {
    request.from.check_has_no_scope("actor.list");
    const listing checked{node, member.shards(), request};
    ask_every_node(member, pack_list("actor.list", request.content()),
                   [fields = std::string{request.content().packed()}, done = std::move(done)](
                       const auto& listings) mutable { done(merge_listings(listings, value{fields})); });
  };
  return {
      {"actor.list", list_all}, {"actor.inspect", at_owner("actor.inspect")}, {"actor.kill", at_owner("actor.kill")}};
}

command_handlers local_actor_commands(shard_host& shards) {
  return {
      {"actor.list", [&shards](front& node, const field& request, reply& done) { list(shards, node, request, done); }},
      {"actor.inspect", on_its_supervisor(shards, inspect)},
      {"actor.kill", on_its_supervisor(shards, kill)}};
}

void count_actors(shard_host& shards, absl::AnyInvocable<void(const actor_totals&)> then) {
  struct count {
    absl::AnyInvocable<void(const actor_totals&)> then;
    std::atomic<std::size_t> left;
    std::atomic<std::size_t> awake = 0;
    std::atomic<std::size_t> memory = 0;
  };
  const std::shared_ptr<count> sum{new count{std::move(then), shards.supervisors().size()}};
  for (const auto& each : shards.supervisors())
    each->post([sum](roster& actors) {
      sum->awake += actors.awake();
      sum->memory += actors.memory();
      if (--sum->left == 0)
        sum->then({sum->awake, sum->memory});
    });
}

} // namespace troupe
