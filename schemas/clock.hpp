#pragma once

#include <chrono>
#include <ctime>

namespace troupe {

using namespace std::chrono_literals;

using duration = std::chrono::milliseconds;
/// A time on the wall clock: for events and calendars.
using moment = std::chrono::sys_time<duration>;
/// A time on the steady clock: for deadlines and sliding quotas.
using instant = std::chrono::steady_clock::time_point;

constexpr instant never = instant::max();
/// Before any event, with room to spare for arithmetic.
constexpr moment dawn{duration{-(std::int64_t{1} << 60)}};
constexpr moment doomsday{duration{std::int64_t{1} << 60}};

/// The times after one moment, up to and including another.
struct interval {
  bool holds(moment time) const { return time > after && time <= through; }

  moment after;
  moment through;
};

/// Both clocks, read together. Logic is handed this, and never reads a clock itself.
struct clocks {
  moment wall;
  instant steady;

  moment on_wall(instant time) const { return wall + std::chrono::ceil<duration>(time - steady); }
  instant on_steady(moment time) const { return steady + (time - wall); }
};

/// For leases: unlike the steady clock, it runs on while the machine sleeps. Its instants are not
/// to be compared with that clock's.
inline instant read_boot_clock() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return instant{std::chrono::seconds{now.tv_sec} + std::chrono::nanoseconds{now.tv_nsec}};
}

inline instant read_steady_clock() { return std::chrono::steady_clock::now(); }

inline clocks read_clocks() {
  return {std::chrono::floor<duration>(std::chrono::system_clock::now()), read_steady_clock()};
}

} // namespace troupe
