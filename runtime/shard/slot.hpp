#pragma once

#include "runtime/net/network.hpp"
#include "runtime/shard/stage.hpp"

#include <absl/container/flat_hash_set.h>

namespace troupe {

/// Counts messages over the last 10 to 20 seconds.
class message_rate {
public:
  void count(instant now) {
    roll(now);
    ++current_;
  }
  double per_second(instant now) {
    roll(now);
    return (previous_ + current_) / std::chrono::duration<double>{now.time_since_epoch() % period + period}.count();
  }

private:
  static constexpr std::chrono::seconds period{10};

  void roll(instant now) {
    const auto index = static_cast<std::uint32_t>(now.time_since_epoch() / period);
    if (index == index_)
      return;
    previous_ = index == index_ + 1 ? current_ : 0;
    current_ = 0;
    index_ = index;
  }

  std::uint32_t index_ = 0;
  std::uint32_t current_ = 0;
  std::uint32_t previous_ = 0;
};

/// What a supervisor knows of one entity. It has a slot while it is awake, has journal items that
/// no snapshot holds, or has a timer.
struct slot {
  shard_id shard() const { return shard_of(key_hash); }

  address name;
  std::uint64_t key_hash;
  actor_handle actor = {};            ///< Empty while it sleeps.
  const journal_item* tail = nullptr; ///< Its newest item that no snapshot holds.
  std::uint32_t unsaved = 0;
  std::uint32_t restarts = 0;
  std::size_t memory = 0;
  stamp place = {}; ///< Of the last item that the actor has seen.
  moment saved_at = dawn;
  instant used = {};
  instant timer = never;
  std::shared_ptr<stream> link = {};
  message_rate rate = {};
  bool resident = false;
  bool holds_up_move = false;
  bool engaged = false;
  bool has_alarm = false;      ///< In its snapshot.
  bool may_need_alarm = false; ///< For its unsaved items.
  bool in_awake_queue = false;
  bool in_dirty_list = false;
};

/// A slot, with its hash at hand: to look at the slot itself is nearly always a cache miss.
struct slot_entry {
  const slot* operator->() const { return held.get(); }

  std::uint64_t key_hash;
  std::unique_ptr<slot> held;
};

/// Finds a slot without making a string.
struct slot_name {
  slot_name(kind_id of_kind, std::string_view of_key, std::uint64_t hash)
      : kind{of_kind}, key{of_key}, key_hash{hash} {}
  slot_name(const address& name) : slot_name{name.kind, name.key, hash_of(name.key)} {}

  kind_id kind;
  std::string_view key;
  std::uint64_t key_hash;
};

/// Finds a slot that is very likely the one, and does not look at it.
struct slot_guess {
  std::uint64_t key_hash;
};

struct slot_hash {
  using is_transparent = void;
  std::size_t operator()(const auto& name) const { return name.key_hash / shard_count; }
};

struct same_slot {
  using is_transparent = void;
  bool operator()(const slot_entry& entry, slot_guess guess) const { return entry.key_hash == guess.key_hash; }
  bool operator()(const slot_entry& entry, const slot_entry& other) const { return entry.held == other.held; }
  bool operator()(const slot_entry& entry, const slot_name& name) const {
    return entry.key_hash == name.key_hash && entry->name.kind == name.kind && entry->name.key == name.key;
  }
};

using slot_set = absl::flat_hash_set<slot_entry, slot_hash, same_slot>;

/// The shards from `first` up to `end`.
struct shard_range {
  std::size_t size() const { return end - first; }

  std::size_t first;
  std::size_t end;
};

} // namespace troupe
