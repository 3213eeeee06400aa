#include "actors/terminal/session.hpp"

#include <absl/strings/str_replace.h>
#include <re2/re2.h>

namespace troupe {
namespace {

using enum terminal_state;

constexpr int most_strange_logins = 3;

bool found(const std::optional<pattern>& wanted, std::string_view reply) { return wanted && wanted->found_in(reply); }
bool satisfies(const host_step& step, std::string_view reply) { return !step.expect || step.expect->found_in(reply); }

std::string fill_in(const host_step& step, const terminal_definition& terminal) {
  return absl::StrReplaceAll(
      step.send,
      {{"{terminal_no}", terminal.terminal_no}, {"{agent_id}", terminal.agent_id}, {"{password}", terminal.password}});
}

} // namespace

std::string_view name_of(terminal_state state) {
  constexpr std::array<std::string_view, 6> names{"connecting",   "connect_failed", "connected",
                                                  "login_failed", "logged_in",      "logged_out"};
  return names.at(static_cast<std::size_t>(state));
}

bool session::logs_in_as(const terminal_definition& terminal, const host_definition& host) const {
  return terminal_ && remote_->revision == host.revision && terminal_->host == terminal.host &&
         terminal_->password == terminal.password && terminal_->agent_id == terminal.agent_id;
}

void session::enter(context& host, terminal_state state, std::string reason) {
  const bool is_news = state == logged_in || (!reason.empty() && reason != reason_);
  if (is_news)
    host.log(fmt::format("{}{}{}", name_of(state), reason.empty() ? "" : ": ", reason));
  if (state != state_ || since_ == dawn)
    since_ = host.now().wall;
  state_ = state;
  // While it tries again, the reason why it has to is still worth showing.
  if (!reason.empty() || state == logged_in)
    reason_ = std::move(reason);
}

void session::open(context& host, std::shared_ptr<const terminal_definition> terminal,
                   std::shared_ptr<const host_definition> remote) {
  terminal_ = std::move(terminal);
  remote_ = std::move(remote);
  failures_ = 0;
  strange_logins_ = 0;
  reason_.clear();
  deadline_ = host.now().steady;
  enter(host, connecting);
}

void session::rest(context& host, terminal_state state, std::string reason) {
  deadline_ = never;
  enter(host, state, std::move(reason));
}

void session::close(context& host, bool politely) {
  leaving_ = true;
  if (!exchange_ && (!politely || state_ != logged_in || !has_chore(host.now().steady))) {
    hang_up(host);
    enter(host, logged_out);
  }
}

void session::hang_up(context& host) {
  host.disconnect();
  link_ = link::none;
  ++link_number_;
  driver_ = {};
  exchange_.reset();
  deadline_ = never;
  needs_reset_ = false;
  leaving_ = false;
}

void session::dial_if_due(context& host, bool has_quota) {
  const instant now = host.now().steady;
  if (link_ != link::none || now < deadline_)
    return;
  if (!has_quota)
    return enter(host, connecting, "waiting for quota to log in with");
  link_ = link::dialing;
  login_step_ = 0;
  served_ = false;
  deadline_ = now + remote_->timeout;
  enter(host, connecting);
  host.connect(remote_->address);
}

std::optional<session::ending> session::fail(context& host, std::string reason) {
  const std::optional<exchange> broken = exchange_;
  const instant now = host.now().steady;
  // A link that was of use is replaced at once. A host that is sent logins in vain is left in peace for longer.
  const bool was_useful =
      served_ || (broken && broken->why == purpose::holder) || (state_ == logged_in && host.now().wall > since_ + 10s);
  const duration longest = link_ == link::dialing ? 5s : 60s;
  failures_ = was_useful ? 0 : std::min(failures_ + 1, 16);
  const duration pause = failures_ == 0 ? 0ms : std::min(longest, 50ms * (1 << failures_));
  hang_up(host);
  deadline_ = now + pause - pause * static_cast<int>(host.random() % 100) / 400;
  enter(host, connect_failed, reason);
  if (!broken)
    return std::nullopt;
  return ending{broken->why != purpose::holder, std::nullopt, std::move(reason)};
}

std::optional<session::ending> session::cut_short(context& host, std::string reason) {
  // Some hosts refuse a login with no line end, and hang up. Trying again could lock the account.
  if (exchange_ && exchange_->why == purpose::login && driver_.has_leftovers()) {
    const std::string partial = driver_.take("\n").value_or("");
    if (const host_step& step = remote_->login[login_step_]; found(step.denied, partial) || !satisfies(step, partial)) {
      judge_login(host, partial);
      return ending{true, std::nullopt, std::move(reason)};
    }
  }
  return fail(host, std::move(reason));
}

bool session::has_chore(instant now) const {
  if (link_ != link::open || exchange_)
    return false;
  if (state_ == connected || needs_reset_)
    return true;
  return leaving_ ? remote_->logout.has_value() : remote_->keepalive && now >= last_reply_ + remote_->keepalive_every;
}

void session::send_chore(context& host) {
  const auto start = [&](purpose why, const std::optional<host_step>& step) {
    if (step)
      start_exchange(host, why, fill_in(*step, *terminal_), remote_->timeout);
  };
  if (state_ == connected && login_step_ < remote_->login.size())
    start(purpose::login, remote_->login[login_step_]);
  else if (needs_reset_)
    start(purpose::reset, remote_->reset);
  else if (leaving_)
    start(purpose::logout, remote_->logout);
  else
    start(purpose::keepalive, remote_->keepalive);
}

void session::send(context& host, std::string_view command, std::optional<duration> timeout) {
  needs_reset_ = remote_->reset.has_value();
  start_exchange(host, purpose::holder, command, timeout.value_or(remote_->timeout));
}

void session::start_exchange(context& host, purpose why, std::string_view command, duration timeout) {
  exchange_ = exchange{why, timeout};
  deadline_ = host.now().steady + timeout;
  host.transmit(line_driver::encode(command));
}

std::optional<session::ending> session::on_link(context& host, const link_event& event) {
  if (event.what == link_event::type::data)
    return take_data(host, event.bytes);
  if (event.what == link_event::type::closed)
    return cut_short(host, fmt::format("{} {}: {}", link_ == link::dialing ? "cannot connect to" : "lost the link to",
                                       remote_->address.text(), event.bytes));
  link_ = link::open;
  deadline_ = never;
  last_reply_ = host.now().steady;
  enter(host, connected);
  finish_login(host);
  return std::nullopt;
}

std::optional<session::ending> session::take_data(context& host, std::string_view bytes) {
  // Replies carry no id, so after a stray one no later reply could be trusted.
  constexpr std::string_view stray = "the host sent something that no command asked for";
  if (!exchange_)
    return fail(host, fmt::format("{}: {}", stray, shown(bytes)));
  std::optional<std::string> reply;
  try {
    reply = driver_.take(bytes);
  } catch (const refusal& problem) {
    return fail(host, problem.what());
  }
  if (!reply)
    return std::nullopt;
  const purpose why = exchange_->why;
  exchange_.reset();
  deadline_ = never;
  last_reply_ = host.now().steady;
  judge(host, why, *reply);
  if (driver_.has_leftovers())
    fail(host, std::string{stray});
  return ending{why != purpose::holder, std::move(reply)};
}

void session::judge(context& host, purpose why, const std::string& reply) {
  const auto check = [&](const std::optional<host_step>& step, std::string_view name) {
    const bool passed = step && satisfies(*step, reply);
    if (!passed)
      fail(host, fmt::format("the host answered the {} with {}", name, shown(reply)));
    return passed;
  };
  switch (why) {
  case purpose::holder: served_ = true; break;
  case purpose::login: judge_login(host, reply); break;
  case purpose::keepalive: check(remote_->keepalive, "keep-alive"); break;
  case purpose::logout: close(host, false); break;
  case purpose::reset:
    if (!check(remote_->reset, "reset"))
      break;
    needs_reset_ = false;
    if (state_ == connected)
      enter(host, logged_in);
  }
}

void session::judge_login(context& host, const std::string& reply) {
  const host_step& step = remote_->login[login_step_];
  const bool denied = found(step.denied, reply);
  const bool retry = found(step.retry, reply);
  if (!denied && !retry && satisfies(step, reply)) {
    ++login_step_;
    return finish_login(host);
  }
  strange_logins_ = retry ? 0 : strange_logins_ + 1;
  std::string reason = fmt::format("the host answered the login with {}", shown(reply));
  if (denied || strange_logins_ >= most_strange_logins) {
    hang_up(host);
    enter(host, login_failed, std::move(reason));
  } else {
    fail(host, std::move(reason));
  }
}

void session::finish_login(context& host) {
  if (login_step_ < remote_->login.size())
    return;
  strange_logins_ = 0;
  needs_reset_ = remote_->reset.has_value();
  if (!needs_reset_)
    enter(host, logged_in);
}

std::optional<session::ending> session::on_time(context& host) {
  if (link_ == link::none || host.now().steady < deadline_)
    return std::nullopt;
  if (exchange_)
    return cut_short(host, fmt::format("the host did not answer in {}", format_duration(exchange_->timeout)));
  return fail(host, fmt::format("cannot connect to {}: no answer in {}", remote_->address.text(),
                                format_duration(remote_->timeout)));
}

instant session::next_time(instant now) const {
  const instant next = is_ready() && remote_->keepalive ? last_reply_ + remote_->keepalive_every : deadline_;
  return next > now ? next : never;
}

std::string session::shown(std::string_view reply) const {
  std::string text{trim(reply)};
  // Hosts echo in upper case.
  if (!terminal_->password.empty())
    RE2::GlobalReplace(&text, RE2{"(?i)" + RE2::QuoteMeta(terminal_->password)}, "***");
  return in_quotes(text);
}

} // namespace troupe
