#pragma once

#include "schemas/definitions.hpp"
#include "schemas/placement.hpp"

#include <absl/container/inlined_vector.h>

#include <algorithm>

namespace troupe {

/// Belongs to a data folder, not to a name: a node that loses its folder is another node.
enum class node_id : std::uint64_t {};
using node_list = absl::InlinedVector<node_id, 4>;

inline bool has(const node_list& nodes, node_id wanted) {
  return std::find(nodes.begin(), nodes.end(), wanted) != nodes.end();
}
void put_nodes(packer& out, const node_list& nodes);
node_list nodes_in(value packed);

/// Names one start of a node. The count rises only once the cluster has recorded the last, so a
/// folder that was put back to an earlier state cannot offer a mark that follows.
struct boot_mark {
  bool operator==(const boot_mark&) const = default;
  bool is_behind(const boot_mark& recorded) const { return count <= recorded.count && *this != recorded; }

  std::uint64_t count = 0;
  std::uint64_t nonce = 0;
};

/// What the cluster file says of a node.
struct node_description {
  static node_description read(value packed);
  std::string packed() const { return pack_list(name, peer, client, zone, weight); }

  std::string name;
  std::string peer = {};
  std::string client = {};
  std::string zone = {};
  double weight = 1;
};

/// Stored by number.
enum class member_flag : std::uint8_t {
  down,         ///< Evicted. It has no lease until it comes back.
  absent,       ///< Down for so long that others replace it as a copy.
  on_probation, ///< Back from a fault, and not yet given its shards again.
  draining,     ///< By `cluster.drain`.
  stopping,
  unfit,   ///< Its disk is full or stuck.
  damaged, ///< It gives up its shards, to be filled again. It can still take writes meanwhile.
};

struct cluster_member : node_description {
  bool is(member_flag flag) const { return (flags >> static_cast<unsigned>(flag) & 1U) != 0; }
  void set(member_flag flag, bool on);
  bool is_up() const { return !is(member_flag::down); }
  bool can_hold_shards() const {
    return is_up() && !is(member_flag::stopping) && !is(member_flag::unfit) && !is(member_flag::damaged);
  }

  node_id id{};
  boot_mark boot = {};
  std::uint64_t tenure = 0; ///< A voter's refusal to renew its lease holds for one tenure.
  unsigned flags = 0;
  unsigned faults = 0; ///< Recent evictions.
};

struct shard_record {
  node_id owner() const { return copies.empty() ? node_id{} : copies.front(); }

  node_list copies; ///< Those in sync: the owner, then its successor, then the rest.
  epoch era{1};
  std::uint64_t version = 0;
  std::size_t least = 1; ///< No write is acknowledged on fewer copies.
};

/// For each shard, the members in the order in which the ring offers them.
using ring_order = std::vector<node_list>;

/// All that the cluster agrees on. It is never changed once shared: a change makes a copy.
struct cluster_state {
  static cluster_state read(std::string_view packed);
  std::string packed() const;

  const cluster_member* find(node_id id) const;
  const cluster_member* find(std::string_view member_name) const;
  /// Throws `not_found` if there is none.
  const cluster_member& member_named(std::string_view member_name) const;
  bool is_up(node_id id) const;
  bool is_last_holder(node_id id) const;
  std::string name_of(node_id id) const;
  const shard_record& operator[](shard_id shard) const { return shards[index_of(shard)]; }

  /// Who should hold a shard now, best first. A member that is down leaves a gap until it is
  /// absent, unless that would leave fewer than two.
  node_list targets(shard_id shard) const;
  /// Who should own it now, if anyone should.
  node_id due_owner(shard_id shard) const;
  /// Whether it is where the ring wants it, on as many copies as the live members allow.
  bool is_at_rest(shard_id shard) const;
  /// How many shards are not.
  std::size_t count_moving() const;

  /// Call after any change of the members: draws the ring again, and gives each shard whose owner
  /// is down to its successor.
  void rearrange();
  void set_copies(shard_id shard, node_list holders);

  std::uint64_t index = 0;  ///< Of the last log entry applied.
  std::uint64_t layout = 0; ///< Rises when the members change in a way that placement depends on.
  std::uint64_t moves = 0;
  std::size_t copies = 3;
  std::vector<cluster_member> members;
  std::map<node_id, bool> retired; ///< Former members, and whether each was removed on purpose.
  std::vector<shard_record> shards = std::vector<shard_record>(shard_count);
  std::shared_ptr<const catalog_entries> catalog = std::make_shared<const catalog_entries>();
  std::uint64_t catalog_version = 1;
  std::shared_ptr<const ring_order> ring =
      std::make_shared<const ring_order>(shard_count); ///< Follows from the members.
};

void put_entry(packer& out, const catalog_entry& entry);
catalog_entry entry_in(value packed);

} // namespace troupe
