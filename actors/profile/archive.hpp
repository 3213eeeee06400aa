#pragma once

#include "actors/profile/event_log.hpp"
#include "actors/profile/tally.hpp"

namespace troupe {

/// What declared features remember of a user's expired events: a tally a day for those that span
/// `days`, and one in all for those with no span. Features with equal signatures share them.
class archive {
public:
  /// Whether the declared features keep tallies that `subject` can use.
  static bool serves(const feature& subject, const definitions& defs);

  void restore(value saved);
  void save(context& host, snapshot& out);

  bool empty() const { return tallies_.size() == 0; }
  std::size_t memory() const { return sizeof *this + tallies_.memory(); }
  /// The time of the newest event that has expired.
  moment horizon() const { return horizon_; }

  /// Takes in the events up to and including `time`, which are about to be erased.
  void absorb(context& host, event_log& events, moment time);
  /// Adds the expired events of the span to `into`. Returns whether that was all of them.
  bool contribute(context& host, const feature& subject, interval span, tally& into);

private:
  void absorb_feature(context& host, event_log& events, const feature& subject, moment time);

  sorted_rows tallies_{'a'}; ///< By day, then signature and the piece's name.
  /// For each signature, the times whose expired events are all in its tallies.
  std::map<std::uint64_t, interval> covered_;
  moment horizon_ = dawn;
};

} // namespace troupe
