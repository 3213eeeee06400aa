#include "runtime/cluster/backup_commands.hpp"

#include "runtime/cluster/cluster_commands.hpp"
#include "runtime/net/random.hpp"
#include "schemas/operations.hpp"
#include "schemas/seal.hpp"

namespace troupe {
namespace {

constexpr std::string_view step_question = "backup";

struct step_request {
  /// Throws a refusal.
  static step_request read(const field& request, const std::vector<kind>& known) {
    std::vector<std::string_view> names(known.size());
    std::ranges::transform(known, names.begin(), &kind::name);
    std::set<kind_id> kinds;
    for (const field& each : request["kinds"].one_or_many())
      kinds.insert(known[each.choice("kind", names)].id);
    const value cursor = request["cursor"].content();
    return {shard_at(static_cast<std::size_t>(request["shard"].whole(0, shard_count - 1))),
            {kinds.begin(), kinds.end()},
            std::string{cursor.item(0).packed()},
            cursor.item(1).natural()};
  }

  shard_id shard;
  std::vector<kind_id> kinds;
  std::string place; ///< The shipper's cursor.
  std::uint64_t transfer;
};

std::string describe_cluster(running_member& member) {
  if (const auto trouble = trouble_of(member))
    refuse(error_code::unavailable, "{}", *trouble);
  const auto state = member.view()->state;
  collector nodes;
  for (const cluster_member& each : state->members)
    nodes.add().put_map("id", each.id, "client", each.client);
  const cipher& key = member.data().catalog().key();
  return pack_map("format", folder_format, "time", read_clocks().wall, "lock", blob{key.lock()}, "catalog",
                  blob{key.encrypt(backup_label, state->packed())}, "nodes", raw{nodes.as_list()});
}

std::string pack_actors(shipper& source, step_request asked) {
  const auto pack_step = [&] { return source.pack_step(asked.shard, asked.transfer, {}, asked.place, asked.kinds); };
  const value place{asked.place};
  std::optional<shipment> made = place.item(1).text().empty() ? std::nullopt : pack_step();
  // From an actor's start. That is also where one goes on whose first steps came from another owner.
  if (!made) {
    asked.place = pack_list(blob{place.item(0).text()});
    asked.transfer = secure_random();
    made = pack_step();
  }
  return pack_map("actors", blob{made->entities}, "cursor",
                  raw{made->cursor.empty() ? pack(std::nullopt) : pack_list(raw{made->cursor}, asked.transfer)});
}

answer take_step(running_member& member, const step_request& asked) {
  try {
    return pack_actors(member.backups(), asked);
  } catch (const std::exception& problem) {
    if (dynamic_cast<const damage*>(&problem) != nullptr)
      member.shards().around().is_damaged = true;
    return error{error_code::incomplete, fmt::format("shard {} cannot be read on node {}: {}", index_of(asked.shard),
                                                     in_quotes(member.name()), problem.what())};
  }
}

void save_and_take_step(running_member& member, step_request asked, reply done) {
  if (const auto trouble = member.shards().trouble())
    return done(not_now(*trouble));
  supervisor& home = member.shards().supervisor_of(asked.shard);
  home.post_in_order([&member, asked = std::move(asked), done = std::move(done)](roster& actors, shelf& saved) mutable {
    const error not_served = not_now(fmt::format("shard {} has no owner that is ready", index_of(asked.shard)));
    if (!actors.serves(asked.shard))
      return done(not_served);
    // Before every step, since the one before may have been another owner's.
    actors.save_shard(asked.shard);
    saved.when_written([&member, &actors, asked, not_served, done = std::move(done)]() mutable {
      done(actors.serves(asked.shard) ? take_step(member, asked) : answer{not_served});
    });
  });
}

/// The router finds an owner by a key.
const std::string& key_in(shard_id shard) {
  static const std::vector<std::string> keys = [] {
    std::vector<std::string> found(shard_count);
    for (std::size_t number = 0, missing = shard_count; missing > 0; ++number)
      if (std::string key = std::to_string(number); std::exchange(found[index_of(shard_of(key))], key).empty())
        --missing;
    return found;
  }();
  return keys[index_of(shard)];
}

void back_up(running_member& member, const field& request, reply& done) {
  if (!request["shard"])
    return done(describe_cluster(member));
  const shard_id shard = step_request::read(request, member.shards().around().kinds).shard;
  member.requests().call_owner(key_in(shard), pack_list(step_question, request.content()), std::move(done));
}

void resume(running_member& member, reply& done) {
  const auto was_paused = std::make_shared<bool>(false);
  const auto plan = [was_paused](const cluster_view& current) {
    *was_paused = current.definitions.defs()->is_paused;
    return *was_paused ? operations::define(*current.state, {{{section::paused, ""}, std::nullopt}}) : "";
  };
  change_and_answer(member, plan, std::move(done), [was_paused] { return pack_map("resumed", *was_paused); });
}

} // namespace

command_handlers backup_commands(running_member& member) {
  return {{"cluster.backup", [&member](front&, const field& request, reply& done) { back_up(member, request, done); }},
          {"cluster.resume", [&member](front&, const field&, reply& done) { resume(member, done); }}};
}

command_handlers local_backup_commands(running_member& member) {
  return {{step_question, [&member](front&, const field& request, reply& done) {
             step_request asked = step_request::read(request, member.shards().around().kinds);
             save_and_take_step(member, std::move(asked), std::move(done));
           }}};
}

} // namespace troupe
