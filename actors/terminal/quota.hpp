#pragma once

#include "actors/terminal/meters.hpp"
#include "schemas/terminal.hpp"

#include <map>

namespace troupe {

constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max() / 2;

/// How long a command waits for a sliding limit, unless it has a `timeout`.
constexpr duration longest_quota_wait = 1min;

/// The part of a limit that is left once `reserved` percent are set aside.
constexpr std::int64_t unreserved(const quota_limit& limit, std::int64_t reserved) {
  return std::max<std::int64_t>(limit.commands - (limit.commands * reserved + 99) / 100, 1);
}

/// How many more commands a terminal's limits allow.
struct headroom {
  std::int64_t now = unlimited;         ///< Under every limit.
  std::int64_t lasting = unlimited;     ///< Under the daily and monthly ones.
  std::int64_t soon = unlimited;        ///< Under the sliding ones that are too long to wait out.
  moment lasting_until = doomsday;      ///< When the tightest of those starts again.
  instant slides_open = instant::min(); ///< When the sliding ones will allow a command.
  instant grows = never;                ///< When `now` may next rise.
};

/// Leave to send some commands before the ledger is stored again. After a crash, all of them are
/// taken to have been sent.
struct credit {
  std::int64_t commands = 0;
  moment until = dawn;
};

/// What one terminal or one service has spent, against its limits.
class quota {
public:
  /// Spent quota is kept, for limits that go away too.
  void configure(const std::vector<quota_limit>& limits, std::uint64_t created, const calendar& zone,
                 const clocks& now);

  /// Leaves out the top `reserved` percent of each limit. `slides_open` is for a command of that cost.
  headroom room(const clocks& now, std::int64_t reserved = 0, std::int64_t cost = 1);
  std::int64_t left(const quota_limit& limit, const clocks& now);
  /// A list of `{commands, per, left}`.
  std::string describe(const clocks& now);
  /// Counts a command that is about to leave. It must be settled before the next.
  void spend(const clocks& now, std::int64_t cost);
  bool in_flight() const { return in_flight_ > 0; }
  /// The host has counted that command, or will within `lateness`.
  void settle(const clocks& now, duration lateness = 0ms);

  /// Undoes some of what was spent and settled at that time.
  void take_back(const clocks& then, std::int64_t cost);

  /// How many commands one credit should cover. Zero if none is needed.
  std::int64_t block() const;
  /// Packs the ledger, with leave to send `ahead` more.
  void save(packer& out, const clocks& now, credit ahead) const;
  /// Takes the worst case of the stored credit. A command of `late_cost` may take `host_timeout` to be counted.
  void restore(value saved, const calendar& zone, const clocks& now, duration host_timeout, std::int64_t late_cost);

private:
  calendar_meter& calendar_for(quota_limit::period per) { return per == quota_limit::period::day ? daily_ : monthly_; }
  void open_window(duration window, instant now);

  std::vector<quota_limit> limits_;
  calendar zone_;
  calendar_meter daily_{false};
  calendar_meter monthly_{true};
  std::map<duration, sliding_meter> windows_;
  std::map<std::string, std::string> seeded_; ///< For each period, the `used` that has been counted in.
  std::int64_t in_flight_ = 0;
};

} // namespace troupe
