#include "schemas/operations.hpp"

namespace troupe::operations {
namespace {

using enum member_flag;

/// An operation is a list of one of these, a member's id or nil, a version, and the rest. Stored by number.
enum class verb : std::uint8_t { boot, renew, evict, flag, forgive, remove, assign, define };

void retire(cluster_state& state, node_id id, bool on_purpose) {
  state.retired[id] = on_purpose;
  std::erase_if(state.members, [&](const cluster_member& each) { return each.id == id; });
}

void come_back(cluster_member& subject) {
  subject.set(on_probation, subject.is(down) ? subject.faults > 0 : subject.is(on_probation));
  subject.set(down, false);
  subject.set(absent, false);
}

bool apply_boot(cluster_state& state, cluster_member* subject, value operation) {
  const auto id = enum_of<node_id>(operation.item(1));
  const boot_mark mark{operation.item(2).natural(), operation.item(3).natural()};
  const node_description description = node_description::read(operation.item(4));
  const cluster_member* namesake = state.find(description.name);
  if (state.retired.contains(id) || (subject != nullptr && mark.count <= subject->boot.count) ||
      (namesake != nullptr && namesake != subject &&
       (subject != nullptr || namesake->is_up() || state.is_last_holder(namesake->id))))
    return false;
  if (subject == nullptr) {
    if (namesake != nullptr)
      retire(state, namesake->id, false);
    subject = &state.members.emplace_back();
  }
  static_cast<node_description&>(*subject) = description;
  subject->id = id;
  subject->boot = mark;
  ++subject->tenure;
  come_back(*subject);
  subject->set(stopping, false);
  subject->set(unfit, false);
  if (const std::size_t copies = operation.item(5).natural(); copies > 0)
    state.copies = copies;
  // It may have sent its copies items that it had not synced itself, and must not reuse their stamps.
  for (shard_record& record : state.shards)
    if (record.owner() == id)
      record.era = next_epoch(record.era);
  state.rearrange();
  return true;
}

bool apply_to_member(cluster_state& state, cluster_member& subject, verb action, value operation) {
  const bool is_by_tenure = action == verb::renew || action == verb::evict;
  const std::uint64_t version = action == verb::forgive ? subject.faults : is_by_tenure ? subject.tenure : state.layout;
  if (operation.item(2).natural() != version)
    return false;
  subject.tenure += is_by_tenure ? 1 : 0;
  switch (action) {
  case verb::forgive: --subject.faults; return true;
  case verb::renew:
    if (subject.is_up())
      return true;
    come_back(subject);
    break;
  case verb::evict:
    subject.faults += subject.is(stopping) ? 0U : 1U;
    subject.set(down, true);
    break;
  case verb::flag:
    subject.set(enum_of<member_flag>(operation.item(3)), operation.item(4).boolean());
    // A disk that is nearly full fails now and then, which is flapping too.
    if (enum_of<member_flag>(operation.item(3)) == unfit) {
      subject.faults += 1;
      subject.set(on_probation, true);
    }
    break;
  default: retire(state, subject.id, true);
  }
  state.rearrange();
  return true;
}

bool apply_assign(cluster_state& state, value operation) {
  if (operation.item(2).natural() != state.layout)
    return false;
  for (const value each : operation.item(3).items())
    if (const auto shard = enum_of<shard_id>(each.item(0)); each.item(1).natural() == state[shard].version)
      state.set_copies(shard, nodes_in(each.item(2)));
  return true;
}

bool apply_define(cluster_state& state, value operation) {
  if (operation.item(2).natural() != state.catalog_version)
    return false;
  catalog_entries entries = *state.catalog;
  for (const value each : operation.item(3).items()) {
    const entry_name name{enum_of<section>(each.item(0)), std::string{each.item(1).text()}};
    if (each.item(2).is_nil())
      entries.erase(name);
    else
      entries[name] = entry_in(each.item(2));
  }
  state.catalog = std::make_shared<const catalog_entries>(std::move(entries));
  ++state.catalog_version;
  return true;
}

} // namespace

std::string boot(node_id id, boot_mark mark, const node_description& description, std::size_t copies) {
  return pack_list(verb::boot, id, mark.count, mark.nonce, raw{description.packed()}, copies);
}
std::string renew(const cluster_member& subject) { return pack_list(verb::renew, subject.id, subject.tenure); }
std::string evict(const cluster_member& subject) { return pack_list(verb::evict, subject.id, subject.tenure); }
std::string forgive(const cluster_member& subject) { return pack_list(verb::forgive, subject.id, subject.faults); }
std::string remove(const cluster_state& state, node_id id) { return pack_list(verb::remove, id, state.layout); }

std::string flag(const cluster_state& state, node_id id, member_flag which, bool on) {
  return pack_list(verb::flag, id, state.layout, which, on);
}

void put_assignment(packer& out, const cluster_state& state, shard_id shard, const node_list& holders) {
  put_nodes(out.list(3).put_all(shard, state[shard].version), holders);
}

std::string assign(const cluster_state& state, const collector& assignments) {
  return pack_list(verb::assign, std::nullopt, state.layout, raw{assignments.as_list()});
}

std::string define(const cluster_state& state, const std::map<entry_name, std::optional<catalog_entry>>& changes) {
  packer out;
  out.list(4).put_all(verb::define, std::nullopt, state.catalog_version).list(changes.size());
  for (const auto& [name, entry] : changes) {
    out.list(3).put_all(name.part, name.name);
    if (entry)
      put_entry(out, *entry);
    else
      out.put(std::nullopt);
  }
  return out.take();
}

bool apply(cluster_state& state, value operation) {
  const auto action = enum_of<verb>(operation.item(0));
  if (action == verb::assign)
    return apply_assign(state, operation);
  if (action == verb::define)
    return apply_define(state, operation);
  const auto found = std::find_if(state.members.begin(), state.members.end(), [&](const cluster_member& each) {
    return each.id == enum_of<node_id>(operation.item(1));
  });
  cluster_member* subject = found == state.members.end() ? nullptr : &*found;
  if (action == verb::boot)
    return apply_boot(state, subject, operation);
  return subject != nullptr && apply_to_member(state, *subject, action, operation);
}

} // namespace troupe::operations
