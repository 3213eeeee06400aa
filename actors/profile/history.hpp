#pragma once

#include "actors/profile/archive.hpp"

namespace troupe {

/// All that is remembered of one user, and the features that follow from it.
class history {
public:
  void restore(sequence& saved);
  void save(context& host, snapshot& out);
  /// What format 4 added, which is stored apart from the rest. It need not be unless `has_more`.
  void restore_more(sequence& saved);
  void save_more(context& host, snapshot& out);
  bool has_more() const { return batch_ || events_.has_marks(); }

  bool empty() const {
    return events_.size() == 0 && (!archive_ || archive_->empty()) && (!batch_ || batch_->size() == 0);
  }
  /// Whether it has anything from that moment or before.
  bool is_known_at(context& host, moment at);
  /// No later event of those actions has expired. None means all.
  moment expired_through(const std::vector<std::string>& actions) const {
    return archive_ ? archive_->horizon(actions) : dawn;
  }
  std::size_t memory() const;
  /// Whether it has a few hundred rows at most.
  bool is_short() const {
    return events_.size() + (archive_ ? archive_->tallies().size() : 0) + (batch_ ? batch_->size() : 0) <= 256;
  }
  void prefetch() const { events_.prefetch(); }
  event_log& events() { return events_; }

  /// `is_own` says that troupe made the event, with an id that cannot come with another time.
  verdict add(context& host, const stored_event& added, bool is_own = false);
  /// As `event_log::amend`.
  bool amend(context& host, moment time, std::string_view id, value own, value looked_up);
  /// A nil figure removes the row. Returns whether that changed anything.
  bool put_row(context& host, std::uint64_t view, day date, value figure);
  /// Some events that are past `keep`, if any have been for long enough.
  std::optional<expiry> next_expiry(context& host);
  void expire(context& host, const expiry& due);
  void clear();

  /// As `event_log::scan`, without those that are past `keep`. They linger for a while, and an answer must
  /// not depend on how long.
  void scan(context& host, interval span, event_log::order direction, moment now, event_log::visitor visit);
  /// Whether none of the events that a feature takes in the span are past `keep`.
  bool is_whole(context& host, const feature& subject, interval span, moment now);
  /// Packs a feature's value. Returns false if events that it spans have expired uncounted.
  /// `now` decides which are past `keep`.
  bool put_value(context& host, const feature& subject, moment at, moment now, packer& out);
  /// The same for the present. For a user with many events, the cost is that of the events which
  /// entered or left the span since the last time.
  bool put_present_value(context& host, const std::shared_ptr<const feature>& subject, moment now, packer& out);
  /// Call after each new event. It keeps track of a growing user's features, so that no read starts from nothing.
  void keep_up(context& host, moment now);
  /// Stops tracking features that are no longer declared.
  void forget_undeclared(const definitions& defs);

private:
  struct tracker {
    std::shared_ptr<const feature> subject;
    interval span;
    tally value;
    bool complete;
  };

  /// Visits the days of the span that have a batch row, in order.
  void each_row(context& host, const feature& subject, interval span, absl::FunctionRef<void(interval, value)> visit);
  /// With `now`, it takes nothing that is past `keep`.
  bool fill(context& host, const feature& subject, interval span, std::optional<moment> now, tally& into);
  bool fill_live(context& host, const feature& subject, interval span, std::optional<moment> now, tally& into);
  bool has_row(context& host, const feature& subject, moment time);
  bool slide(context& host, tracker& moving, interval span);

  event_log events_;
  std::unique_ptr<archive> archive_;   ///< Null until an event expires.
  std::unique_ptr<sorted_rows> batch_; ///< By day, then view. Null until there is a row.
  std::vector<tracker> trackers_;
};

} // namespace troupe
