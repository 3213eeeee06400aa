#pragma once

#include "actors/reply.hpp"
#include "schemas/packer.hpp"

#include <deque>

namespace troupe {

/// One holder's use of a terminal: its lease, and the commands that it has asked to have sent.
class conversation {
public:
  /// Commands that one request asked for, and its answer so far.
  struct errand {
    std::vector<std::string> commands;
    std::optional<duration> timeout;
    reply done;
    collector replies = {};
    instant waiting_since = never; ///< For the next command to leave.
  };

  /// A conversation with no token is a run, which ends with its one errand.
  conversation(std::string terminal_no, std::string token, duration hold, std::uint64_t link_number, instant now)
      : terminal_no_{std::move(terminal_no)}, token_{std::move(token)}, hold_{hold}, link_number_{link_number},
        active_{now} {}

  bool is_held_by(std::string_view token) const;
  std::uint64_t link_number() const { return link_number_; }
  /// When it ends for want of use. Never while it has an errand.
  instant expiry() const;
  void renew(instant now) { active_ = now; }
  /// Ends the lease. A command in flight is still answered.
  void release();

  /// Throws a refusal if too many wait.
  void add(std::vector<std::string> commands, std::optional<duration> timeout, reply& done);
  /// The errand whose command should leave next, or null. Drops those whose callers have gone.
  errand* next(instant now);
  /// Gives the command of the `next` errand, which is then in flight.
  const std::string& take_command();
  bool in_flight() const { return in_flight_; }
  void take_reply(std::string_view text, instant now);
  /// Ends the first errand. If it has begun, the error becomes `incomplete` or `outcome_unknown`.
  void fail_first(error reason, instant now);
  /// Ends every errand, because the work area is gone.
  void fail_all(const std::string& reason, instant now);

private:
  std::string terminal_no_;
  std::string token_;
  duration hold_;
  std::uint64_t link_number_;
  instant active_;
  std::deque<errand> errands_;
  bool in_flight_ = false;
  bool released_ = false;
};

} // namespace troupe
