#pragma once

#include "actors/profile/archive.hpp"

namespace troupe {

/// All that is remembered of one user, and the features that follow from it.
class history {
public:
  void restore(sequence& saved);
  void save(context& host, snapshot& out);

  bool empty() const { return events_.size() == 0 && (!archive_ || archive_->empty()); }
  std::size_t memory() const;
  event_log& events() { return events_; }

  /// `is_own` says that troupe made the event, with an id that cannot come with another time.
  verdict add(context& host, moment time, std::string_view id, std::string_view body, bool is_own = false);
  /// Lets go of the events up to and including `time`.
  void expire(context& host, moment time);

  /// Packs a feature's value. Returns false if events that it spans have expired uncounted.
  /// `now` decides which are past `keep`.
  bool put_value(context& host, const feature& subject, moment at, moment now, packer& out);
  /// The same for the present. For a user with many events, the cost is that of the events which
  /// entered or left the span since the last time.
  bool put_present_value(context& host, const std::shared_ptr<const feature>& subject, moment now, packer& out);
  /// Stops tracking features that are no longer declared.
  void forget_undeclared(const definitions& defs);

private:
  struct tracker {
    std::shared_ptr<const feature> subject;
    interval span;
    tally value;
    bool complete;
  };

  bool fill(context& host, const feature& subject, interval span, tally& into);
  bool slide(context& host, tracker& moving, interval span);

  event_log events_;
  std::unique_ptr<archive> archive_; ///< Null until an event expires.
  std::vector<tracker> trackers_;
};

/// Events at or before this are past `keep`.
inline moment retention_limit(const definitions& defs, moment now) { return defs.keep ? now - *defs.keep : dawn; }

} // namespace troupe
