#pragma once

#include "actors/terminal/errand.hpp"

#include <list>

namespace troupe {

/// One holder's use of a terminal: its lease, and the commands that it has asked to have sent.
class conversation {
public:
  struct terms {
    std::string service;
    std::int64_t reserved_quota; ///< The percent of each limit that it may not use.
    std::uint64_t link_number;
    std::string token = {}; ///< Empty for a run, which ends with its one errand.
    duration hold = {};
    instant ends = never;
  };

  /// `terminal_no` must outlive it.
  conversation(std::string_view terminal_no, terms granted, instant now)
      : terminal_no_{terminal_no}, terms_{std::move(granted)}, active_{now} {}

  const terms& granted() const { return terms_; }
  bool is_held_by(std::string_view service, std::string_view token) const;
  /// When it ends for want of use. Never while it has an errand.
  instant expiry() const;
  void renew(instant now) { active_ = now; }
  /// Ends the lease. A command in flight is still answered.
  void release();

  /// Throws a refusal if too many wait.
  void add(order asked, reply& done);
  /// The errand whose command should leave next, or null. Drops those whose callers have gone.
  errand* next(instant now);
  /// The command of the `next` errand is in flight.
  void note_sent();
  bool in_flight() const { return in_flight_; }
  void take_reply(const host_definition& host, const exchange_record& ended, instant now);
  /// Ends the first errand, and those that were meant to follow it.
  void fail_first(error reason, instant now);
  /// Ends every errand, because the work area is gone.
  void fail_all(const std::string& reason, instant now);

private:
  std::string_view terminal_no_;
  terms terms_;
  instant active_;
  std::list<errand> errands_;
  bool in_flight_ = false;
  bool released_ = false;
};

} // namespace troupe
