#pragma once

#include "actors/entity.hpp"
#include "actors/terminal/drivers/line.hpp"

namespace troupe {

enum class terminal_state : std::uint8_t { connecting, connect_failed, connected, login_failed, logged_in, logged_out };

std::string_view name_of(terminal_state state);

/// A terminal's link to its host: connecting, logging in, and one exchange at a time. It says when
/// it has a command of its own to send, and leaves it to its owner to find the quota.
class session {
public:
  /// How an exchange ended.
  struct ending {
    bool was_own;
    std::optional<std::string> reply;
    std::string failure = {}; ///< Set when there is no reply. The link is then gone.
  };

  terminal_state state() const { return state_; }
  const std::string& reason() const { return reason_; }
  moment since() const { return since_; }
  /// Changes whenever the work area is lost with its link.
  std::uint64_t link_number() const { return link_number_; }
  bool is_linked() const { return link_ != link::none; }
  bool is_leaving() const { return leaving_; }
  /// Of the definition that it was last opened with.
  std::uint64_t revision() const { return terminal_->revision; }
  bool in_exchange() const { return exchange_.has_value(); }
  /// Whether a holder's command could leave now.
  bool is_ready() const { return state_ == terminal_state::logged_in && !exchange_ && !leaving_; }
  bool is_clean() const { return !needs_reset_; }
  bool logs_in_as(const terminal_definition& terminal, const host_definition& host) const;

  /// Starts to log in, and keeps trying. Requires that there is no link.
  void open(context& host, std::shared_ptr<const terminal_definition> terminal,
            std::shared_ptr<const host_definition> remote);
  /// Logs out, once the current exchange ends. Without `politely`, it sends no logout command.
  void close(context& host, bool politely);
  /// Stays off the host, in `login_failed` or `logged_out`. Requires that there is no link.
  void rest(context& host, terminal_state state, std::string reason);
  /// Connects, if an attempt is due and there is quota for a login.
  void dial_if_due(context& host, bool has_quota);

  /// Whether a command of its own is due, supposing that nobody holds the terminal.
  bool has_chore(instant now) const;
  void send_chore(context& host);
  void send(context& host, std::string_view command, std::optional<duration> timeout);

  std::optional<ending> on_link(context& host, const link_event& event);
  std::optional<ending> on_time(context& host);
  /// When it next has something to do, if that is after `now`.
  instant next_time(instant now) const;

private:
  enum class link : std::uint8_t { none, dialing, open };
  enum class purpose : std::uint8_t { holder, login, reset, keepalive, logout };

  struct exchange {
    purpose why;
    duration timeout;
  };

  void enter(context& host, terminal_state state, std::string reason = {});
  void start_exchange(context& host, purpose why, std::string_view command, duration timeout);
  void hang_up(context& host);
  std::optional<ending> fail(context& host, std::string reason);
  std::optional<ending> cut_short(context& host, std::string reason);
  std::optional<ending> take_data(context& host, std::string_view bytes);
  void judge(context& host, purpose why, const std::string& reply);
  void judge_login(context& host, const std::string& reply);
  void finish_login(context& host);
  std::string shown(std::string_view reply) const;

  std::shared_ptr<const terminal_definition> terminal_;
  std::shared_ptr<const host_definition> remote_;
  terminal_state state_ = terminal_state::logged_out;
  std::string reason_;
  moment since_ = dawn;

  link link_ = link::none;
  std::uint64_t link_number_ = 0;
  line_driver driver_;
  std::optional<exchange> exchange_;
  instant deadline_ = never; ///< Of the exchange, of dialing, or of the wait before dialing.
  instant last_reply_;
  std::size_t login_step_ = 0;
  bool needs_reset_ = false;
  bool leaving_ = false;
  bool served_ = false; ///< A holder's command was answered on this link.
  int failures_ = 0;    ///< Links in a row that came to nothing.
  int strange_logins_ = 0;
};

} // namespace troupe
