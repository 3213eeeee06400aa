#include "schemas/cluster_state.hpp"

#include "schemas/ring.hpp"

namespace troupe {
namespace {

std::shared_ptr<const ring_order> ring_of(const std::vector<cluster_member>& members, std::size_t shards) {
  std::vector<cluster_member> placed;
  std::copy_if(members.begin(), members.end(), std::back_inserter(placed), [](const cluster_member& each) {
    return !each.is(member_flag::absent) && !each.is(member_flag::draining);
  });
  return std::make_shared<const ring_order>(draw_ring(placed, shards));
}

} // namespace

void put_nodes(packer& out, const node_list& nodes) {
  out.list(nodes.size());
  for (const node_id id : nodes)
    out.put(id);
}

node_list nodes_in(value packed) {
  node_list nodes;
  for (const value id : packed.items())
    nodes.push_back(enum_of<node_id>(id));
  return nodes;
}

void put_entry(packer& out, const catalog_entry& entry) {
  out.put_list(entry.created, entry.revision, entry.from_file, blob{*entry.packed});
}

catalog_entry entry_in(value packed) {
  return {std::make_shared<const std::string>(packed.item(3).text()), packed.item(0).natural(),
          packed.item(1).natural(), packed.item(2).boolean()};
}

node_description node_description::read(value packed) {
  const auto text = [&](std::size_t index) { return std::string{packed.item(index).text()}; };
  return {text(0), text(1), text(2), text(3), static_cast<double>(packed.item(4).number())};
}

void cluster_member::set(member_flag flag, bool on) {
  const unsigned bit = 1U << static_cast<unsigned>(flag);
  flags = on ? flags | bit : flags & ~bit;
}

std::string cluster_state::packed() const {
  packer out;
  out.put_all(index, layout, moves, copies, catalog_version).list(members.size());
  for (const cluster_member& each : members)
    out.put_list(raw{each.packed()}, each.id, each.boot.count, each.boot.nonce, each.tenure, each.flags, each.faults);
  out.map(retired.size());
  for (const auto& [id, on_purpose] : retired)
    out.put_all(id, on_purpose);
  out.list(shards.size());
  for (const shard_record& each : shards)
    put_nodes(out.list(4).put_all(each.era, each.version, each.least), each.copies);
  out.list(catalog->size());
  for (const auto& [name, entry] : *catalog)
    put_entry(out.list(3).put_all(name.part, name.name), entry);
  return out.take();
}

cluster_state cluster_state::read(std::string_view packed) {
  sequence in{packed};
  cluster_state state{in.take().natural(), in.take().natural(), in.take().natural(), in.take().natural()};
  state.catalog_version = in.take().natural();
  for (const value each : in.take().items())
    state.members.push_back({node_description::read(each.item(0)),
                             enum_of<node_id>(each.item(1)),
                             {each.item(2).natural(), each.item(3).natural()},
                             each.item(4).natural(),
                             static_cast<unsigned>(each.item(5).natural()),
                             static_cast<unsigned>(each.item(6).natural())});
  for (const auto [id, on_purpose] : in.take().members())
    state.retired[enum_of<node_id>(id)] = on_purpose.boolean();
  state.shards.clear();
  for (const value each : in.take().items())
    state.shards.push_back(
        {nodes_in(each.item(3)), enum_of<epoch>(each.item(0)), each.item(1).natural(), each.item(2).natural()});
  catalog_entries entries;
  for (const value each : in.take().items())
    entries[{enum_of<section>(each.item(0)), std::string{each.item(1).text()}}] = entry_in(each.item(2));
  state.catalog = std::make_shared<const catalog_entries>(std::move(entries));
  state.ring = ring_of(state.members, state.shards.size());
  return state;
}

const cluster_member* cluster_state::find(node_id id) const {
  const auto found =
      std::find_if(members.begin(), members.end(), [&](const cluster_member& each) { return each.id == id; });
  return found == members.end() ? nullptr : &*found;
}

const cluster_member* cluster_state::find(std::string_view member_name) const {
  const auto found = std::find_if(members.begin(), members.end(),
                                  [&](const cluster_member& each) { return each.name == member_name; });
  return found == members.end() ? nullptr : &*found;
}

const cluster_member& cluster_state::member_named(std::string_view member_name) const {
  if (const cluster_member* found = find(member_name))
    return *found;
  std::vector<std::string_view> names;
  names.reserve(members.size());
  for (const cluster_member& each : members)
    names.emplace_back(each.name);
  refuse(error_code::not_found, "{}", unknown("node", member_name, names));
}

bool cluster_state::is_up(node_id id) const {
  const cluster_member* found = find(id);
  return found != nullptr && found->is_up();
}

bool cluster_state::is_last_holder(node_id id) const {
  return std::any_of(shards.begin(), shards.end(),
                     [&](const shard_record& each) { return each.copies == node_list{id}; });
}

std::string cluster_state::name_of(node_id id) const {
  const cluster_member* found = find(id);
  return found == nullptr ? "" : found->name;
}

node_list cluster_state::targets(shard_id shard) const {
  node_list found;
  std::size_t rank = 0;
  for (const node_id id : (*ring)[index_of(shard)])
    if ((rank++ < copies || found.size() < std::min<std::size_t>(copies, 2)) && find(id)->can_hold_shards())
      found.push_back(id);
  return found;
}

node_id cluster_state::due_owner(shard_id shard) const {
  const node_list wanted = targets(shard);
  for (const node_id id : wanted)
    if (!find(id)->is(member_flag::on_probation) || id == (*this)[shard].owner())
      return id;
  return wanted.empty() ? node_id{} : wanted.front();
}

std::size_t cluster_state::count_moving() const {
  std::size_t moving = 0;
  for (std::size_t shard = 0; shard < shard_count; ++shard)
    moving += is_at_rest(shard_at(shard)) ? 0U : 1U;
  return moving;
}

bool cluster_state::is_at_rest(shard_id shard) const {
  const node_list& order = (*ring)[index_of(shard)];
  const auto live = std::count_if(order.begin(), order.end(), [&](node_id id) { return find(id)->can_hold_shards(); });
  const shard_record& record = (*this)[shard];
  return record.copies == targets(shard) && record.copies.size() >= record.least &&
         record.copies.size() == std::min(copies, static_cast<std::size_t>(live));
}

void cluster_state::set_copies(shard_id shard, node_list holders) {
  shard_record& record = shards[index_of(shard)];
  const node_list& order = (*ring)[index_of(shard)];
  const auto rank = [&](node_id id) { return std::pair{!is_up(id), std::find(order.begin(), order.end(), id)}; };
  if (!holders.empty())
    std::stable_sort(holders.begin() + 1, holders.end(),
                     [&](node_id left, node_id right) { return rank(left) < rank(right); });
  if (!holders.empty() && holders.front() != record.owner()) {
    record.era = next_epoch(record.era);
    moves += record.copies.empty() ? 0U : 1U;
  }
  record.copies = std::move(holders);
  ++record.version;
  const auto staying =
      std::count_if(members.begin(), members.end(), [](const auto& each) { return !each.is(member_flag::draining); });
  const std::size_t most = std::clamp<std::size_t>(std::min(copies, static_cast<std::size_t>(staying)), 1, 2);
  record.least = std::min(std::max(record.least, record.copies.size()), most);
}

void cluster_state::rearrange() {
  ++layout;
  ring = ring_of(members, shards.size());
  for (std::size_t index_at = 0; index_at < shards.size(); ++index_at) {
    const shard_record& record = shards[index_at];
    node_list holders;
    std::copy_if(record.copies.begin(), record.copies.end(), std::back_inserter(holders),
                 [&](node_id id) { return is_up(id); });
    // With too few left, those that are down stay, since they may be needed to get the shard back.
    if (holders.size() < record.least)
      std::copy_if(record.copies.begin(), record.copies.end(), std::back_inserter(holders),
                   [&](node_id id) { return !is_up(id) && find(id) != nullptr; });
    // Only a forced removal or a recovery leaves none. The shard starts again, as another lineage.
    if (const node_list heirs = targets(shard_at(index_at));
        holders.empty() && !record.copies.empty() && !members.empty()) {
      holders = {heirs.empty() ? members.front().id : heirs.front()};
      shards[index_at].era = next_lineage(record.era);
      shards[index_at].least = 1;
    }
    set_copies(shard_at(index_at), std::move(holders));
  }
}

} // namespace troupe
