#include "actors/terminal/conversation.hpp"

#include "schemas/limits.hpp"
#include "schemas/text.hpp"

namespace troupe {

bool conversation::is_held_by(std::string_view token) const {
  if (released_ || token_.empty() || token.size() != token_.size())
    return false;
  // Every byte is compared, so that timing does not tell how much of a guess was right.
  int difference = 0;
  for (std::size_t at = 0; at < token.size(); ++at)
    difference |= token[at] ^ token_[at];
  return difference == 0;
}

instant conversation::expiry() const {
  if (!errands_.empty())
    return never;
  return released_ || token_.empty() ? instant::min() : active_ + hold_;
}

void conversation::release() {
  released_ = true;
  for (; errands_.size() > (in_flight_ ? 1 : 0); errands_.pop_back())
    errands_.back().done(error{error_code::lease_lost, "the lease was released before the command was sent"});
}

void conversation::add(std::vector<std::string> commands, std::optional<duration> timeout, reply& done) {
  if (errands_.size() >= limits::commands_per_run)
    refuse(error_code::busy, "{} commands already wait under this lease", errands_.size());
  errands_.push_back({std::move(commands), timeout, std::move(done)});
}

conversation::errand* conversation::next(instant now) {
  if (in_flight_)
    return nullptr;
  // A run that has begun is finished, since its caller cannot know where it stopped. Under a lease,
  // later commands may depend on one that was dropped, so they must not be sent without it.
  if (!errands_.empty() && errands_.front().replies.count() == 0 && errands_.front().done.abandoned())
    release();
  if (errands_.empty())
    return nullptr;
  errand& first = errands_.front();
  first.waiting_since = std::min(first.waiting_since, now);
  return &first;
}

const std::string& conversation::take_command() {
  errand& first = errands_.front();
  first.done.mark_doubtful();
  first.waiting_since = never;
  in_flight_ = true;
  return first.commands[first.replies.count()];
}

void conversation::take_reply(std::string_view text, instant now) {
  errand& first = errands_.front();
  in_flight_ = false;
  active_ = now;
  const std::string packed = is_utf8(text) ? pack(text) : pack(blob{text});
  first.replies.add().put(raw{packed});
  if (first.replies.count() < first.commands.size())
    return;
  first.done(token_.empty() ? pack_map("terminal_no", terminal_no_, "replies", raw{first.replies.as_list()})
                            : pack_map("reply", raw{packed}));
  errands_.pop_front();
}

void conversation::fail_first(error reason, instant now) {
  errand& first = errands_.front();
  const std::size_t answered = first.replies.count();
  if (in_flight_ || answered > 0) {
    reason.code = in_flight_ ? error_code::outcome_unknown : error_code::incomplete;
    reason.details = pack_map("terminal_no", terminal_no_, "replies", raw{first.replies.as_list()});
    reason.message = fmt::format("command {} of {} {}: {}", answered + 1, first.commands.size(),
                                 in_flight_ ? "may have been carried out" : "was not sent", reason.message);
  } else if (token_.empty() && reason.code == error_code::lease_lost) {
    reason.code = error_code::unavailable;
  }
  first.done(reason);
  errands_.pop_front();
  in_flight_ = false;
  active_ = now;
  // Commands that were queued behind it were meant to follow it.
  const error followers = reason.code == error_code::outcome_unknown
                              ? error{error_code::lease_lost, "the link was lost with the command before it"}
                              : reason;
  for (; !errands_.empty(); errands_.pop_front())
    errands_.front().done(followers);
}

void conversation::fail_all(const std::string& reason, instant now) {
  released_ = true;
  if (!errands_.empty())
    fail_first({error_code::lease_lost, reason}, now);
}

} // namespace troupe
