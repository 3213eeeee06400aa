#pragma once

#include "actors/terminal/exchange_record.hpp"
#include "actors/terminal/order.hpp"

namespace troupe {

/// An order that is being carried out, and its answer so far.
class errand {
public:
  errand(order asked, reply done) : asked_{std::move(asked)}, done_{std::move(done)} {}

  const std::optional<duration>& timeout() const { return asked_.timeout; }
  bool has_begun() const { return sent_ > 0; }
  bool is_abandoned() const { return done_.abandoned(); }
  const std::string& next_command(const host_definition& host) const;

  void note_sent();
  /// Returns whether the errand has been answered.
  bool take_reply(const host_definition& host, const exchange_record& ended, std::string_view terminal_no);
  /// If it has begun, the error becomes `incomplete` or `outcome_unknown`. Returns the code given.
  error_code fail(error reason, bool is_in_flight, std::string_view terminal_no);

  instant waiting_since = never; ///< For the next command to leave.

private:
  /// Returns whether the screen has more.
  bool take_page(const host_definition& host, const exchange_record& ended);
  void finish_step(bool has_more);
  /// Why the errand must stop at the reply that it has just had, if it must.
  std::optional<std::string> objection(const exchange_record& ended) const;
  std::string pack_replies(std::string_view terminal_no, bool is_failure) const;

  order asked_;
  reply done_;
  collector replies_;
  std::string screen_; ///< The pages of the current step.
  std::int64_t pages_ = 0;
  std::int64_t sent_ = 0;
  bool is_error_ = false;               ///< The current step's first page.
  std::vector<std::size_t> unfinished_; ///< The steps whose screens have more.
};

} // namespace troupe
