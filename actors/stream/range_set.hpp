#pragma once

#include "schemas/packer.hpp"

#include <algorithm>
#include <map>

namespace troupe {

/// A set of a stream's offsets, as ranges.
class range_set {
public:
  /// Takes what `packed` gave. Anything else gives some other set.
  static range_set read(value packed) {
    range_set made;
    for (const value each : packed.items())
      made.add(each.item(0).integer(), each.item(1).integer());
    return made;
  }

  std::string packed() const {
    packer out;
    out.list(ends_.size());
    for (const auto& [first, end] : ends_)
      out.put_list(first, end);
    return out.take();
  }

  bool empty() const { return ends_.empty(); }
  std::size_t ranges() const { return ends_.size(); }

  /// From `first` up to, and not including, `end`.
  void add(std::int64_t first, std::int64_t end) {
    if (first < 0 || first >= end)
      return;
    auto at = ends_.upper_bound(first);
    if (at == ends_.begin() || std::prev(at)->second < first)
      at = ends_.emplace_hint(at, first, end);
    else
      --at;
    at->second = std::max(at->second, end);
    for (auto next = std::next(at); next != ends_.end() && next->first <= at->second; next = ends_.erase(next))
      at->second = std::max(at->second, next->second);
  }

  /// Leaves out what is not below `limit`.
  void add(const range_set& more, std::int64_t limit = std::numeric_limits<std::int64_t>::max()) {
    for (const auto& [first, end] : more.ends_)
      add(first, std::min(end, limit));
  }

  /// The first offset from `from` on that it lacks.
  std::int64_t next_gap(std::int64_t from) const {
    const auto after = ends_.upper_bound(from);
    return after == ends_.begin() ? from : std::max(from, std::prev(after)->second);
  }

  /// The first offset after a gap that it has.
  std::int64_t end_of_gap(std::int64_t gap) const {
    const auto after = ends_.upper_bound(gap);
    return after == ends_.end() ? std::numeric_limits<std::int64_t>::max() : after->first;
  }

  bool covers(const range_set& other) const {
    return std::all_of(other.ends_.begin(), other.ends_.end(),
                       [&](const auto& each) { return next_gap(each.first) >= each.second; });
  }

  std::int64_t count() const {
    std::int64_t total = 0;
    for (const auto& [first, end] : ends_)
      total += end - first;
    return total;
  }

private:
  std::map<std::int64_t, std::int64_t> ends_; ///< By each range's first offset.
};

} // namespace troupe
