// What a session makes of the host's replies.
#include "actors/terminal/audit.hpp"
#include "actors/terminal/session.hpp"

namespace troupe {
namespace {

using ended_as = exchange_record::outcome;

bool satisfies(const host_step& step, const exchange_record& ended) {
  return step.expect ? step.expect->found_in(ended.text) : ended.ended == ended_as::ok;
}

} // namespace

exchange_record::outcome session::classify(std::string_view reply) const {
  if (found_in(remote_->signed_out, reply))
    return ended_as::signed_out;
  if (found_in(remote_->over_quota, reply))
    return ended_as::over_quota;
  return any_found_in(remote_->errors, reply) ? ended_as::error : ended_as::ok;
}

exchange_record session::conclude(context& host) {
  exchange done = std::move(*exchange_);
  exchange_record& ended = done.record;
  exchange_.reset();
  deadline_ = quiet_at_ = never;
  last_reply_ = host.now().steady;
  ended.ended = done.step == nullptr || done.step->send ? classify(ended.text) : ended_as::ok;
  served_ = served_ || !ended.is_own;
  if (ended.ended == ended_as::over_quota)
    paused_until_ = last_reply_ + remote_->over_quota_pause;

  if (done.why == purpose::logout)
    close(host, false);
  else if (ended.ended == ended_as::over_quota && ended.is_own)
    fail(host, fmt::format("the host says that it is over its quota: {}", shown(ended.text)));
  else if (ended.ended == ended_as::signed_out && state_ == terminal_state::logged_in)
    begin_sign_in(host, fmt::format("signing in again, since the host said {}", shown(ended.text)));
  else if (done.why == purpose::handshake)
    await_greeting(host);
  else if (done.why == purpose::login)
    judge_login(host, *done.step, satisfies(*done.step, ended), ended.text);
  else if (done.why == purpose::reset)
    judge_reset(host, ended);
  else if (done.why == purpose::keepalive && done.step->expect && done.step->send && !satisfies(*done.step, ended))
    fail(host, fmt::format("the host answered the keep-alive with {}", shown(ended.text)));
  return std::move(ended);
}

void session::judge_reset(context& host, const exchange_record& ended) {
  const bool is_logging_in = state_ == terminal_state::connected;
  if (ended.ended == ended_as::signed_out)
    return judge_login(host, {}, false, ended.text);
  // After a late greeting, this is the reply to the last step of the login.
  if (is_logging_in && !remote_->login.empty() && found_in(remote_->login.back().denied, ended.text))
    return judge_login(host, remote_->login.back(), false, ended.text);
  if (satisfies(*remote_->reset, ended)) {
    needs_reset_ = false;
    // An earlier round may have been answered by a late frame of the holder's, and then one more
    // reply is on its way. It will show itself within the time that the rounds took.
    if (std::exchange(reset_rounds_, 0) > 0)
      clean_at_ = last_reply_ + (last_reply_ - reset_began_);
    if (is_logging_in)
      finish_login(host);
  } else if (is_logging_in || ++reset_rounds_ >= remote_->reset->rounds) {
    // A new work area is empty. Another reply may be a late greeting, and then all that follow are one behind.
    fail(host, fmt::format("the host answered the reset with {}", shown(ended.text)));
  }
}

void session::judge_login(context& host, const host_step& step, bool is_accepted, const std::string& reply) {
  const bool denied = found_in(step.denied, reply);
  const bool retry = found_in(step.retry, reply);
  if (!denied && !retry && is_accepted) {
    ++login_step_;
    return follow_login(host);
  }
  strange_logins_ = retry ? 0 : strange_logins_ + 1;
  std::string reason = fmt::format("the host answered the login with {}", shown(reply));
  if (denied || strange_logins_ >= remote_->login_attempts) {
    hang_up(host);
    is_denied_ = true;
    enter(host, terminal_state::login_failed, std::move(reason));
  } else {
    fail(host, std::move(reason));
  }
}

void session::begin_sign_in(context& host, std::string reason) {
  link_ = link::open;
  ++link_number_;
  deadline_ = quiet_at_ = never;
  login_step_ = 0;
  reset_rounds_ = 0;
  served_ = false;
  enter(host, terminal_state::connected, std::move(reason));
  follow_login(host);
}

void session::follow_login(context& host) {
  const std::vector<host_step>& steps = remote_->login;
  while (login_step_ < steps.size() && terminal_->sign_in.empty() &&
         steps[login_step_].send->find("{sign_in}") != std::string::npos)
    ++login_step_;
  if (login_step_ < steps.size())
    return;
  needs_reset_ = remote_->reset.has_value();
  if (!needs_reset_)
    finish_login(host);
}

void session::finish_login(context& host) {
  strange_logins_ = 0;
  last_reply_ = host.now().steady;
  enter(host, terminal_state::logged_in, "the host accepted the login");
}

std::string session::shown(std::string_view reply) const { return in_quotes(without_secrets(trim(reply), *terminal_)); }

} // namespace troupe
