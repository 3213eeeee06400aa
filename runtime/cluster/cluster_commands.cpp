#include "runtime/cluster/cluster_commands.hpp"

#include "runtime/cluster/status.hpp"
#include "schemas/operations.hpp"

#include <fmt/format.h>

namespace troupe {
namespace {

std::vector<std::string> names_of(const cluster_state& state, const node_list& nodes) {
  std::vector<std::string> names;
  for (const node_id id : nodes)
    names.push_back(state.name_of(id));
  return names;
}

std::string locate(const cluster_state& state, const field& request) {
  std::vector<std::string> keys;
  for (const std::string_view name : {"user", "terminal_no", "agent_id", "key"})
    if (request[name])
      keys.push_back(request[name].id());
  if (keys.size() != 1)
    refuse("give exactly one of user, terminal_no, agent_id and key");
  const shard_record& record = state[shard_of(keys[0])];
  return pack_map("shard", shard_of(keys[0]), "epoch", record.era, "owner", state.name_of(record.owner()), "copies",
                  names_of(state, record.copies));
}

std::string list_shards(const cluster_state& state, const field& request) {
  const bool only_moving = request["moving"].is_set();
  collector rows;
  for (std::size_t index = 0; index < shard_count; ++index)
    if (const shard_record& record = state.shards[index]; !only_moving || !state.is_at_rest(shard_at(index)))
      rows.add().put_map("shard", index, "epoch", record.era, "owner", state.name_of(record.owner()), "copies",
                         names_of(state, record.copies), "due", names_of(state, state.targets(shard_at(index))));
  return pack_map("shards", raw{rows.as_list()});
}

std::string plan_drain(const cluster_state& state, const std::string& name, bool drains) {
  const cluster_member& subject = state.member_named(name);
  const auto could_take_over = [&](const cluster_member& each) {
    return each.id != subject.id && each.can_hold_shards() && !each.is(member_flag::draining);
  };
  if (drains && std::none_of(state.members.begin(), state.members.end(), could_take_over))
    refuse(error_code::denied, "no other node could take the shards of node {}", in_quotes(name));
  return subject.is(member_flag::draining) == drains
             ? ""
             : operations::flag(state, subject.id, member_flag::draining, drains);
}

std::string plan_removal(const cluster_view& current, const std::string& name, bool accepts_loss) {
  const cluster_state& state = *current.state;
  const cluster_member& subject = state.member_named(name);
  for (const shard_record& record : state.shards) {
    if (has(record.copies, subject.id) && subject.is_up())
      refuse(error_code::denied, "node {} still holds shards; call cluster.drain, and wait until the status is ready",
             in_quotes(name));
    if (has(record.copies, subject.id) && !state.is_up(record.owner()) && !accepts_loss)
      refuse(error_code::denied,
             "node {} has shards of which no other node that is up has a copy; with `accept_loss`, those that it alone "
             "has start again empty",
             in_quotes(name));
  }
  const auto staying = [&](node_id id) { return id != subject.id; };
  const auto voters = std::count_if(current.voters.begin(), current.voters.end(), staying);
  const auto live = std::count_if(current.voters.begin(), current.voters.end(),
                                  [&](node_id id) { return staying(id) && state.is_up(id); });
  if (2 * live <= voters)
    refuse(error_code::denied, "without node {}, the nodes that are up would be no majority", in_quotes(name));
  return operations::remove(state, subject.id);
}

void apply_file(running_member& member, const command_request& request, reply& done) {
  catalog_entries file;
  for (const field& entry : request["entries"].items()) {
    const std::vector<field> parts = entry.items();
    if (parts.size() != 3)
      entry.fail("expected [section, name, content]");
    const auto part = static_cast<section>(parts[0].choice("section", section_names));
    if (part >= section::paused)
      parts[0].fail("is not a part of a cluster file");
    file[{part, has_names(part) ? parts[1].id() : ""}] = {
        std::make_shared<const std::string>(parts[2].content().packed())};
  }
  const auto is_set = [&](std::string_view key) { return request[key].is_set(); };
  const auto listed = std::make_shared<collector>();
  const auto plan = [file, listed, who = request.from.name, dry_run = is_set("dry_run"),
                     may_delete = is_set("delete")](const cluster_view& current) {
    const catalog::changes planned = current.definitions.compare(file);
    current.definitions.check(planned);
    *listed = {};
    for (const auto& [name, entry] : planned) {
      const bool deletes = current.definitions.deletes_data(name, entry);
      listed->add().put_map("entry", name.text(), "change", current.definitions.verb_for(name, entry), "deletes_data",
                            deletes);
      if (deletes && !may_delete && !dry_run)
        refuse(error_code::denied, "changing {} deletes data, which needs `delete: true`", name.text());
    }
    return dry_run || planned.empty()
               ? ""
               : operations::define(*current.state, current.definitions.with_history(planned, who, read_clocks().wall));
  };
  change_and_answer(member, plan, std::move(done), [listed] { return pack_map("changes", raw{listed->as_list()}); });
}

} // namespace

std::optional<std::string> trouble_of(running_member& member) {
  const auto known = member.view();
  if (!known->missing_founders.empty())
    return fmt::format("a new cluster starts once all its nodes have, and this one waits for {}",
                       printable(fmt::format("{}", fmt::join(known->missing_founders, ", "))));
  for (const cluster_member& each : known->state->members)
    if (each.name == member.name() && each.id != member.id() && known->state->is_last_holder(each.id))
      return "this node's folder is not the one that alone holds some shards; put that back, or give them up with "
             "cluster.remove";
  if (!member.has_lease())
    return "this node is not in touch with a majority of the cluster, so it acknowledges nothing";
  return known->is_joined ? std::nullopt : std::optional{"this node is joining its cluster"};
}

void change_and_answer(running_member& member, running_member::planner plan, reply done,
                       std::function<std::string()> outcome) {
  done.mark_doubtful();
  member.change(std::move(plan),
                [done = std::move(done), outcome = std::move(outcome)](const std::optional<error>& failure) mutable {
                  done(failure ? answer{*failure} : answer{outcome ? outcome() : pack(std::nullopt)});
                });
}

void ask_every_node(running_member& member, const std::string& question,
                    absl::AnyInvocable<void(const std::map<std::string, std::string>&)> then) {
  struct poll {
    ~poll() { then(answers); }

    absl::AnyInvocable<void(const std::map<std::string, std::string>&)> then;
    std::mutex mutex = {};
    std::map<std::string, std::string> answers = {};
  };
  const auto open = std::make_shared<poll>(std::move(then));
  const auto known = member.view();
  for (const cluster_member& each : known->state->members)
    if (each.id == member.id() || (each.is_up() && member.has_lease()))
      member.requests().call(each.id, question, reply{[open, name = each.name](answer outcome) {
                               const std::lock_guard lock{open->mutex};
                               if (outcome)
                                 open->answers[name] = std::move(*outcome);
                             }});
}

command_handlers cluster_commands(running_member& member, const cluster_file& settings, const node_settings& self,
                                  const warnings& problems) {
  const auto reading = [&member](std::string (*work)(const cluster_state&, const field&)) -> command_handler {
    return [&member, work](front&, const field& request, reply& done) { done(work(*member.view()->state, request)); };
  };
  return {{"cluster.status",
           [&](front&, const field&, reply& done) {
             ask_every_node(member, pack_list(figures_question),
                            [&, done = std::move(done)](const auto& figures) mutable {
                              done(pack_status(member, settings, self, problems, figures));
                            });
           }},
          {"cluster.locate", reading(locate)},
          {"cluster.shards", reading(list_shards)},
          {"cluster.apply",
           [&member](front&, const command_request& request, reply& done) { apply_file(member, request, done); }},
          {"cluster.drain",
           [&member](front&, const field& request, reply& done) {
             const auto plan = [name = request["node"].id(), undo = request["undo"].is_set()](
                                   const cluster_view& current) { return plan_drain(*current.state, name, !undo); };
             change_and_answer(member, plan, std::move(done));
           }},
          {"cluster.remove", [&member](front&, const field& request, reply& done) {
             const auto plan = [name = request["node"].id(), accepts_loss = request["accept_loss"].is_set()](
                                   const cluster_view& current) { return plan_removal(current, name, accepts_loss); };
             change_and_answer(member, plan, std::move(done));
           }}};
}

} // namespace troupe
