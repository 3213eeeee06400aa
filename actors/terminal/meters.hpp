#pragma once

#include "schemas/calendar.hpp"
#include "schemas/packer.hpp"

#include <deque>

namespace troupe {

/// Counts the commands of the last `window`.
class sliding_meter {
public:
  explicit sliding_meter(duration window) : window_{window} {}

  void restore(value saved, const clocks& now);
  void save(packer& out, const clocks& now) const;

  /// `time` is the latest at which the host can have counted them.
  void add(instant time, std::int64_t commands);
  /// Undoes some of an `add` at that time, if it still counts.
  void take_back(instant time, std::int64_t commands);
  /// Takes on what another window knows.
  void copy(const sliding_meter& other, instant now);
  std::int64_t spent(instant now);
  /// When fewer than `commands` will be in the window.
  instant below(std::int64_t commands) const;

private:
  struct batch {
    instant time;
    std::int64_t commands;
  };

  duration window_;
  std::deque<batch> batches_; ///< In order of time. Times are rounded up, to bound their number.
  std::int64_t total_ = 0;
};

/// Counts the commands of a calendar day or month.
class calendar_meter {
public:
  explicit calendar_meter(bool monthly) : monthly_{monthly} {}

  void restore(value saved);
  void save(packer& out) const { out.put_list(ends_, spent_, carried_); }

  void add(moment time, const calendar& zone, std::int64_t commands);
  /// The last command may be counted as late as `time`. If that is in the next period, it counts there too.
  void may_count_until(moment time, std::int64_t cost) { carried_ += time >= ends_ ? cost : 0; }
  /// Undoes some of an `add` at that time, unless its period has ended.
  void take_back(moment time, const calendar& zone, std::int64_t commands);
  /// A clock that is set back does not return quota.
  std::int64_t spent(moment now) const { return now < ends_ ? spent_ : carried_; }
  moment end_of_period(moment time, const calendar& zone) const;

private:
  bool monthly_;
  moment ends_ = dawn;
  std::int64_t spent_ = 0;
  std::int64_t carried_ = 0; ///< What the next period starts with.
};

} // namespace troupe
