#include "actors/terminal/conversation.hpp"

#include "schemas/limits.hpp"

namespace troupe {

bool conversation::is_held_by(std::string_view service, std::string_view token) const {
  return !released_ && !terms_.token.empty() && same_secret(token, terms_.token) && service == terms_.service;
}

instant conversation::expiry() const {
  if (!errands_.empty())
    return never;
  return released_ || terms_.token.empty() ? instant::min() : active_ + terms_.hold;
}

void conversation::release() {
  released_ = true;
  const std::size_t kept = !errands_.empty() && errands_.front().has_begun() ? 1 : 0;
  for (; errands_.size() > kept; errands_.pop_back())
    errands_.back().fail({error_code::lease_lost, "the lease was released before the command was sent"}, false,
                         terminal_no_);
}

void conversation::add(order asked, reply& done) {
  if (errands_.size() >= limits::commands_per_run)
    refuse(error_code::busy, "{} commands already wait under this lease", errands_.size());
  errands_.emplace_back(std::move(asked), std::move(done));
}

errand* conversation::next(instant now) {
  if (in_flight_)
    return nullptr;
  // A run that has begun is finished, since its caller cannot know where it stopped. Under a lease,
  // later commands may depend on one that was dropped, so they must not be sent without it.
  if (!errands_.empty() && !errands_.front().has_begun() && errands_.front().is_abandoned())
    release();
  if (errands_.empty())
    return nullptr;
  errand& first = errands_.front();
  first.waiting_since = std::min(first.waiting_since, now);
  return &first;
}

void conversation::note_sent() {
  errands_.front().note_sent();
  in_flight_ = true;
}

void conversation::take_reply(const host_definition& host, const exchange_record& ended, instant now) {
  in_flight_ = false;
  active_ = now;
  if (!errands_.front().take_reply(host, ended, terminal_no_))
    return;
  errands_.pop_front();
  if (ended.ended == exchange_record::outcome::over_quota && !errands_.empty())
    fail_first({error_code::busy, "the host refused the command before it as over quota"}, now);
}

void conversation::fail_first(error reason, instant now) {
  if (errands_.front().fail(reason, in_flight_, terminal_no_) == error_code::outcome_unknown)
    reason = {error_code::lease_lost, "the link was lost with the command before it"};
  for (errands_.pop_front(); !errands_.empty(); errands_.pop_front())
    errands_.front().fail(reason, false, terminal_no_);
  in_flight_ = false;
  active_ = now;
}

void conversation::fail_all(const std::string& reason, instant now) {
  released_ = true;
  if (!errands_.empty())
    fail_first({error_code::lease_lost, reason}, now);
}

} // namespace troupe
