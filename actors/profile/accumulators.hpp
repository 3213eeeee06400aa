#pragma once

#include "actors/profile/exact_sum.hpp"
#include "actors/profile/fading.hpp"
#include "actors/profile/sketch.hpp"
#include "schemas/feature.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

namespace troupe {

/// One value of one event. `times` is -1 to take it out again, which the oldest must be first.
struct sample {
  moment time;
  std::string_view id;
  value item;
  std::int64_t times = 1;
};

/// Receives a part of an accumulator that does not grow with the number of events. Both are stored.
using piece_keeper = absl::FunctionRef<void(std::string_view name, std::string_view piece)>;

// Each class serves a family of functions. `merge` takes what `save` gave, and `put` packs the value
// for a span that ends at `end`.

/// count, sum and avg.
class totals {
public:
  void add(const feature& subject, const sample& next);
  /// A day's count or sum from a warehouse.
  void add_figure(const feature& subject, value figure);
  void save(const feature& subject, piece_keeper keep) const;
  void merge(const feature& subject, std::string_view name, value piece);
  void put(const feature& subject, moment end, packer& out) const;
  bool empty() const { return count_ == 0; }
  static std::size_t memory() { return 0; }

private:
  std::int64_t count_ = 0;
  exact_sum sum_;
  fading weight_;
  fading weighted_;
};

/// min, max, quantile, and those that look at which days have events.
class number_counts {
public:
  explicit number_counts(bool removable) : removable_{removable} {}

  void add(const feature& subject, const sample& next);
  void save(const feature& subject, piece_keeper keep) const;
  void merge(const feature& subject, std::string_view name, value piece);
  void put(const feature& subject, moment end, packer& out) const;
  bool empty() const { return counts_.empty(); }
  std::size_t memory() const { return counts_.size() * 2 * sizeof(decltype(counts_)::value_type); }

private:
  void count(const feature& subject, number item, std::int64_t times);
  number quantile(number q) const;
  std::int64_t streak(bool is_longest, day last) const;

  absl::btree_map<number, std::int64_t> counts_; ///< For min and max only the extreme itself, unless removable.
  bool removable_;
};

/// distinct.
class value_set {
public:
  void add(const feature& subject, const sample& next);
  void save(const feature& subject, piece_keeper keep) const;
  void merge(const feature& /*subject*/, std::string_view name, value /*piece*/) { count(name, 1); }
  void put(const feature& /*subject*/, moment /*end*/, packer& out) const { out.put(counts_.size()); }
  bool empty() const { return counts_.empty(); }
  std::size_t memory() const { return counts_.capacity() * sizeof(decltype(counts_)::value_type) + bytes_; }

private:
  void count(std::string_view identity, std::int64_t times);

  absl::flat_hash_map<std::string, std::int64_t> counts_;
  std::size_t bytes_ = 0;
};

/// approx_distinct.
class value_sketch : public sketch {
public:
  using sketch::sketch;

  void add(const feature& subject, const sample& next);
  void save(const feature& /*subject*/, piece_keeper keep) const { keep({}, pack(blob{bytes()})); }
  void merge(const feature& /*subject*/, std::string_view /*name*/, value piece) { sketch::merge(piece.text()); }
  void put(const feature& /*subject*/, moment /*end*/, packer& out) const { out.put(estimate()); }
};

/// top and recent.
class value_ranking {
public:
  void add(const feature& subject, const sample& next);
  void save(const feature& subject, piece_keeper keep) const;
  void merge(const feature& subject, std::string_view name, value piece);
  void put(const feature& subject, moment end, packer& out) const;
  bool empty() const { return entries_.empty(); }
  std::size_t size() const { return entries_.size(); }
  std::size_t memory() const { return entries_.capacity() * sizeof(decltype(entries_)::value_type) + bytes_; }

private:
  struct entry {
    std::int64_t count = 0;
    fading weight = {};  ///< Its anchor is the time of the latest event.
    std::string id = {}; ///< Of that event.
  };

  void take(const feature& subject, std::string_view packed, std::int64_t times, fading weight, std::string_view id);

  absl::flat_hash_map<std::string, entry> entries_;
  std::size_t bytes_ = 0;
};

/// first and last, and the days since either.
class edge_event {
public:
  void add(const feature& subject, const sample& next);
  void save(const feature& subject, piece_keeper keep) const;
  void merge(const feature& subject, std::string_view name, value piece);
  void put(const feature& subject, moment end, packer& out) const;
  bool empty() const { return content_.empty(); }
  std::size_t memory() const { return content_.size(); }
  /// Its event was taken out, and it does not know the next.
  bool is_spoiled() const { return is_spoiled_; }

private:
  moment time_;
  std::string id_;
  std::string content_;
  bool is_spoiled_ = false;
};

inline bool wants_newest(function fn) {
  return fn == function::last || fn == function::days_since_last || fn == function::recent;
}

/// A scalar, packed in the one way that equal values share.
std::string canonical(value item);

} // namespace troupe
