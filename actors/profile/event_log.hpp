#pragma once

#include "actors/rows/sorted_rows.hpp"

namespace troupe {

/// The times after one moment, up to and including another.
struct interval {
  bool holds(moment time) const { return time > after && time <= through; }

  moment after;
  moment through;
};

/// One user's events, in order of time and then id, each id once.
class event_log {
public:
  using order = sorted_rows::order;
  /// Returns whether to go on.
  using visitor = absl::FunctionRef<bool(const stored_event&)>;

  void restore(sequence& saved);
  void save(context& host, snapshot& out);

  std::size_t size() const { return events_.size(); }
  std::size_t memory() const { return events_.memory() + (ids_ ? sizeof *ids_ + ids_->memory() : 0); }

  verdict add(context& host, moment time, std::string_view id, std::string_view body);
  /// For a log whose ids never come with two times, and so need no index.
  verdict add_unindexed(context& host, moment time, std::string_view id, std::string_view body);
  void scan(context& host, interval span, order direction, visitor visit);
  /// Newest first, from just before the event with this time and id.
  void scan_back(context& host, moment after, moment time, std::string_view id, visitor visit);
  /// The time of the first event in that order.
  std::optional<moment> edge(context& host, order direction);
  void erase_through(context& host, moment time);

private:
  std::optional<row> with_id(context& host, std::string_view id);
  void index(context& host, row_key event);

  sorted_rows events_{'e'};
  /// The hash of each id, with its event's time. One page of events needs no index.
  std::unique_ptr<sorted_rows> ids_;
};

} // namespace troupe
