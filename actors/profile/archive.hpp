#pragma once

#include "actors/profile/event_log.hpp"
#include "actors/profile/items.hpp"
#include "actors/profile/tally.hpp"

namespace troupe {

/// Some of a user's events that expire together: those up to a time, of some actions or of all but those.
struct expiry {
  /// Takes the rest of a journal item.
  static expiry read(sequence& in);
  std::string item() const { return pack(profile_item::expiry, time, actions, is_only); }
  bool takes(std::string_view action) const {
    return std::binary_search(actions.begin(), actions.end(), action) == is_only;
  }

  moment time;
  std::vector<std::string> actions; ///< In order.
  bool is_only;
};

/// What declared features remember of a user's expired events: a tally a day for those that span
/// `days`, and one in all for those with no span. Features with equal signatures share them.
class archive {
public:
  /// Whether the declared features keep tallies that `subject` can use.
  static bool serves(const feature& subject, const definitions& defs);

  void restore(value saved);
  void save(context& host, snapshot& out);

  bool empty() const { return tallies_.size() == 0; }
  sorted_rows& tallies() { return tallies_; }
  std::size_t memory() const { return sizeof *this + tallies_.memory(); }
  /// The events of that action have expired up to this time, and no later one has.
  moment horizon(std::string_view action) const;
  /// The latest for those actions. None means all.
  moment horizon(const std::vector<std::string>& actions) const;
  /// No event that `due` takes is as old as this.
  moment start_of(const expiry& due) const;

  /// Takes in the events that are about to be erased.
  void absorb(context& host, event_log& events, const expiry& due);
  /// Adds the expired events of the span to `into`. Returns whether that was all of them.
  bool contribute(context& host, const feature& subject, interval span, tally& into);
  void clear();

private:
  struct coverage {
    moment after; ///< The tallies have the events after this that expired in any round up to `round`.
    std::int64_t round;
  };

  void absorb_feature(context& host, event_log& events, const feature& subject, const expiry& due);

  sorted_rows tallies_{'a'};                  ///< By day, then signature and the piece's name.
  std::map<std::uint64_t, coverage> covered_; ///< By signature.
  std::int64_t round_ = 0;                    ///< Rises with each `absorb`.
  moment horizon_ = dawn;                     ///< For the actions that have none of their own.
  std::map<std::string, moment, std::less<>> horizons_;
};

} // namespace troupe
