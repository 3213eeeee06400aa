#include "actors/terminal/errand.hpp"

#include "actors/terminal/drivers/driver.hpp"
#include "schemas/limits.hpp"

namespace troupe {

const std::string& errand::next_command(const host_definition& host) const {
  return pages_ > 0 ? host.next_page : asked_.steps[replies_.count()].command;
}

void errand::note_sent() {
  done_.mark_doubtful();
  waiting_since = never;
  ++sent_;
}

bool errand::take_page(const host_definition& host, const exchange_record& ended) {
  using enum exchange_record::outcome;
  const driver_kind& wire = driver_of(host);
  if (pages_++ == 0) {
    screen_ = ended.text;
    is_error_ = ended.ended != ok;
  } else if (ended.ended != ok) {
    // An ordinary error says that there is no next page.
    return ended.ended != exchange_record::outcome::error;
  } else if (wire.join == nullptr) {
    screen_.append("\n").append(ended.text);
  } else if (!wire.join(screen_, ended.text)) {
    return false;
  }
  if (host.next_page.empty() || is_error_)
    return false;
  return host.more_pages ? host.more_pages->found_in(ended.text) : wire.continues(ended.text);
}

void errand::finish_step(bool has_more) {
  if (has_more)
    unfinished_.push_back(replies_.count());
  if (is_utf8(screen_))
    replies_.add().put(screen_);
  else
    replies_.add().put(blob{screen_});
  pages_ = 0;
}

std::optional<std::string> errand::objection(const exchange_record& ended) const {
  const std::optional<pattern>& expect = asked_.steps[replies_.count()].expect;
  if (ended.ended == exchange_record::outcome::signed_out)
    return "found the terminal signed out, so the work area is gone";
  if (ended.ended == exchange_record::outcome::over_quota)
    return "found the terminal over its quota";
  if (expect && !expect->found_in(screen_))
    return "did not get the reply that it expects";
  if (!expect && is_error_ && asked_.stops_on_error)
    return "got one of the host's errors";
  if (replies_.size() > limits::request_bytes && replies_.count() + 1 < asked_.steps.size())
    return fmt::format("brought the replies past {}", format_bytes(limits::request_bytes));
  return std::nullopt;
}

bool errand::take_reply(const host_definition& host, const exchange_record& ended, std::string_view terminal_no) {
  const bool has_more = take_page(host, ended);
  if (has_more && ended.ended == exchange_record::outcome::ok && pages_ < asked_.steps[replies_.count()].pages &&
      screen_.size() < limits::host_reply_bytes)
    return false;
  const std::optional<std::string> objected = objection(ended);
  finish_step(has_more);
  if (objected)
    done_(error{error_code::incomplete,
                fmt::format("command {} of {} {}", replies_.count(), asked_.steps.size(), *objected),
                pack_replies(terminal_no, true)});
  else if (replies_.count() == asked_.steps.size())
    done_(pack_replies(terminal_no, false));
  return objected || replies_.count() == asked_.steps.size();
}

std::string errand::pack_replies(std::string_view terminal_no, bool is_failure) const {
  const std::string replies = replies_.as_list();
  const bool is_list = asked_.is_run || is_failure;
  collector out;
  if (is_list) {
    out.add().put_all("terminal_no", terminal_no);
    out.add().put_all("replies", raw{replies});
  } else {
    out.add().put_all("reply", value{replies}.item(0));
  }
  if (!unfinished_.empty())
    out.add().put_all("more", raw{is_list ? pack(unfinished_) : pack(true)});
  if (is_failure || asked_.is_paged())
    out.add().put_all("sent", sent_);
  return out.as_map();
}

error_code errand::fail(error reason, bool is_in_flight, std::string_view terminal_no) {
  if (has_begun()) {
    reason.code = is_in_flight ? error_code::outcome_unknown : error_code::incomplete;
    reason.message =
        fmt::format("{}command {} of {} {}: {}", pages_ > 0 ? "the next page of " : "", replies_.count() + 1,
                    asked_.steps.size(), is_in_flight ? "may have been carried out" : "was not sent", reason.message);
    if (pages_ > 0)
      finish_step(true);
    reason.details = pack_replies(terminal_no, true);
  } else if (asked_.is_run && reason.code == error_code::lease_lost) {
    reason.code = error_code::unavailable;
  }
  done_(reason);
  return reason.code;
}

} // namespace troupe
