#include "actors/terminal/session.hpp"

#include "schemas/limits.hpp"

#include <absl/strings/str_replace.h>

namespace troupe {
namespace {

using enum terminal_state;

/// Replies carry no id, so after a stray one no later reply could be trusted.
constexpr std::string_view stray = "the host sent something that no command asked for";

std::string fill_in(const std::string& command, const terminal_definition& terminal) {
  return absl::StrReplaceAll(command, {{"{terminal_no}", terminal.terminal_no},
                                       {"{agent_id}", terminal.agent_id},
                                       {"{account}", terminal.account},
                                       {"{password}", terminal.password},
                                       {"{sign_in}", terminal.sign_in}});
}

const host_step* step_in(const std::optional<host_step>& step) { return step ? &*step : nullptr; }

} // namespace

std::string_view name_of(terminal_state state) {
  constexpr std::array<std::string_view, 6> names{"connecting",   "connect_failed", "connected",
                                                  "login_failed", "logged_in",      "logged_out"};
  return names.at(static_cast<std::size_t>(state));
}

bool session::logs_in_as(const terminal_definition& terminal, const host_definition& host) const {
  const auto identity = [](const terminal_definition& of) {
    return std::tie(of.host, of.agent_id, of.account, of.password, of.sign_in, of.nodes, of.sources);
  };
  return terminal_ && remote_->revision == host.revision &&
         (terminal_.get() == &terminal || identity(*terminal_) == identity(terminal));
}

void session::enter(context& host, terminal_state state, std::string reason) {
  const bool is_failure = state == connect_failed || state == login_failed;
  if (is_failure ? reason != failure_ : state == logged_in || (state == logged_out && reason != reason_))
    host.log(fmt::format("{}: {}", name_of(state), reason));
  if (state != state_ || since_ == dawn)
    since_ = host.now().wall;
  state_ = state;
  if (is_failure || state == logged_in || state == logged_out)
    failure_ = is_failure ? reason : "";
  // While it tries again, the reason why it has to is still worth showing.
  reason_ = is_failure || failure_.empty() ? std::move(reason) : fmt::format("{}, after: {}", reason, failure_);
}

void session::open(context& host, std::shared_ptr<const terminal_definition> terminal,
                   std::shared_ptr<const host_definition> remote) {
  // The terminal's last owner may only just have sent a command.
  if (!terminal_)
    last_reply_ = host.now().steady;
  terminal_ = std::move(terminal);
  remote_ = std::move(remote);
  failures_ = 0;
  strange_logins_ = 0;
  needs_turn_ = false;
  failure_.clear();
  deadline_ = host.now().steady;
  enter(host, connecting, "about to connect");
}

void session::rest(context& host, terminal_state state, std::string reason) {
  deadline_ = never;
  enter(host, state, std::move(reason));
}

void session::close(context& host, bool politely) {
  leaving_ = true;
  if (!exchange_ && (!politely || state_ != logged_in || chore(host.now().steady) == nullptr)) {
    hang_up(host);
    state_ = logged_out;
    since_ = host.now().wall;
  }
}

void session::hang_up(context& host) {
  host.disconnect();
  link_ = link::none;
  ++link_number_;
  driver_.reset();
  exchange_.reset();
  deadline_ = quiet_at_ = never;
  needs_reset_ = needs_new_link_ = leaving_ = false;
}

void session::drop_if_spoiled(context& host) {
  if (needs_new_link_ && !exchange_ && (!needs_reset_ || state_ != logged_in))
    fail(host, "a holder sent a guarded command, so the link is replaced");
}

void session::dial_if_due(context& host, bool has_quota) {
  const instant now = host.now().steady;
  if (link_ != link::none || now < deadline_ || is_paused(now))
    return;
  if (!has_quota)
    return enter(host, connecting, "waiting for quota to log in with");
  if (std::exchange(needs_turn_, false))
    deadline_ = host.take_turn(terminal_->host, instant::duration{1s} / remote_->reconnects_per_second);
  if (now < deadline_)
    return;
  link_ = link::dialing;
  served_ = false;
  deadline_ = now + remote_->timeout;
  enter(host, connecting, fmt::format("connecting to {}", remote_->link.address.text()));
  link_target target = remote_->link;
  target.nodes = terminal_->nodes;
  if (!terminal_->sources.empty())
    target.sources = terminal_->sources;
  host.connect(target);
}

session::ending session::fail(context& host, std::string reason) {
  ending broken = exchange_ ? ending{std::move(exchange_->record)} : std::nullopt;
  const instant now = host.now().steady;
  // A link that was of use is replaced at once. A host that is sent logins in vain is left in peace for longer.
  const bool was_useful =
      served_ || (broken && !broken->is_own) || (state_ == logged_in && host.now().wall > since_ + 10s);
  const duration longest = link_ == link::dialing ? 5s : 60s;
  failures_ = was_useful ? 0 : std::min(failures_ + 1, 16);
  const duration pause = failures_ == 0 ? 0ms : std::min(longest, 50ms * (1 << failures_));
  hang_up(host);
  needs_turn_ = true;
  deadline_ = now + pause - pause * static_cast<int>(host.random() % 100) / 400;
  enter(host, connect_failed, reason);
  if (broken) {
    last_reply_ = now;
    broken->text = std::move(reason);
  }
  return broken;
}

session::ending session::cut_short(context& host, std::string reason) {
  // Some hosts refuse a login with no line end, and hang up. Trying again could lock the account.
  const std::string partial = driver_ ? driver_->partial_reply() : "";
  const bool is_refusal = exchange_ && exchange_->why == purpose::login && !partial.empty() &&
                          (found_in(exchange_->step->denied, partial) ||
                           (exchange_->step->expect && !found_in(exchange_->step->expect, partial)));
  if (is_refusal)
    exchange_->record.text += (exchange_->has_reply ? "\n" : "") + partial;
  if (!is_refusal && !(exchange_ && exchange_->has_reply && !driver_->is_in_reply()))
    return fail(host, partial.empty() || (exchange_ && exchange_->record.is_secret && !exchange_->record.is_own)
                          ? std::move(reason)
                          : fmt::format("{}, after {}", reason, shown(partial.substr(partial.rfind('\n') + 1))));
  ending ended = conclude(host);
  if (is_linked())
    fail(host, std::move(reason));
  return ended;
}

std::pair<session::purpose, const host_step*> session::next_chore(instant now) const {
  if (link_ == link::handshake && !exchange_)
    return {purpose::handshake, step_in(remote_->handshake)};
  if (link_ != link::open || exchange_)
    return {};
  if (state_ == connected && login_step_ < remote_->login.size())
    return {purpose::login, &remote_->login[login_step_]};
  if (needs_reset_)
    return {purpose::reset, step_in(remote_->reset)};
  if (leaving_)
    return {purpose::logout, step_in(remote_->logout)};
  return {purpose::keepalive, now >= last_reply_ + remote_->keepalive_every ? step_in(remote_->keepalive) : nullptr};
}

void session::send_chore(context& host) {
  const auto [why, step] = next_chore(host.now().steady);
  const bool is_handshake = why == purpose::handshake;
  if (why == purpose::reset && reset_rounds_ == 0)
    reset_began_ = host.now().steady;
  const std::string name = step->send.value_or(is_handshake ? "(login)" : "(keep-alive)");
  const exchange begun{why, step, remote_->timeout, {true, why == purpose::login, name, step->cost, host.now()}};
  if (!step->send)
    return start_exchange(host, begun,
                          is_handshake ? driver_->login(*terminal_, local_address_) : driver_->keepalive());
  const std::string command = fill_in(*step->send, *terminal_);
  if (const auto flaw = driver_of(*remote_).flaw_in(*remote_, command))
    fail(host, fmt::format("its step {} {}", in_quotes(name), *flaw));
  else
    start_exchange(host, begun, driver_->encode(command));
}

void session::send(context& host, std::string_view command, std::int64_t cost, std::optional<duration> timeout) {
  const bool is_guarded = remote_->guards(command);
  needs_reset_ = remote_->reset.has_value();
  needs_new_link_ = needs_new_link_ || is_guarded;
  reset_rounds_ = 0;
  start_exchange(host,
                 {purpose::holder,
                  nullptr,
                  timeout.value_or(remote_->timeout),
                  {false, is_guarded, std::string{command}, cost, host.now()}},
                 driver_->encode(command));
}

void session::start_exchange(context& host, exchange begun, std::string_view bytes) {
  deadline_ = host.now().steady + begun.timeout;
  begun.follows_partial_frame = driver_->is_in_reply();
  exchange_ = std::move(begun);
  host.transmit(bytes);
}

session::ending session::on_link(context& host, const link_event& event) {
  if (event.what == link_event::type::data)
    return take_data(host, event.bytes);
  if (event.what == link_event::type::closed)
    return cut_short(host, fmt::format("{} {}: {}", link_ == link::dialing ? "cannot connect to" : "lost the link to",
                                       remote_->link.address.text(), event.bytes));
  driver_ = driver_of(*remote_).make(*remote_);
  local_address_ = event.bytes;
  link_ = link::handshake;
  deadline_ = never;
  enter(host, connected, "logging in");
  if (!remote_->handshake)
    await_greeting(host);
  return std::nullopt;
}

void session::await_greeting(context& host) {
  if (!remote_->greeting && remote_->greeting_wait == 0ms)
    return begin_sign_in(host, "logging in");
  link_ = link::greeting;
  deadline_ = host.now().steady + remote_->greeting_wait + remote_->timeout;
  quiet_at_ = remote_->greeting ? never : host.now().steady + remote_->greeting_wait;
}

void session::take_greeting(context& host, std::string_view text) {
  if (found_in(remote_->greeting, text)) {
    driver_->drop_partial_reply();
    // What follows within `settle` is a part of it.
    quiet_at_ = host.now().steady + remote_->settle;
  } else if (quiet_at_ != never) {
    quiet_at_ = host.now().steady + (remote_->greeting ? remote_->settle : remote_->greeting_wait);
  }
}

session::ending session::take_data(context& host, std::string_view bytes) {
  ending ended;
  const auto keep = [&](ending later) { ended = ended ? std::move(ended) : std::move(later); };
  try {
    while (driver_ && !bytes.empty()) {
      std::string out;
      auto said = driver_->take(bytes, out);
      if (!out.empty())
        host.transmit(out);
      if (said)
        keep(take(host, std::move(*said)));
    }
  } catch (const refusal& problem) {
    keep(cut_short(host, problem.what()));
  }
  if (link_ == link::greeting && driver_->is_in_reply())
    take_greeting(host, driver_->partial_reply());
  else if (link_ == link::open && !exchange_ && driver_->is_surely_in_reply())
    fail(host, fmt::format("{}: {}", stray, shown(driver_->partial_reply())));
  return ended;
}

session::ending session::take(context& host, utterance said) {
  using type = utterance::type;
  if (said.what == type::refused) {
    ending ended = exchange_ ? ending{std::exchange(exchange_, std::nullopt)->record} : std::nullopt;
    if (ended && ended->is_own)
      ended->ended = exchange_record::outcome::error;
    judge_login(host, *remote_->handshake, false, said.text);
    if (ended)
      ended->text = ended->is_own ? said.text : reason_;
    return ended;
  }
  if (said.what != type::reply) {
    const purpose answered = said.what == type::opened ? purpose::handshake : purpose::keepalive;
    return exchange_ && exchange_->why == answered && !exchange_->step->send ? ending{conclude(host)} : std::nullopt;
  }
  if (link_ == link::greeting) {
    take_greeting(host, said.text);
    return std::nullopt;
  }
  if (!exchange_ || exchange_->follows_partial_frame || (exchange_->step != nullptr && !exchange_->step->send))
    return fail(host, fmt::format("{}: {}", stray, shown(said.text)));
  if (found_in(remote_->interim, said.text)) {
    quiet_at_ = never;
    exchange_->has_reply = false;
    return std::nullopt;
  }
  std::string& text = exchange_->record.text;
  text = text.empty() ? std::move(said.text) : fmt::format("{}\n{}", text, said.text);
  exchange_->has_reply = true;
  if (text.size() > limits::host_reply_bytes)
    return fail(host, fmt::format("the host's reply is longer than {}", format_bytes(limits::host_reply_bytes)));
  quiet_at_ = host.now().steady + remote_->settle;
  return remote_->settle == 0ms ? ending{conclude(host)} : std::nullopt;
}

session::ending session::on_time(context& host) {
  const instant now = host.now().steady;
  if (now >= quiet_at_ && !driver_->is_in_reply()) {
    if (exchange_)
      return conclude(host);
    begin_sign_in(host, "logging in");
  }
  if (link_ == link::none || now < deadline_)
    return std::nullopt;
  // A host that is still talking has not finished its reply.
  if (exchange_ && exchange_->has_reply && !driver_->is_in_reply() && now < deadline_ + remote_->settle)
    return std::nullopt;
  if (exchange_) {
    exchange_->has_reply = false;
    return cut_short(host, fmt::format("the host did not answer in {}", format_duration(exchange_->timeout)));
  }
  return cut_short(host,
                   fmt::format("{} {} in {}", link_ == link::greeting ? "no greeting came from" : "cannot connect to",
                               remote_->link.address.text(), format_duration(remote_->timeout)));
}

instant session::next_time(instant now) const {
  instant next = never;
  const instant keepalive = is_ready() && remote_->keepalive ? last_reply_ + remote_->keepalive_every : never;
  const instant last_chance = exchange_ ? deadline_ + remote_->settle : never;
  for (const instant each : {deadline_, last_chance, quiet_at_, keepalive, quiet_until(), clean_at_})
    next = each > now ? std::min(next, each) : next;
  return next;
}

} // namespace troupe
