#pragma once

#include "schemas/commands.hpp"
#include "schemas/measurement.hpp"

#include <atomic>

namespace troupe {

/// How many requests of each command a node has answered, and how soon. Safe from any thread.
class command_stats {
public:
  static constexpr std::array<std::chrono::microseconds, 15> bounds{
      100us, 250us, 500us, 1ms, 2500us, 5ms, 10ms, 25ms, 50ms, 100ms, 250ms, 500ms, 1s, 2500ms, 10s};
  /// Not cumulative. The last is for what is past every bound.
  using buckets = std::array<std::uint64_t, bounds.size() + 1>;

  struct timing {
    std::string_view command;
    buckets counts;
    std::chrono::duration<double> sum;
  };

  void add(const command_spec& command, const answer& outcome, instant::duration taken);

  /// Both leave out commands that have not been used.
  void measure(measurements& out) const;
  std::vector<timing> timings() const;

  /// Call often, from one thread.
  void tick(instant now);
  /// Of the simple writes and reads of the last few seconds, if there were enough.
  std::optional<duration> recent_p99() const;

private:
  struct counters {
    std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(error_code::outcome_unknown) + 2>
        outcomes{}; ///< `ok` first.
    std::array<std::atomic<std::uint64_t>, bounds.size() + 1> counts{};
    std::atomic<instant::rep> sum = 0;
  };

  std::vector<counters> commands_{all_commands().size()};
  std::atomic<duration> recent_p99_ = -1ms;
  buckets earlier_{};
  instant next_tick_ = {};
};

} // namespace troupe
