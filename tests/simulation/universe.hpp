#pragma once

#include "actors/entity.hpp"
#include "runtime/cluster/consensus.hpp"
#include "tests/support/dice.hpp"

#include <queue>

namespace troupe::simulation {

constexpr std::size_t shards = 6;
/// An entity of this kind is a list of the items that it was sent, each once.
constexpr kind_id list_kind{9};

/// Notes a broken promise, which `run_until` then throws. Checks run in callbacks that must not throw.
void report(std::string_view breach);

/// A broken promise.
class violation : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct stored_entity {
  bool operator==(const stored_entity&) const = default;

  position place{};
  std::vector<std::string> items;
};
using entity_table = std::map<address, stored_entity>;

/// What has been synced.
struct disk {
  bool holds(const address& name, const std::string& item) const;

  stored_values control;
  std::deque<std::string> journal;
  std::uint64_t trimmed = 0; ///< How many records have gone from the front of the journal.
  entity_table snapshots;
};

class process;

/// Each member with its flags, and each shard's epoch and copies.
std::string describe(const cluster_state& state);

/// A machine, whose process comes and goes.
struct machine {
  std::string name;
  double clock_rate;
  disk stored = {};
  std::shared_ptr<process> running = {};
  instant paused_until = {};
  instant disk_fails_until = {};
  duration disk_delay = 2ms;
  std::map<std::string, instant> cut_from = {}; ///< Whom it cannot send to, and since when.
  bool is_removed = false;
};

/// Simulated time, and the order in which things happen in it.
class universe {
public:
  explicit universe(std::uint64_t seed) : random{seed} {}

  void after(duration delay, std::function<void()> action);
  void run_until(instant end);
  /// Drops what is still to happen.
  void clear() { events_ = {}; }
  duration up_to(duration most) { return 1ms * random.between(0, most.count()); }
  /// Prints the line if TRACE is set, for following one seed.
  void trace(const std::function<std::string()>& line) const;
  machine* find(std::string_view name);

  testing::dice random;
  instant now{1h};
  std::deque<machine> machines;
  std::size_t founders = 3;
  std::size_t copies = 3;
  instant disk_lost = {};
  int loss_percent = 0; ///< Also how many are late, and how many are repeated.

private:
  struct event {
    bool operator<(const event& other) const { return std::tie(time, order) > std::tie(other.time, other.order); }

    instant time;
    std::uint64_t order;
    mutable std::function<void()> action;
  };

  std::priority_queue<event> events_;
  std::uint64_t scheduled_ = 0;
};

} // namespace troupe::simulation
