#pragma once

#include "actors/entity.hpp"
#include "runtime/store/snapshot_keys.hpp"
#include "runtime/store/snapshot_writer.hpp"
#include "schemas/seal.hpp"

namespace troupe {

/// A shard's entities of one kind, or only some of them.
struct portion {
  shard_id shard;
  std::optional<std::vector<std::string>> keys = {}; ///< In order.
};

/// Some portions as they were at one moment: the snapshots, and a copy of all that those lacked. It is
/// taken on a supervisor's thread, and read on any one other. It should not be kept for long.
struct cut {
  /// The journal items of one entity that no snapshot held.
  struct tail {
    std::string key;
    stamp last;
    std::string items; ///< As `entity_recovery::replay_all` takes them.
  };

  /// As those of a shelf.
  std::optional<std::string> get(const std::string& key) const;
  std::vector<std::string> keys_with(const std::string& prefix) const;

  const kind& of_kind;
  std::shared_ptr<const definitions> defs;
  database::view stored;
  std::array<std::shared_ptr<const snapshot_batch>, 2> pending; ///< The newer first. Either may be null.
  bool has_parked;
  std::vector<std::pair<portion, std::vector<tail>>> portions = {};
};

/// One portion of a cut.
class cut_view final : public shard_view {
public:
  struct limits {
    /// Called now and then. It may throw.
    std::function<void()> check = [] {};
    /// With this, an entity that is damaged is passed over.
    std::function<void(const damage&)> on_damage = {};
    bool is_open = true;
  };

  cut_view(cut& source, std::size_t index, const limits& given);

  shard_id shard() const override { return wanted_.shard; }
  void each(std::string_view first, chooser wanted, visitor visit) override;

  /// The keys of heads that `each` has found to hold nothing but a place.
  std::vector<std::string> empty_heads;

private:
  std::string key_of(snapshot_area area, std::string_view key) const;
  std::vector<std::string> keys_beside_snapshots(std::string_view first) const;
  /// `sealed` is what the store has for it, if that is known to be the newest.
  bool visit_one(std::string_view key, std::optional<std::string_view> sealed, chooser wanted, visitor visit);
  bool restore_and_visit(std::string_view key, std::optional<std::string_view> head, chooser wanted, visitor visit);

  const cut& source_;
  const portion& wanted_;
  std::vector<cut::tail>& tails_;
  const limits& limits_;
  clocks now_ = read_clocks();
  std::size_t visits_ = 0;
};

} // namespace troupe
