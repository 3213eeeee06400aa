#pragma once

#include "actors/profile/accumulators.hpp"

#include <map>

namespace troupe {

/// A feature's value over the events that it was given, in whatever order.
class tally {
public:
  /// `removable` keeps what `remove` needs. The feature must outlive the tally.
  explicit tally(const feature& subject, bool removable = false);

  /// Both ignore an event that the feature does not take. The oldest must be removed first.
  void add(const stored_event& event) { count_in(event, 1); }
  void remove(const stored_event& event) { count_in(event, -1); }
  /// Takes the value of a batch row.
  void add_figure(value figure);

  void save(piece_keeper keep) const;
  void merge(std::string_view name, std::string_view piece);

  /// Whether it has all that it needs, if it was given its events in the order that `wants_newest` says.
  bool is_settled() const;
  /// An event was removed that cannot be, such as the one that gave `first`, so the tally must be made again.
  bool spoiled() const { return spoiled_; }
  std::size_t memory() const;
  void put(moment end, packer& out) const;

private:
  using accumulator = std::variant<totals, number_counts, value_set, value_sketch, value_ranking, edge_event>;

  accumulator make() const;
  void count_in(const stored_event& event, std::int64_t times);
  void count_into(accumulator& sums, const stored_event& event, std::int64_t times);

  const feature* subject_;
  bool removable_;
  bool spoiled_ = false;
  accumulator whole_;
  std::map<std::string, accumulator, std::less<>> groups_; ///< Instead, for a feature with `by`.
};

} // namespace troupe
