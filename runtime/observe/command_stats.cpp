#include "runtime/observe/command_stats.hpp"

#include <algorithm>
#include <numeric>

namespace troupe {
namespace {

std::uint64_t total_of(const command_stats::buckets& counts) {
  return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
}

/// Takes the requests of a bucket to be spread evenly over it.
duration p99_of(const command_stats::buckets& counts) {
  double rank = 0.99 * static_cast<double>(total_of(counts));
  std::chrono::microseconds low{0};
  for (std::size_t index = 0; index < command_stats::bounds.size(); low = command_stats::bounds.at(index++)) {
    const auto count = static_cast<double>(counts.at(index));
    if (rank <= count)
      return std::chrono::ceil<duration>(low + (command_stats::bounds.at(index) - low) * (rank / count));
    rank -= count;
  }
  return std::chrono::ceil<duration>(low);
}

} // namespace

void command_stats::add(const command_spec& command, const answer& outcome, instant::duration taken) {
  counters& own = commands_[index_of(command)];
  own.outcomes.at(outcome ? 0 : static_cast<std::size_t>(outcome.error().code) + 1)
      .fetch_add(1, std::memory_order_relaxed);
  own.counts.at(static_cast<std::size_t>(std::ranges::lower_bound(bounds, taken, std::less<>{}) - bounds.begin()))
      .fetch_add(1, std::memory_order_relaxed);
  own.sum.fetch_add(taken.count(), std::memory_order_relaxed);
}

void command_stats::measure(measurements& out) const {
  for (std::size_t index = 0; index < commands_.size(); ++index)
    for (std::size_t code = 0; code < commands_[index].outcomes.size(); ++code)
      if (const std::uint64_t count = commands_[index].outcomes.at(code); count > 0)
        out.push_back({"troupe_requests_total",
                       "Requests that this node has answered.",
                       static_cast<double>(count),
                       {{"command", std::string{all_commands()[index].name}},
                        {"outcome", std::string{code == 0 ? "ok" : name_of(static_cast<error_code>(code - 1))}}}});
}

std::vector<command_stats::timing> command_stats::timings() const {
  std::vector<timing> found;
  for (std::size_t index = 0; index < commands_.size(); ++index) {
    timing next{all_commands()[index].name, {}, instant::duration{commands_[index].sum}};
    std::ranges::transform(commands_[index].counts, next.counts.begin(), [](const auto& each) { return each.load(); });
    if (total_of(next.counts) > 0)
      found.push_back(next);
  }
  return found;
}

void command_stats::tick(instant now) {
  constexpr std::uint64_t enough = 5;
  if (now < next_tick_)
    return;
  next_tick_ = now + 5s;
  buckets whole{};
  for (const timing& each : timings())
    if (each.command == "event.put" || each.command == "pipeline.put" || each.command == "profile.get")
      std::ranges::transform(whole, each.counts, whole.begin(), std::plus{});
  buckets recent{};
  std::ranges::transform(whole, std::exchange(earlier_, whole), recent.begin(), std::minus{});
  recent_p99_ = total_of(recent) < enough ? -1ms : p99_of(recent);
}

std::optional<duration> command_stats::recent_p99() const {
  const duration found = recent_p99_;
  return found < 0ms ? std::nullopt : std::optional{found};
}

} // namespace troupe
