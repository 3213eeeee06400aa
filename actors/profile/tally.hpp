#pragma once

#include "actors/profile/exact_sum.hpp"
#include "schemas/feature.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <map>

namespace troupe {

/// A feature's value over the events that it was given, in whatever order.
class tally {
public:
  /// `removable` keeps what `remove` needs. The feature must outlive the tally.
  explicit tally(const feature& subject, bool removable = false) : subject_{&subject}, removable_{removable} {}

  /// Both ignore an event that the feature does not take.
  void add(const stored_event& event) { count_in(event, 1); }
  void remove(const stored_event& event) { count_in(event, -1); }

  /// Gives the tally as named pieces, none of which grows with the number of events.
  void save(absl::FunctionRef<void(std::string_view name, std::string_view piece)> keep) const;
  void merge(std::string_view name, std::string_view piece);

  bool empty() const { return count_ == 0; }
  /// The event that gave `first` or `last` was removed, so the tally must be made again.
  bool spoiled() const { return spoiled_; }
  std::size_t memory() const;
  void put(packer& out) const;

private:
  struct choice {
    moment time;
    std::string id;
    std::string content;
  };

  void count_in(const stored_event& event, std::int64_t times);
  void count_number(number item, std::int64_t times);
  void count_distinct(std::string_view identity, std::int64_t times);
  void offer(moment time, std::string_view id, value content);

  const feature* subject_;
  bool removable_;
  bool spoiled_ = false;
  std::int64_t count_ = 0;
  exact_sum sum_;
  std::map<number, std::int64_t> extremes_; ///< Only the extreme itself, unless removable.
  absl::flat_hash_map<std::string, std::int64_t> seen_;
  std::size_t seen_bytes_ = 0;
  std::optional<choice> chosen_;
};

} // namespace troupe
