#pragma once

#include "actors/rows/sorted_rows.hpp"

namespace troupe {

/// One user's events, in order of time and then id, each id once.
class event_log {
public:
  using order = sorted_rows::order;
  /// Returns whether to go on.
  using visitor = absl::FunctionRef<bool(const stored_event&)>;

  void restore(sequence& saved);
  void save(context& host, snapshot& out);
  /// These two are stored apart from the rest.
  void restore_marks(value saved);
  void save_marks(packer& out) const;
  bool has_marks() const { return ids_ != nullptr; }

  std::size_t size() const { return events_.size(); }
  std::size_t memory() const { return events_.memory() + (ids_ ? sizeof *ids_ + ids_->rows.memory() : 0); }
  void prefetch() const { events_.prefetch(); }

  verdict add(context& host, moment time, std::string_view id, std::string_view body);
  /// For a log whose ids never come with two times, and so need no index.
  verdict add_unindexed(context& host, moment time, std::string_view id, std::string_view body);
  void scan(context& host, interval span, order direction, visitor visit);
  /// Newest first, from just before the event with this time and id.
  void scan_back(context& host, moment after, moment time, std::string_view id, visitor visit);
  /// Those that were added after one place in the journal, up to and including another. Oldest first, from
  /// just after the event with this time and id.
  void scan_added(context& host, stamp after, stamp through, moment time, std::string_view id, visitor visit);
  /// The time of the first event in that order.
  std::optional<moment> edge(context& host, order direction);
  /// Gives an event the attrs of two maps, as `stored_event::body_with` does. Returns whether that changed it.
  bool amend(context& host, moment time, std::string_view id, value own, value looked_up);
  void erase(context& host, interval span, visitor chosen);
  /// Erases all, and loads nothing.
  void clear();

private:
  /// No event that was added from one place on, until the next mark, is older than a time.
  struct mark {
    stamp first;
    moment oldest;
  };
  /// What a log of more than one page needs.
  struct finder {
    sorted_rows rows{'i'}; ///< The hash of each id, with its event's time.
    std::vector<mark> marks;
  };

  std::optional<row> with_id(context& host, std::string_view id);
  void index(context& host, row_key event);
  void index_if_split(context& host);
  void put(context& host, row_key key, std::string_view body, stamp place);
  void note_added(stamp place, moment time);

  sorted_rows events_{'e'}; ///< Each is its body, and then the place of the journal item that added it.
  std::unique_ptr<finder> ids_;
};

} // namespace troupe
