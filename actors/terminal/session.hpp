#pragma once

#include "actors/entity.hpp"
#include "actors/terminal/drivers/driver.hpp"
#include "actors/terminal/exchange_record.hpp"

namespace troupe {

enum class terminal_state : std::uint8_t { connecting, connect_failed, connected, login_failed, logged_in, logged_out };

std::string_view name_of(terminal_state state);

/// A terminal's link to its host: connecting, logging in, and one exchange at a time. It says when
/// it has a command of its own to send, and leaves it to its owner to find the quota.
class session {
public:
  using ending = std::optional<exchange_record>;

  terminal_state state() const { return state_; }
  const std::string& reason() const { return reason_; }
  moment since() const { return since_; }
  /// Changes whenever the work area is lost.
  std::uint64_t link_number() const { return link_number_; }
  bool is_linked() const { return link_ != link::none; }
  bool is_leaving() const { return leaving_; }
  /// The definitions that it was last opened with.
  std::uint64_t revision() const { return terminal_->revision; }
  const host_definition& remote() const { return *remote_; }
  bool in_exchange() const { return exchange_.has_value(); }
  bool is_ready() const { return state_ == terminal_state::logged_in && !exchange_ && !leaving_; }
  bool is_clean(instant now) const { return !needs_reset_ && !needs_new_link_ && now >= clean_at_; }
  /// No command may leave before this.
  instant quiet_until() const { return std::max(last_reply_ + (remote_ ? remote_->gap : 0ms), paused_until_); }
  /// Since the host said that the terminal is over its quota.
  bool is_paused(instant now) const { return now < paused_until_; }
  bool logs_in_as(const terminal_definition& terminal, const host_definition& host) const;

  /// Whether the host has denied a login since the last call.
  bool take_denial() { return std::exchange(is_denied_, false); }

  /// Starts to log in, and keeps trying. Requires that there is no link.
  void open(context& host, std::shared_ptr<const terminal_definition> terminal,
            std::shared_ptr<const host_definition> remote);
  /// Takes an edit that needs no new login.
  void follow(const std::shared_ptr<const terminal_definition>& terminal) { terminal_ = terminal; }
  /// Logs out, once the current exchange ends. Without `politely`, it sends no logout command.
  void close(context& host, bool politely);
  /// Stays off the host, in `login_failed` or `logged_out`. Requires that there is no link.
  void rest(context& host, terminal_state state, std::string reason);
  /// Call while nobody holds the terminal. Ends a link on which a holder may have signed in or out.
  void drop_if_spoiled(context& host);
  /// Connects, if an attempt is due and there is quota for a login.
  void dial_if_due(context& host, bool has_quota);

  /// The step of its own that is due, supposing that nobody holds the terminal. Null if there is none.
  const host_step* chore(instant now) const { return next_chore(now).second; }
  void send_chore(context& host);
  void send(context& host, std::string_view command, std::int64_t cost, std::optional<duration> timeout);

  ending on_link(context& host, const link_event& event);
  ending on_time(context& host);
  /// When it next has something to do, if that is after `now`.
  instant next_time(instant now) const;

private:
  enum class link : std::uint8_t { none, dialing, handshake, greeting, open };
  enum class purpose : std::uint8_t { holder, handshake, login, reset, keepalive, logout };

  struct exchange {
    purpose why;
    const host_step* step; ///< Null for a holder's.
    duration timeout;
    exchange_record record;
    bool follows_partial_frame = false; ///< If that turns out to be a reply, it is not this command's.
    bool has_reply = false;             ///< More may follow within the host's `settle`.
  };

  // The link, in session.cpp.
  void enter(context& host, terminal_state state, std::string reason);
  std::pair<purpose, const host_step*> next_chore(instant now) const;
  void start_exchange(context& host, exchange begun, std::string_view bytes);
  void hang_up(context& host);
  ending fail(context& host, std::string reason);
  ending cut_short(context& host, std::string reason);
  ending take_data(context& host, std::string_view bytes);
  ending take(context& host, utterance said);
  void await_greeting(context& host);
  void take_greeting(context& host, std::string_view text);

  // What replies mean, in session_replies.cpp.
  exchange_record conclude(context& host);
  exchange_record::outcome classify(std::string_view reply) const;
  void judge_reset(context& host, const exchange_record& ended);
  void judge_login(context& host, const host_step& step, bool is_accepted, const std::string& reply);
  void begin_sign_in(context& host, std::string reason);
  void follow_login(context& host);
  void finish_login(context& host);
  std::string shown(std::string_view reply) const;

  std::shared_ptr<const terminal_definition> terminal_;
  std::shared_ptr<const host_definition> remote_;
  terminal_state state_ = terminal_state::logged_out;
  std::string reason_;
  std::string failure_; ///< The last since it was logged in.
  moment since_ = dawn;

  link link_ = link::none;
  std::uint64_t link_number_ = 0;
  std::unique_ptr<driver> driver_;
  std::string local_address_;
  std::optional<exchange> exchange_;
  instant deadline_ = never; ///< Of the exchange, of dialing or the greeting, or of the wait before dialing.
  instant quiet_at_ = never; ///< When silence will end the reply or the greeting.
  instant last_reply_;
  instant paused_until_ = instant::min();
  instant reset_began_;
  instant clean_at_;
  std::size_t login_step_ = 0;
  std::int64_t reset_rounds_ = 0;
  bool needs_reset_ = false;
  bool needs_new_link_ = false; ///< A holder may have changed who is signed in.
  bool needs_turn_ = false;
  bool is_denied_ = false;
  bool leaving_ = false;
  bool served_ = false; ///< A holder's command was answered on this link.
  int failures_ = 0;    ///< Links in a row that came to nothing.
  std::int64_t strange_logins_ = 0;
};

} // namespace troupe
